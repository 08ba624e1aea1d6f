"""`evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core import progress
from esltr.core.errors import InputError
from esltr.project.features import Features

if TYPE_CHECKING:
    from esltr.scoring.model import Model
    from esltr.training.evaluate import RankerScores, Search
    from esltr.training.metrics import Judged

MAX_QUERIES = 500
"""Of the held-out labels, the most searched. Outside judgments are used whole."""
FEWEST_QUERIES = 20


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


class Evaluating(Features):
    def evaluate(self, model: str | None = None, judgments: str | PathLike[str] | None = None) -> Evaluation:
        """Rank queries that the model was not trained on with BM25 and at each window, on the cluster.

        `model` is by default the newest. `judgments` are used in place of the held-out labels.
        """
        import orjson

        from esltr.scoring.rankers import WINDOWS, Ranker
        from esltr.scoring.ranking import rank
        from esltr.training.evaluate import DEPTH, loses, score_runs

        name, promoted = model or self.models.candidate(), self.models.promoted
        compared = {"ltr": self.models.load(name)}
        if promoted and promoted != name:
            compared["promoted"] = self.models.load(promoted)
        file = Path(judgments) if judgments else None
        judged, trained_on = self._unseen(file, list(compared.values()))
        rankers = {"bm25": Ranker()}
        for label, each in compared.items():
            self._install(each)
            rankers |= {f"{label}{window}": self.scorer.ranker(each, window) for window in WINDOWS}
        asked = [self.site.params(query, orjson.loads(params)) for query, params in judged]
        with progress.task("Ranking held-out queries", len(rankers) * len(asked)) as advance:
            runs = {
                label: [
                    [hit["_id"] for hit in hits or ()]
                    for hits in rank(ranker, asked, DEPTH, self.site, self.searches, advance)
                ]
                for label, ranker in rankers.items()
            }
        scores = score_runs(judged, runs)
        ours, *others = ([runs[f"{label}{window}"] for window in WINDOWS] for label in compared)
        rivals = zip(("bm25", promoted), ([runs["bm25"]], *others), strict=False)
        loses_to = next((rival for rival, theirs in rivals if loses(judged, ours, theirs)), None)
        condensed = any(each.condensed for each in judged.values())
        result = Evaluation(
            name, self.scorer.name, file, condensed, len(judged), trained_on, scores, loses_to
        )
        self.models.write(name, "judged" if file else "evaluation", asdict(result))
        return result

    def _unseen(self, file: Path | None, models: Sequence[Model]) -> tuple[dict[Search, Judged], int]:
        """The judged searches that are new to the models, and how many were not new to the first."""
        from esltr.logs.judgments import read_judgments
        from esltr.training.evaluate import judged_by_grades, judged_by_labels
        from esltr.training.examples import sampled, spelling

        if file:
            judged = judged_by_grades(read_judgments(file))
        else:
            judged = judged_by_labels(sampled(self._examples(), self.config.training))
        seen = [set((self.models.read(each.name, "queries") or {}).get("trained_on", ())) for each in models]
        new = [search for search in judged if spelling(search[0]) not in seen[0]]
        if not new:
            raise InputError("there is no judged query that the model was not trained on", file)
        # Where too few are new to the promoted model too, it keeps the advantage of having seen some.
        fair = [search for search in new if spelling(search[0]) not in seen[-1]]
        kept = fair if len(fair) >= FEWEST_QUERIES else new
        kept = kept if file else kept[:MAX_QUERIES]
        return {search: judged[search] for search in kept}, len(judged) - len(new) if file else 0
