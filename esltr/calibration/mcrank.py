"""McRank (Li, Burges and Wu 2007): relevance in [0, 1] that is comparable across queries."""

import numpy as np
from numpy.typing import NDArray

from esltr.clicks.arrays import Floats, Ints
from esltr.core.errors import InputError
from esltr.core.progress import task

FOLDS, TREES = 5, 60
CLASSES = 10
PARAMS = {"objective": "multi:softprob", "max_depth": 4, "eta": 0.15, "nthread": 1}


def mcrank(values: NDArray[np.float32], grades: Floats, query: Ints, seed: int) -> Floats:
    """Each row's expected grade under boosted class probabilities, from a model that never saw its query.

    `grades` are in [0, 1], and NaN for the rows that are only to be scored.
    """
    import xgboost

    judged = ~np.isnan(grades)
    levels, classes = np.unique(np.round(grades[judged] * 1000) / 1000, return_inverse=True)
    if len(levels) > CLASSES:
        levels, classes = np.unique(np.round(grades[judged] * CLASSES) / CLASSES, return_inverse=True)
    queries = np.unique(query[judged])
    if len(queries) < 2 or len(levels) < 2:
        raise InputError(
            "McRank needs two queries and two different grades among the judged documents in the index. "
            "Check that the ids are the values of _id, or add --no-index"
        )
    order = np.arange(query.max() + 1)
    order[queries] = np.random.default_rng(seed).permutation(len(queries))
    fold, relevance = order[query] % min(FOLDS, len(queries)), np.zeros(len(grades))
    params = {**PARAMS, "num_class": len(levels)}
    with task("Training McRank", int(fold.max()) + 1) as advance:
        for held in range(fold.max() + 1):
            rows = judged & (fold != held)
            training = xgboost.QuantileDMatrix(values[rows], classes[rows[judged]], nthread=1)
            model = xgboost.train(params, training, TREES)
            relevance[fold == held] = model.inplace_predict(values[fold == held]) @ levels
            advance(1)
    return np.clip(relevance, 0, 1)
