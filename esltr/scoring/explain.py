"""Where a hit's score comes from."""

from collections.abc import Sequence
from dataclasses import dataclass

from esltr.cluster.batches import Searches
from esltr.scoring.loggers import log_values
from esltr.scoring.model import Model
from esltr.scoring.scorer import Scorer
from esltr.scoring.templates import Params


@dataclass(frozen=True)
class Explanation:
    """The score is `base` plus the sum of the contributions (TreeSHAP)."""

    doc: str
    base: float
    values: dict[str, float]
    contributions: dict[str, float]


def explain_hits(
    model: Model, params: Params, docs: Sequence[str], scorer: Scorer, searches: Searches
) -> list[Explanation]:
    with scorer.logger(model.features) as logger:
        ((found, values),) = searches.run(log_values(logger, [(params, docs)], searches.layout))
    if not found:
        return []
    names = model.features.names
    return [
        Explanation(
            doc, shares[-1], dict(zip(names, row, strict=True)), dict(zip(names, shares, strict=False))
        )
        for doc, row, shares in zip(found, values.tolist(), model.contributions(values).tolist(), strict=True)
    ]
