"""Where a hit's score comes from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from esltr.cluster.batches import Searches
from esltr.scoring.loggers import log_values
from esltr.scoring.model import Model
from esltr.scoring.scorer import Scorer
from esltr.scoring.templates import Params


@dataclass(frozen=True)
class Explanation:
    """The score is `base` plus the sum of the contributions (TreeSHAP), plus `memory`."""

    doc: str
    base: float
    values: dict[str, float]
    contributions: dict[str, float]
    memory: float
    """What earlier searchers' clicks for this query add."""


def explain_hits(
    model: Model, params: Params, docs: Sequence[str], scorer: Scorer, searches: Searches
) -> list[Explanation]:
    with scorer.logger(model.features) as logger:
        ((found, values),) = searches.run(log_values(logger, [(params, docs)], searches.layout))
    if not found:
        return []
    names, trees, recalled = model.features.names, model.score(values), model.recall(params)
    lift = recalled.lift if recalled else 0
    moves = recalled.applied(trees, found) - (trees + np.float32(lift)) if recalled else np.zeros(len(found))
    rows = zip(found, values.tolist(), model.contributions(values).tolist(), moves.tolist(), strict=True)
    return [
        Explanation(
            doc,
            shares[-1] + lift,
            dict(zip(names, row, strict=True)),
            dict(zip(names, shares, strict=False)),
            moved,
        )
        for doc, row, shares, moved in rows
    ]
