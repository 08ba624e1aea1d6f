"""Position priors: how much a rank draws clicks, whatever is shown there."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from esltr.clicks.arrays import Floats, Ints, sums

FEWEST_CLICKS = 100
PRIOR_CLICKS = 3.0
"""At each rank, the power law that is fitted to all ranks counts as much as this many clicks."""
STEPS = 100


@dataclass(frozen=True)
class Cells:
    """For each pair and each rank (from 0) at which it was shown."""

    pair: Ints
    rank: Ints
    views: Floats
    clicks: Floats


@dataclass(frozen=True)
class PositionPriors:
    source: Literal["randomised flight", "documents seen at several ranks", "click-through by rank"]
    """The last is no true prior: it also holds whatever the old ranker got right."""
    clicks: int
    """The clicks that they rest on."""
    priors: list[float]
    """For each rank, relative to the first."""


def position_priors(flight: Floats, moved: Cells, everything: Floats) -> PositionPriors:
    """From the best evidence that there is enough of.

    `flight` and `everything` each have a row of views and a row of clicks, with a column for each rank.
    `moved` has the pairs that were shown at more than one rank.
    """
    if flight[1].sum() >= FEWEST_CLICKS:
        return PositionPriors("randomised flight", int(flight[1].sum()), _smoothed(*flight).tolist())
    if moved.clicks.sum() >= FEWEST_CLICKS:
        priors = _factored(moved, everything.shape[1])
        return PositionPriors("documents seen at several ranks", int(moved.clicks.sum()), priors.tolist())
    return PositionPriors("click-through by rank", int(everything[1].sum()), _smoothed(*everything).tolist())


def _factored(cells: Cells, ranks: int) -> Floats:
    """The most likely priors if clicks are Poisson with mean views * the pair's appeal * the rank's prior."""
    priors, by_pair, by_rank = (
        np.ones(ranks),
        sums(cells.pair, cells.clicks),
        sums(cells.rank, cells.clicks, ranks),
    )
    for _ in range(STEPS):
        appeal = by_pair / np.maximum(sums(cells.pair, cells.views * priors[cells.rank]), 1e-12)
        before, priors = priors, _smoothed(sums(cells.rank, cells.views * appeal[cells.pair], ranks), by_rank)
        if np.allclose(before, priors, rtol=1e-4):
            break
    return priors


def _smoothed(chances: Floats, clicks: Floats) -> Floats:
    """Clicks for each chance, drawn towards the likeliest power of the rank where they are few."""
    shapes = np.arange(1.0, len(clicks) + 1) ** -np.linspace(0, 3, 151)[:, None]
    power_laws = shapes * (clicks.sum() / (shapes @ chances))[:, None]
    likeliest = power_laws[(np.log(power_laws) @ clicks).argmax()]
    rates: Floats = (clicks + PRIOR_CLICKS) / (chances + PRIOR_CLICKS / likeliest)
    return rates / float(rates[0])
