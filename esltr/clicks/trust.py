"""The clicks that a rank draws whatever it shows.

Searchers click some results by mistake, and trust the top ranks. So the pairs at each rank are split into a
poor and a good kind, as a mixture of two binomials. Only the clicks beyond the rate of the poor kind are
a sign of merit.
"""

from dataclasses import dataclass

import numpy as np

from esltr.clicks.arrays import Floats, Ints, sums

RANKS = 10
"""Deeper ranks count as the last of these."""
STEPS = 30
POOLED_PAIRS = 5
"""Each rank's rates lean to those of all ranks, as much as this many well-examined pairs would pull them."""


@dataclass(frozen=True)
class Trust:
    """Clicks for each examination, at each rank."""

    poor: tuple[float, ...]
    good: tuple[float, ...]

    @classmethod
    def learnt(cls, clicks: Floats, examinations: Floats, rank: Ints, strength: float) -> Trust:
        """By EM, from each pair's counts and usual rank. A pair weighs as much as its confidence."""
        seen = examinations >= 1
        clicks, misses, rank = clicks[seen], (examinations - clicks)[seen], rank[seen].clip(max=RANKS - 1)
        weight, pairs = 1 / (clicks + misses + strength), np.bincount(rank, minlength=RANKS)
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
        return cls(tuple(poor.tolist()), tuple(good.tolist()))

    @property
    def unearned(self) -> Floats:
        """For each rank: the poor kind's rate, as far as bias can explain it.

        Bias does not grow down the page. It is never more than a good result's rate at the median rank, since
        a good ranker's first results are of two kinds too, and neither is poor. And at its lowest it is no
        more than what merit adds, so a log with only one kind has none.
        """
        good = float(np.median(self.good))
        poor = np.minimum.accumulate(np.minimum(self.poor, good))
        unearned: Floats = poor - max(2 * poor[-1] - good, 0)
        return unearned

    def attention(self, rank: Ints) -> Floats:
        """What an examination at each of these ranks is worth, beside one at the median rank.

        Searchers do not read just as the DBN says: in a grid they may skip the first tile. That shows in what
        a good result earns at each rank. A ranker that is good enough to put only the best first would look
        the same, so the correction at most doubles or halves.
        """
        earned = (np.array(self.good) - self.unearned) / (1 - self.unearned)
        attention: Floats = (
            (earned / max(float(np.median(earned)), 1e-9)).clip(1 / 2, 2).take(rank, mode="clip")
        )
        return attention

    def earned(self, clicks: Floats, examinations: Floats, rank: Ints) -> Floats:
        """The clicks that merit alone would have brought, where bias and merit are independent causes."""
        rate = self.unearned.take(rank, mode="clip")
        earned: Floats = np.maximum(clicks - rate * examinations, 0) / (1 - rate)
        return earned
