"""`evaluate`: compare a model with BM25 on queries that it was not trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from esltr.commands.clicklog import check_ids
from esltr.commands.context import Context, File
from esltr.commands.log import examples_of
from esltr.commands.rankers import incumbents_of, ranker_named
from esltr.commands.train import clicks_to_remember, late_period
from esltr.core.errors import InputError
from esltr.core.files import digest
from esltr.core.settings.experiment import CONTROL
from esltr.logs.judgments import read_judgments
from esltr.scoring.model import PREFIX, Model
from esltr.scoring.rankers import Ranker
from esltr.scoring.ranking import rank_each
from esltr.training.dataset import Floats
from esltr.training.evaluate import (
    DEPTH,
    FEWEST_QUERIES,
    RankerScores,
    Run,
    Search,
    completed,
    judged_by_grades,
    judged_by_labels,
    lacking,
    lead,
    loses,
    score_runs,
)
from esltr.training.examples import from_clicks, sampled, twins
from esltr.training.metrics import Difference, Judged
from esltr.training.remembering import Prior, late_labels, memory_of

MAX_QUERIES = 500
"""Of the held-out labels, the most searched. Outside judgments are used whole."""
TRAFFIC_QUERIES = 150
"""Traffic is judged by so many of them, since the rest have little of its weight."""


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
    """`bm25`, the model at each window, the promoted model if it is another, and then any others."""
    traffic: dict[str, Difference] | None
    """Each ranker's gain in nDCG over BM25 on the log's latest searches, remembering only earlier ones."""
    loses_to: str | None
    """`bm25` or a model in use, if this model's nDCG, as a mean over the windows, is clearly lower."""
    lacking: str | None
    """Why this is no evidence for promoting the model. None if it is."""
    yardstick: str
    """A name for the queries, their judgments and BM25's results. Gains compare only under the same one."""
    promoted: str | None


def evaluate(
    project: Context, model: str | None = None, judgments: File | None = None, others: Sequence[str] = ()
) -> Evaluation:
    name, promoted = model or project.models.candidate(), project.models.promoted
    named = {"ltr": name} | ({"promoted": promoted} if promoted not in (None, name) else {})
    models = {label: project.models.load(str(each)) for label, each in named.items()}
    models |= {
        f"{each}:": project.models.load(each)
        for each in others
        if each.startswith(PREFIX) and ":" not in each
    }
    file = Path(judgments) if judgments else None
    judged, trained_on = _unseen(project, file, [models[label] for label in named])
    incumbents = incumbents_of(project)
    rankers = {
        each: ranker_named(project, each) for each in (*incumbents, *others) if f"{each}:" not in models
    }
    # The held-out labels are in the memory, so here the queries are taken to be new.
    new = {label: each if file else replace(each, memory=None) for label, each in models.items()}
    runs = _runs(project, judged, {CONTROL: Ranker()} | _at_each_window(project, new) | rankers)
    rivals = {CONTROL: [CONTROL]} | {each: [each] for each in incumbents}
    rivals |= {promoted: _labels(project, "promoted")} if promoted and "promoted" in named else {}
    ours, leads = _leads(project, judged, runs, rivals)
    lack, traffic = _lacking(judged, ours, leads), None
    losing = [rival for rival, gap in leads.items() if loses(gap)]
    if not file and (late := _on_traffic(project, judged, runs, models)):
        late_judged, late_runs, weights = late
        traffic = {
            label: lead(late_judged, [run], [late_runs[CONTROL]], weights) for label, run in late_runs.items()
        }
        ours, late_leads = _leads(project, late_judged, late_runs, rivals, weights)
        if not _lacking(late_judged, ours, late_leads):
            # Searchers now get the model in use, so that is what new queries must not lose to.
            lack, losing = None, [rival for rival in losing if rival != CONTROL or len(rivals) == 1]
    result = Evaluation(
        name,
        project.scorer.name,
        file,
        any(each.condensed for each in judged.values()),
        len(judged),
        trained_on,
        score_runs(judged, runs),
        traffic,
        next(iter(losing), None),
        lack,
        digest(list(judged.items()), runs[CONTROL]),
        promoted,
    )
    project.models.write(name, "judged" if file else "evaluation", asdict(result))
    return result


def _labels(project: Context, label: str) -> list[str]:
    return [f"{label}{window}" for window in project.windows]


def _at_each_window(project: Context, models: Mapping[str, Model]) -> dict[str, Ranker]:
    for model in models.values():
        project.install(model)
    return {
        f"{label}{window}": project.scorer.ranker(model, window)
        for label, model in models.items()
        for window in project.windows
    }


def _runs(project: Context, judged: Mapping[Search, Judged], rankers: Mapping[str, Ranker]) -> dict[str, Run]:
    queries = [project.site.params(query, orjson.loads(params)) for query, params in judged]
    return {
        label: list(map(completed, ([hit["_id"] for hit in hits or ()] for hits in pages), judged.values()))
        for label, pages in rank_each(rankers, queries, DEPTH, project.site, project.searches).items()
    }


def _leads(
    project: Context,
    judged: Mapping[Search, Judged],
    runs: Mapping[str, Run],
    rivals: Mapping[str, Sequence[str]],
    weights: Floats | None = None,
) -> tuple[list[Run], dict[str, Difference]]:
    """The model's runs, and its lead over each rival, which is given by the labels of its runs."""
    ours = [runs[label] for label in _labels(project, "ltr")]
    return ours, {
        rival: lead(judged, ours, [runs[each] for each in own], weights) for rival, own in rivals.items()
    }


def _lacking(
    judged: Mapping[Search, Judged], ours: Sequence[Run], leads: Mapping[str, Difference]
) -> str | None:
    in_use = [(gap, rival) for rival, gap in leads.items() if rival != CONTROL]
    gap, closest = min(in_use, key=lambda each: each[0].low or 0, default=(None, ""))
    return lacking(judged, ours, leads[CONTROL], gap, closest)


def _on_traffic(
    project: Context, judged: Mapping[Search, Judged], runs: Mapping[str, Run], models: Mapping[str, Model]
) -> tuple[dict[Search, Judged], dict[str, Run], Floats] | None:
    """The held-out searches of the log's last fifth, each ranker's runs for them, and how often each came.

    No model may remember those clicks. One that is newer than them gets a memory of the earlier ones.
    """
    if not (labels := clicks_to_remember(project)):
        return None
    labels = labels.filter(pc.field("query").isin([query for query, _ in judged]))
    late = late_labels(labels)
    by_late = judged_by_labels(from_clicks(late, project.config.training)) if len(late) else {}
    searches = dict([(search, by_late[search]) for search in judged if search in by_late][:TRAFFIC_QUERIES])
    if not searches:
        return None
    places, earlier = [*map(list(judged).index, searches)], dict[str, Model]()
    for label, model in models.items():
        record = project.models.read(model.name, "training") or {}
        if model.memory and record.get("until", 0) > late_period(project)[0]:
            model = replace(
                model, memory=memory_of(labels, Prior(**record["prior"]), model.memory.language, "early")
            )
        earlier |= {label: model} if model.memory else {}
    late_runs = {label: [run[place] for place in places] for label, run in runs.items()}
    counts = late.group_by(["query", "params"]).aggregate([("late_views", "max")]).to_pylist()
    often = {(row["query"], row["params"]): row["late_views_max"] for row in counts}
    return (
        searches,
        {**late_runs, **_runs(project, searches, _at_each_window(project, earlier))},
        np.array([often[search] for search in searches]),
    )


def _unseen(project: Context, file: Path | None, models: Sequence[Model]) -> tuple[dict[Search, Judged], int]:
    """The judged searches that are new to the models, and how many were not new to the first."""
    records, language = (
        [project.models.read(each.name, "queries") or {} for each in models],
        project.config.language,
    )
    trained_on = [record.get("trained_on", ()) for record in records]
    if file:
        grades = read_judgments(file, format=project.config.log_format)
        check_ids(project, grades["doc"].unique().to_pylist(), file)
        judged = judged_by_grades(grades)
    else:
        examples = sampled(examples_of(project), project.config.training)
        known = twins(examples["query"].unique().to_pylist(), trained_on[0], language)
        judged = judged_by_labels(examples.filter(~pc.field("query").isin(pa.array(known, pa.string()))))
    seen = [twins([query for query, _ in judged], queries, language) for queries in trained_on]
    new = [search for search in judged if search[0] not in seen[0]]
    if not new:
        raise InputError("there is no judged query that the model was not trained on", file)
    # Where too few are new to the promoted model too, it keeps the advantage of having seen some.
    fair = [search for search in new if search[0] not in seen[-1]]
    kept = fair if len(fair) >= FEWEST_QUERIES else new
    kept = kept if file else kept[:MAX_QUERIES]
    return {search: judged[search] for search in kept}, len(judged) - len(new) if file else 0
