"""Sessions as the verdict sees them: each gives `a` a score from 0 to 1, and each has a weight."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from esltr.stats import sequence
from esltr.stats.counts import Column

WIN, LOSS, TIE = 1, 0, 0.5
_STEPS = 8
"""Sessions are pooled by eighths of the score, and by eighths of a doubling of the weight."""


@dataclass(frozen=True)
class Scores:
    """`counts[i]` sessions gave `a` the score `values[i]`, and have the weight `weights[i]`, in (0, 1]."""

    values: Column
    weights: Column
    counts: Column

    @classmethod
    def of(cls, for_a: Column, for_b: Column) -> Scores:
        """Make the scores of sessions that credit so much to each side: above 0 and at most 1 in all.

        Sessions that are nearly alike are pooled with their sums kept, so that the bets are few.
        """
        both = for_a + for_b
        kind = np.rint(-_STEPS * np.log2(both)) * (_STEPS + 1) + np.rint(_STEPS * for_a / both)
        counts, a, weight = (np.bincount(kind.astype(np.int64), each) for each in (None, for_a, both))
        seen = counts > 0
        return cls(a[seen] / weight[seen], weight[seen] / counts[seen], counts[seen] * 1.0)

    @classmethod
    def unweighted(cls, outcomes: ArrayLike) -> Scores:
        """Make the scores of so many wins, losses and ties, all of one weight."""
        return cls(np.array([WIN, LOSS, TIE]), np.ones(3), np.asarray(outcomes, float))

    @property
    def sessions(self) -> int:
        return round(float(self.counts.sum()))

    @property
    def leads(self) -> Column:
        """For each kind of session, the weighted amount by which `a` is ahead of a tie."""
        return np.asarray(self.weights * (self.values - TIE))

    @property
    def delta(self) -> float | None:
        """The weighted mean of the scores, less a half."""
        return float(self.leads @ self.counts / (self.weights @ self.counts)) if self.counts.any() else None

    @property
    def error(self) -> float:
        """The standard error of `delta` if the rankers are equal."""
        return math.sqrt(self.leads**2 @ self.counts) / float(self.weights @ self.counts or 1)

    @property
    def ties(self) -> float:
        return float(self.counts[self.values == TIE].sum() / self.counts.sum())

    @property
    def trials_a_session(self) -> float:
        """The variance that `delta` would have with equal weights, over the one that it has."""
        return min(1.0, (1 - self.ties) / 4 / self.counts.sum() / self.error**2) if self.error else 1.0

    def grown(self, times: float) -> Scores:
        """Return the same scores from so many times the sessions."""
        return replace(self, counts=self.counts * times)

    def refute(self, delta: float, alpha: float) -> bool:
        """Whether the confidence sequence rules this preference out."""
        return sequence.refutes(self.values, self.counts, TIE + delta, alpha, self.weights)

    def interval(self, alpha: float) -> tuple[float, float]:
        """Return the preferences that are not refuted. The capital is convex, so they form an interval."""
        if (seen := self.delta) is None:
            return -0.5, 0.5
        low, high = (sequence.bisect(partial(self.refute, alpha=alpha), seen, end) for end in (-0.5, 0.5))
        return low, high
