"""Shares of searches or clicks, with intervals that allow for the likeness of those in one session."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from esltr.stats.sequence import bisect

type Counts = NDArray[np.int64]
LEVEL = 0.95


@dataclass(frozen=True)
class Rate:
    count: int
    of: int
    value: float
    low: float
    high: float
    """With `low`, the 95% highest-density interval."""
    effective: float
    """How many independent trials would tell as much as these did."""

    @property
    def error(self) -> float:
        """The standard deviation of the posterior, which unlike the usual standard error is never 0."""
        mean = (self.value * self.effective + 0.5) / (self.effective + 1)
        return math.sqrt(mean * (1 - mean) / (self.effective + 2))


@dataclass(frozen=True)
class Gap:
    """One rate less another, with its 95% interval."""

    delta: float
    low: float
    high: float

    @classmethod
    def between(cls, one: Rate, other: Rate) -> Gap:
        """Newcombe's square-and-add of the two intervals, which also holds for rates near 0."""
        delta = one.value - other.value
        below = math.hypot(one.value - one.low, other.high - other.value)
        return cls(delta, delta - below, delta + math.hypot(one.high - one.value, other.value - other.low))

    @property
    def clear(self) -> bool:
        return self.low > 0 or self.high < 0


def rate(successes: Counts, trials: Counts, sessions: Counts) -> Rate | None:
    """`sessions[i]` sessions had `successes[i]` in `trials[i]`. None if there was no trial.

    The posterior is Jeffreys's, on the counts divided by the design effect: the variance of the ratio over
    sessions, as a multiple of the binomial variance (Korn and Graubard's effective sample size).
    """
    count, total, units = int(successes @ sessions), int(trials @ sessions), int(sessions[trials > 0].sum())
    if not total:
        return None
    value = count / total
    if units > 1 and 0 < count < total:
        squares = int(successes**2 @ sessions) - 2 * value * int(successes * trials @ sessions)
        spread = (squares + value**2 * int(trials**2 @ sessions)) * units / (units - 1)
        effect = max(1.0, spread / (total * value * (1 - value)))
    else:  # nothing shows how alike a session's trials are, so take them to be the same
        effect = float(trials**2 @ sessions) / total
    effective = total / effect
    low, high = highest_density(value * effective + 0.5, (1 - value) * effective + 0.5)
    return Rate(count, total, value, min(low, value), max(high, value), effective)


def highest_density(a: float, b: float) -> tuple[float, float]:
    """The shortest interval with 95% of Beta(a, b): its ends are equally dense, or one is 0 or 1."""

    def ends(below: float) -> tuple[float, float]:
        return float(betaincinv(a, b, below)), float(betaincinv(a, b, min(1.0, below + LEVEL)))

    def past_shortest(below: float) -> bool:
        low, high = ends(below)
        return (a - 1) * math.log(low / high) + (b - 1) * math.log((1 - low) / (1 - high)) > 0

    if min(a, b) <= 1:
        return ends(0 if a < b else 1 - LEVEL)
    return ends(bisect(past_shortest, 1e-7, 1 - LEVEL - 1e-7))
