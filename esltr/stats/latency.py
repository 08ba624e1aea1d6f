"""The time that each ranker takes, and what it adds to another's on the same searches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from esltr.stats import sequence
from esltr.stats.counts import Counted, Rows


@dataclass(frozen=True)
class Latency:
    """In milliseconds, as the gateway logged them."""

    ranker: str
    requests: int
    median: float
    p95: float
    p99: float
    over_control: float | None
    """The ranker's median less the control's, on like searches."""


def latencies(test: Counted) -> list[Latency]:
    timings, found = test.tally.timings, []
    for ranker in dict.fromkeys(ranker for _, ranker in sorted(timings)):
        own = _pooled([rows for (_, name), rows in timings.items() if name == ranker])
        pair = like_with_like(test, ranker, test.design.control)
        added = round(quantile(pair[0], 0.5) - quantile(pair[1], 0.5), 1) if pair else None
        median, p95, p99 = (quantile(own, share) for share in (0.5, 0.95, 0.99))
        found.append(Latency(ranker, int(own["requests"].sum()), median, p95, p99, added))
    order = [ranker for arm in test.design.arms for ranker in arm.rankers]
    return sorted(found, key=lambda each: [*order, each.ranker].index(each.ranker))


def like_with_like(test: Counted, ranker: str, base: str | None) -> tuple[Rows, Rows] | None:
    """Return two rankers' timings: of the searches that asked both, or if none did, of each alone."""
    timings = test.tally.timings
    if base is None or ranker == base:
        return None
    if shared := [
        at for at in test.design.of_kind("interleaved") if {(at, ranker), (at, base)} <= timings.keys()
    ]:
        return _pooled([timings[at, ranker] for at in shared]), _pooled([timings[at, base] for at in shared])
    alone = {name: rows for (at, name), rows in timings.items() if at == test.design.alone(name)}
    one, other = alone.get(ranker), alone.get(base)
    return (one, other) if one and other else None


def quantile(timings: Rows, share: float) -> float:
    so_far = np.cumsum(timings["requests"])
    return float(timings["ms"][np.searchsorted(so_far, share * so_far[-1])])


def quantile_bound(timings: Rows, share: float, side: int, alpha: float) -> float:
    """Return the upper (side 1) or lower (side -1) end of a quantile's confidence sequence."""
    requests, end = timings["requests"].sum(), (1 + side) / 2

    def refuted(below: float) -> bool:
        return sequence.refutes((1, 0), (below * requests, (1 - below) * requests), share, alpha)

    return quantile(timings, sequence.bisect(refuted, share, end)) if refuted(end) else side * math.inf


def _pooled(parts: Sequence[Rows]) -> Rows:
    joined = Rows.joined(parts)
    order = np.argsort(joined["ms"])
    return Rows({name: column[order] for name, column in joined.columns.items()})
