"""The clicks that a rank draws whatever it shows.

Searchers trust the top ranks, and do not skim just as the DBN says. So the pairs at each rank are split into
a poor and a good kind, as a mixture of two binomials, and a pair is measured between the rates of the two.
"""

from dataclasses import dataclass

import numpy as np

from esltr.clicks.arrays import Floats, Ints, sums

RANKS = 10
"""Deeper ranks count as the last of these."""
STEPS = 30
POOLED_PAIRS = 5
"""Each rank's rates lean to those of all ranks, as much as this many well-examined pairs would pull them."""
WELL_EXAMINED = 10
MOST_SWAY, MOST_TRUST = 2.5, 1.5
"""The most times the usual good rate that rank alone can make of a good pair's rate, and of a poor one's."""
MOST_POOR = 0.75
"""The poor rate as a share of the good. Kinds that differ by less are one kind."""
DOUBT = 1.5
"""In clicks. It draws a pair with little evidence towards 0."""


@dataclass(frozen=True)
class Trust:
    """Clicks for each examination."""

    poor: tuple[float, ...]
    """For each rank."""
    good: tuple[float, ...]
    usual: float
    """The good rate of the median rank."""

    @classmethod
    def learnt(cls, clicks: Floats, examinations: Floats, rank: Ints) -> Trust:
        """By EM, from each pair's counts and usual rank. No pair weighs much more than the rest."""
        seen = examinations >= 1
        clicks, misses, rank = clicks[seen], (examinations - clicks)[seen], rank[seen].clip(max=RANKS - 1)
        weight, pairs = 1 / (clicks + misses + WELL_EXAMINED), np.bincount(rank, minlength=RANKS)
        hits, trials = weight * clicks, weight * (clicks + misses)

        def rates(share: Floats) -> Floats:
            found, tried = sums(rank, share * hits, RANKS), sums(rank, share * trials, RANKS)
            overall = (found.sum() + 0.01) / (tried.sum() + 0.02)
            return np.divide(found + POOLED_PAIRS * float(overall), tried + POOLED_PAIRS)

        is_good = np.where(hits > trials * rates(np.ones(len(rank)))[rank], 0.9, 0.1)
        for _ in range(STEPS):
            poor, good = rates(1 - is_good), rates(is_good)
            share = (sums(rank, is_good, RANKS) + 1) / (pairs + 2)
            by_click, by_miss, before = np.log([good / poor, (1 - good) / (1 - poor), share / (1 - share)])
            odds = clicks * by_click.take(rank) + misses * by_miss.take(rank) + before.take(rank)
            is_good = (1 + np.tanh(odds / 2)) / 2
        return cls.plausible(poor, good)

    @classmethod
    def plausible(cls, poor: Floats, good: Floats) -> Trust:
        """Only what bias can explain: a good ranker's first results are of two kinds, and neither is poor."""
        usual = float(np.median(good))
        good = good.clip(usual / MOST_SWAY, usual * MOST_SWAY)
        poor = np.minimum(poor.clip(max=usual * MOST_TRUST), MOST_POOR * good)
        return cls(tuple(poor.tolist()), tuple(good.tolist()), usual)

    def attractiveness(self, clicks: Floats, examinations: Floats, rank: Ints) -> Floats:
        """Near 0 for a pair of the poor kind, and near `usual` for one of the good, at any rank."""
        poor, good = (np.take(rates, rank, mode="clip") for rates in (self.poor, self.good))
        lift = (clicks - poor * examinations) / ((good - poor) * examinations + DOUBT)
        attractiveness: Floats = np.clip(lift * self.usual, 0, 1)
        return attractiveness
