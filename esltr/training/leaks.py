"""Features that were computed from the clicks which the labels come from, such as a field of click-through.

A model would learn little else, and held-out labels would agree, since they leak into the feature too.

An honest feature can tell a result's chance of a click, but never its luck. So take two results that were
shown as often and have nearly the same value. Their clicks must differ by at least what chance gives, which
is known exactly: given their sum, they are hypergeometric. A feature under which they differ less has seen
them.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from esltr.core.tables import FEATURE_PREFIX
from esltr.training.dataset import Floats

BAND = 1.15
"""Results are alike in their views, or in their rank, if these are within about this factor."""
MOST_CLICKS = 40
"""With more clicks than this between two results, small differences in how clicks are counted hide their
luck.
"""
LEAK, SURE = 0.7, 4
"""A feature leaks if it leaves less than this share of chance's spread, and so many standard errors less than
all of it.
"""


def leaking(logged: pa.Table, labels: pa.Table, features: Sequence[str]) -> list[str]:
    """Those of the features that have seen the labels' clicks, for each pair or summed for each document."""
    keys, columns = ["query", "params", "doc"], [FEATURE_PREFIX + name for name in features]
    ranks = [name for name in labels.column_names if name == "rank"]
    counts = labels.select([*keys, "views", "clicks", *ranks])
    pairs = counts.join(logged.select([*keys, *columns]), keys, join_type="left outer", use_threads=False)
    totals = [("views", "sum"), ("clicks", "sum"), *((name, "mean") for name in (*ranks, *columns))]
    docs = pairs.group_by("doc", use_threads=False).aggregate(totals)
    docs = docs.rename_columns({f"{name}_{how}": name for name, how in totals})
    found = set[str]()
    for table in (pairs, docs):
        table = table.filter(table[columns[0]].is_valid())
        table = table.take(np.random.default_rng(0).permutation(len(table)))
        # A field that is corrected for position shows only among results at the same rank.
        for alike in {("views",), ("views", *ranks)}:
            bands = np.sum(
                [1000**at * _band(table[name].to_numpy()) for at, name in enumerate(alike)], axis=0
            )
            views, clicks = (table[name].to_numpy().astype(float) for name in ("views", "clicks"))
            blind, _ = _spread(np.argsort(bands, kind="stable"), bands, views, clicks)
            for name, column in zip(features, columns, strict=True):
                left, errors = _spread(np.lexsort((table[column].to_numpy(), bands)), bands, views, clicks)
                if left < LEAK * min(blind, 1) and errors > SURE:
                    found.add(name)
    return [name for name in features if name in found]


def _band(values: Floats) -> Floats:
    return np.floor(np.log(np.maximum(values, 1)) / np.log(BAND))


def _spread(order: np.ndarray, bands: Floats, views: Floats, clicks: Floats) -> tuple[float, float]:
    """How far the clicks of neighbours in this order differ, as a share of chance, and by how many standard
    errors that falls short of 1.
    """
    one, other = order[:-1], order[1:]
    shown, clicked = views[one] + views[other], clicks[one] + clicks[other]
    telling = (bands[one] == bands[other]) & (clicked >= 2) & (clicked <= np.minimum(shown - 2, MOST_CLICKS))
    if not telling.any():
        return 1, 0
    one, shown, clicked = one[telling], shown[telling], clicked[telling]
    share = views[one] / shown
    variance = clicked * share * (1 - share) * (shown - clicked) / (shown - 1)
    spread = float(np.mean((clicks[one] - clicked * share) ** 2 / variance))
    # The cube root of a mean of squares is nearly normal (Wilson and Hilferty). Each result is in two pairs,
    # which makes the mean's variance 3 / n where it would be 2 / n.
    noise = 3 / len(one) / 9
    return spread, (1 - noise - spread ** (1 / 3)) / noise**0.5
