"""Confidence sequences: intervals that stay true however often they are worked out as data come in.

Bet a fixed part of a capital of 1 on each observation being above `mean`. If `mean` is the truth the game
is fair, so by Ville's inequality the capital ever reaches 1 / alpha with a chance of at most alpha. That
stays so for the average over many stakes, above and below. The means that have not been beaten are a
confidence sequence (Waudby-Smith and Ramdas, Estimating means of bounded random variables by betting).
Fixed stakes make the capital a function of counts alone, so the order of the log does not matter.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

MOST_UNITS = 1e12
MOST_GROWTH = 1e6
PRIOR_SESSIONS = 200
"""Tunes `half_width` to be tightest from some thousands of sessions on."""

_STAKES = np.geomspace(1e-4, 0.9, 96)[:, None]
# The best stake is about twice the preference. Each doubling from 0.01 up gets about the same share.
_PRIOR = _STAKES[:, 0] / (_STAKES[:, 0] + 0.01)
_LOG_PRIOR = np.tile(np.log(_PRIOR / _PRIOR.sum() / 2), 2)


def evidence(values: ArrayLike, counts: ArrayLike, mean: float, weights: ArrayLike = 1) -> float:
    """Return the log of the capital won against `mean`, by `values` in [0, 1] that came `counts` times each.

    With `weights` in (0, 1], each bet is so much smaller, and `mean` is the weighted mean.
    """
    gaps = (np.asarray(values, float) - mean) * np.asarray(weights)
    returns = np.vstack([_STAKES * gaps / mean, -_STAKES * gaps / (1 - mean)])
    return float(np.logaddexp.reduce(np.log1p(returns) @ np.asarray(counts, float) + _LOG_PRIOR))


def refutes(values: ArrayLike, counts: ArrayLike, mean: float, alpha: float, weights: ArrayLike = 1) -> bool:
    return evidence(values, counts, mean, weights) >= -math.log(alpha)


def half_width(error: float, sessions: float, alpha: float) -> float:
    """Return half the width of Robbins's normal-mixture sequence, given an estimate's standard error."""
    ratio = sessions / PRIOR_SESSIONS
    return error * math.sqrt((1 + 1 / ratio) * (math.log1p(ratio) - 2 * math.log(alpha)))


def bisect(holds: Callable[[float], bool], without: float, within: float) -> float:
    """Return where `holds` turns true on the way from `without` to `within`, or else `within`."""
    for _ in range(30):
        middle = (without + within) / 2
        if middle in (without, within):
            break
        without, within = (without, middle) if holds(middle) else (middle, within)
    return float(within)


def fewest(enough: Callable[[float], bool], start: float = 1) -> float:
    """Return the smallest size from `start` up that is `enough`, or else MOST_UNITS."""
    return math.exp(bisect(lambda size: enough(math.exp(size)), math.log(start), math.log(MOST_UNITS)))


def growth_until(settled: Callable[[float], bool]) -> float | None:
    """Return how many times the sessions so far it takes to be `settled`, or None if no number would do."""
    return fewest(settled) if settled(MOST_GROWTH) else None
