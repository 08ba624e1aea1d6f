"""Shares of searches or clicks, with intervals that allow for the likeness of those in one session."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import betaincinv

from esltr.stats.counts import Column
from esltr.stats.sequence import bisect

LEVEL = 0.95


@dataclass(frozen=True)
class Rate:
    count: int
    of: int
    value: float
    """`count / of`, unless the group was matched to another because the split between them changed."""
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


class Estimate(Protocol):
    """A value and its 95% interval."""

    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


@dataclass(frozen=True)
class Gap:
    """One estimate less another, with its 95% interval."""

    delta: float
    low: float
    high: float

    @classmethod
    def between(cls, one: Estimate, other: Estimate) -> Gap:
        """Square and add the two intervals, by Newcombe's method. This also holds for rates near 0."""
        delta = one.value - other.value
        below = math.hypot(one.value - one.low, other.high - other.value)
        return cls(delta, delta - below, delta + math.hypot(one.high - one.value, other.value - other.low))

    @property
    def clear(self) -> bool:
        return self.low > 0 or self.high < 0


def rate(successes: Column, trials: Column, sessions: Column, weights: Column | None = None) -> Rate | None:
    """Return the rate where `sessions[i]` sessions had `successes[i]` in `trials[i]`; None without a trial.

    The posterior is Jeffreys's, on the counts divided by the design effect: the variance of the ratio over
    sessions, as a multiple of the binomial variance (Korn and Graubard's effective sample size).
    """
    weights = np.ones(len(sessions)) if weights is None else weights
    counted, once, twice = sessions * (weights > 0) * 1.0, sessions * weights, sessions * weights**2
    if not (total := float(once @ trials)):
        return None
    value, units = float(once @ successes) / total, counted @ (trials > 0)
    if units > 1 and 0 < value < 1:
        # Sums of whole numbers are exact, so the result is the same however sessions are grouped into rows.
        squares, products = (twice * successes) @ successes, (twice * trials) @ successes
        scatter = squares - 2 * value * products + value**2 * ((twice * trials) @ trials)
        spread = scatter * units / (units - 1)
        effect = max(twice @ trials, spread / (value * (1 - value))) / total
    else:  # nothing shows how alike a session's trials are, so take them to be the same
        effect = twice @ (trials * 1.0) ** 2 / total
    effective = float(total / effect)
    low, high = highest_density(value * effective + 0.5, (1 - value) * effective + 0.5)
    return Rate(
        int(counted @ successes), int(counted @ trials), value, min(low, value), max(high, value), effective
    )


def highest_density(a: float, b: float) -> tuple[float, float]:
    """Return the shortest interval with 95% of Beta(a, b): its ends are equally dense, or one is 0 or 1."""

    def ends(below: float) -> tuple[float, float]:
        return float(betaincinv(a, b, below)), float(betaincinv(a, b, min(1.0, below + LEVEL)))

    def past_shortest(below: float) -> bool:
        low, high = ends(below)
        return (a - 1) * math.log(low / high) + (b - 1) * math.log((1 - low) / (1 - high)) > 0

    if min(a, b) <= 1:
        return ends(0 if a < b else 1 - LEVEL)
    return ends(bisect(past_shortest, 1e-7, 1 - LEVEL - 1e-7))
