"""`evaluate`: compare a model with BM25 on queries that it was not trained on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import orjson

from esltr.commands.clicklog import check_ids
from esltr.commands.context import Context, File
from esltr.commands.log import examples_of
from esltr.core.errors import InputError
from esltr.core.files import digest
from esltr.logs.judgments import read_judgments
from esltr.scoring.model import Model
from esltr.scoring.rankers import Ranker
from esltr.scoring.ranking import rank
from esltr.training.evaluate import (
    DEPTH,
    FEWEST_QUERIES,
    RankerScores,
    Search,
    judged_by_grades,
    judged_by_labels,
    lacking,
    lead,
    loses,
    score_runs,
)
from esltr.training.examples import sampled, twins
from esltr.training.metrics import Judged

MAX_QUERIES = 500
"""Of the held-out labels, the most searched. Outside judgments are used whole."""


@dataclass(frozen=True)
class Evaluation:
    model: str
    scorer: str
    judgments: Path | None
    """None for the held-out labels."""
    condensed: bool
    """Whether unjudged documents are passed over, as they are with labels from clicks."""
    queries: int
    trained_on: int
    """Judged queries left out because the model was trained on them."""
    rankers: list[RankerScores]
    """`bm25`, the model at each window, and then the promoted model if it is another."""
    loses_to: str | None
    """`bm25` or the promoted model, if this model's nDCG, as a mean over the windows, is clearly lower."""
    lacking: str | None
    """Why this is no evidence for promoting the model. None if it is."""
    yardstick: str
    """A name for the queries, their judgments and BM25's results. Gains compare only under the same one."""
    promoted: str | None


def evaluate(project: Context, model: str | None = None, judgments: File | None = None) -> Evaluation:
    name, promoted = model or project.models.candidate(), project.models.promoted
    compared = {"ltr": project.models.load(name)}
    if promoted and promoted != name:
        compared["promoted"] = project.models.load(promoted)
    file = Path(judgments) if judgments else None
    judged, trained_on = _unseen(project, file, list(compared.values()))
    rankers = {"bm25": Ranker()}
    for label, each in compared.items():
        project.install(each)
        rankers |= {f"{label}{window}": project.scorer.ranker(each, window) for window in project.windows}
    queries = [project.site.params(query, orjson.loads(params)) for query, params in judged]
    runs = {
        label: [
            [hit["_id"] for hit in hits or ()]
            for hits in rank(ranker, queries, DEPTH, project.site, project.searches)
        ]
        for label, ranker in rankers.items()
    }
    scores = score_runs(judged, runs)
    ours, *others = ([runs[f"{label}{window}"] for window in project.windows] for label in compared)
    rivals = zip(("bm25", promoted), ([runs["bm25"]], *others), strict=False)
    leads = {rival: lead(judged, ours, theirs) for rival, theirs in rivals}
    condensed = any(each.condensed for each in judged.values())
    result = Evaluation(
        name,
        project.scorer.name,
        file,
        condensed,
        len(judged),
        trained_on,
        scores,
        next((rival for rival, gap in leads.items() if loses(gap)), None),
        lacking(judged, ours, leads["bm25"], leads.get(promoted)),
        digest(list(judged.items()), runs["bm25"]),
        promoted,
    )
    project.models.write(name, "judged" if file else "evaluation", asdict(result))
    return result


def _unseen(project: Context, file: Path | None, models: Sequence[Model]) -> tuple[dict[Search, Judged], int]:
    """The judged searches that are new to the models, and how many were not new to the first."""
    if file:
        grades = read_judgments(file, format=project.config.log_format)
        check_ids(project, grades["doc"].unique().to_pylist(), file)
        judged = judged_by_grades(grades)
    else:
        judged = judged_by_labels(sampled(examples_of(project), project.config.training))
    queries, language = [query for query, _ in judged], project.config.language
    records = (project.models.read(each.name, "queries") or {} for each in models)
    seen = [twins(queries, record.get("trained_on", ()), language) for record in records]
    new = [search for search in judged if search[0] not in seen[0]]
    if not new:
        raise InputError("there is no judged query that the model was not trained on", file)
    # Where too few are new to the promoted model too, it keeps the advantage of having seen some.
    fair = [search for search in new if search[0] not in seen[-1]]
    kept = fair if len(fair) >= FEWEST_QUERIES else new
    kept = kept if file else kept[:MAX_QUERIES]
    return {search: judged[search] for search in kept}, len(judged) - len(new) if file else 0
