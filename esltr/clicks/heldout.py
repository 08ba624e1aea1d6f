"""How well the click model predicts searches that it has not seen, beside a model of rank alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from esltr.clicks.arrays import Floats, starts_of, sums
from esltr.clicks.dbn import FLAT, Fit
from esltr.clicks.patterns import Pages

SHARE = 0.1


@dataclass(frozen=True)
class Score:
    log_likelihood: float
    """The mean for a search, in nats. Higher is better."""
    perplexity: float
    """Of a click at one rank, not knowing the other clicks; the mean over results shown. 1 is perfect."""


@dataclass(frozen=True)
class HeldOut:
    searches: int
    dbn: Score
    rank_only: Score


def held_out(pages: Pages, fit: Callable[[Pages], Fit], gamma: float, seed: int) -> HeldOut | None:
    """Fit to nine searches in ten, and score the rest."""
    drawn = np.random.default_rng(seed).binomial(pages.weight.astype(np.int64), SHARE).astype(np.float64)
    seen, unseen = pages.weighted(pages.weight - drawn), pages.weighted(drawn)
    if not len(unseen.pair):
        return None
    rates = FLAT.updated(*seen.by_rank(int(pages.length.max())))
    by_dbn = _score(unseen, *click_chances(unseen, fit(seen), gamma))
    return HeldOut(int(drawn.sum()), by_dbn, _score(unseen, rates[unseen.rank], rates[unseen.rank]))


def click_chances(pages: Pages, fit: Fit, gamma: float) -> tuple[Floats, Floats]:
    """For each result, the chance of a click: given the clicks above it, and not given them."""
    given, alone = np.empty(len(pages.pair)), np.empty(len(pages.pair))
    start, length = starts_of(pages.length), pages.length
    examined = reached = np.ones(len(length))
    for rank in range(length.max()):
        long = length > rank
        start, length, examined, reached = start[long], length[long], examined[long], reached[long]
        result = start + rank
        a, s = fit.attractiveness[pages.pair[result]], fit.satisfaction[pages.pair[result]]
        given[result], alone[result] = a * examined, a * reached
        examined = gamma * np.where(pages.clicked[result], 1 - s, examined * (1 - a) / (1 - a * examined))
        reached = gamma * reached * (1 - a * s)
    return given, alone


def _score(pages: Pages, given: Floats, alone: Floats) -> Score:
    def logs(chance: Floats) -> Floats:
        return pages.shown * np.log(np.maximum(np.where(pages.clicked, chance, 1 - chance), 1e-12))

    shown = sums(pages.rank, pages.shown)
    perplexity = np.average(np.exp(-sums(pages.rank, logs(alone)) / shown), weights=shown)
    return Score(float(logs(given).sum() / pages.weight.sum()), float(perplexity))
