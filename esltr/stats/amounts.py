"""Sums of money, which have heavy tails and may be forged."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

from esltr.stats.counts import Column
from esltr.stats.rates import LEVEL

FEWEST_CAPPED = 3
MOST_MEDIANS = 100
"""The cap is never more than this many times the median amount."""
TAIL_CAPS = 2
"""What a capped amount is allowed to hide, in caps. This is the mean excess of a Pareto tail of index 1.5."""


@dataclass(frozen=True)
class Mean:
    """An amount for each session."""

    value: float
    """With the largest amounts capped."""
    low: float
    high: float
    """With `low`, the 95% interval. It allows for what the cap hides."""


def capped(amounts: Column) -> tuple[Column, float]:
    """Return the sessions' amounts with the largest cut down to a cap, and the cap.

    Of n amounts above 0, the largest sqrt(n) / 2 are cut. That is ever more sessions, so a few forged ones
    never set the cap; and an ever smaller share, so the mean comes ever closer to the true one.
    """
    paid = np.sort(amounts[amounts > 0])
    if not len(paid):
        return amounts * 1.0, 1.0
    cut = min(max(FEWEST_CAPPED, round(math.sqrt(len(paid)) / 2)), len(paid) // 2)
    cap = float(min(paid[-1 - cut], MOST_MEDIANS * float(paid[(len(paid) - 1) // 2])))
    return np.minimum(amounts, cap) * 1.0, cap


def mean(amounts: Column, cap: float, weights: Column) -> Mean | None:
    """Return the weighted mean of the sessions' amounts, with the gamma interval of Fay and Feuer."""
    if not weights.any():
        return None
    shares = weights / weights.sum()
    parts, largest = shares * np.minimum(amounts, cap), cap * shares.max()
    value, variance = float(parts.sum()), float(parts @ parts)
    over = shares[amounts > cap]
    hidden = TAIL_CAPS * cap * float(over.sum() + 2 * math.sqrt(over @ over))  # their number is uncertain too
    low = _gamma_quantile(value, variance, (1 - LEVEL) / 2) if value else 0.0
    return Mean(value, low, _gamma_quantile(value + largest, variance + largest**2, (1 + LEVEL) / 2) + hidden)


def _gamma_quantile(mean: float, variance: float, share: float) -> float:
    return float(gammaincinv(mean**2 / variance, share)) * variance / mean
