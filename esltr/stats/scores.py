"""Sessions as the verdict sees them: each a win, a loss or a tie, and each with a weight."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from esltr.stats import sequence
from esltr.stats.counts import HEAVIEST_SESSION, Rows

WIN, LOSS, TIE = 1, 0, 0.5


@dataclass(frozen=True)
class Scores:
    """`counts[i]` sessions gave `a` the score `values[i]`, and have the weight `weights[i]`, in (0, 1]."""

    values: NDArray[np.float64]
    weights: NDArray[np.float64]
    counts: NDArray[np.float64]

    @classmethod
    def of(cls, rows: Rows) -> Scores:
        """Make the scores of rows of `Tally.credited`."""
        return cls((1 + rows["outcome"]) / 2, rows["weight"] / HEAVIEST_SESSION, rows["sessions"] * 1.0)

    @classmethod
    def unweighted(cls, outcomes: ArrayLike) -> Scores:
        """Make the scores of so many wins, losses and ties, all of one weight."""
        return cls(np.array([WIN, LOSS, TIE]), np.ones(3), np.asarray(outcomes, float))

    @property
    def sessions(self) -> int:
        return round(float(self.counts.sum()))

    @property
    def weighted(self) -> bool:
        return bool((self.weights < 1).any())

    @property
    def leads(self) -> NDArray[np.float64]:
        """For each kind of session, the weighted amount by which `a` is ahead of a tie."""
        return self.weights * (self.values - TIE)

    @property
    def delta(self) -> float | None:
        """The weighted mean of the scores, less a half."""
        return float(self.leads @ self.counts / (self.weights @ self.counts)) if self.counts.any() else None

    @property
    def ties(self) -> float:
        return float(self.counts[self.values == TIE].sum() / self.counts.sum())

    @property
    def trials_a_session(self) -> float:
        """The variance that `delta` would have with equal weights, over the one that it has."""
        decided = self.values != TIE
        if not self.counts[decided].any():
            return 1.0
        squares = np.average(self.weights[decided] ** 2, weights=self.counts[decided])
        return min(1.0, float(np.average(self.weights, weights=self.counts) ** 2 / squares))

    def scaled_to(self, sessions: float) -> Scores:
        return replace(self, counts=self.counts * sessions / self.counts.sum())

    def refute(self, delta: float, alpha: float) -> bool:
        """Whether the confidence sequence rules this preference out."""
        return sequence.refutes(self.values, self.counts, TIE + delta, alpha, self.weights)

    def interval(self, alpha: float) -> tuple[float, float]:
        """The preferences that are not refuted. The capital is convex in them, so they form an interval."""
        if (seen := self.delta) is None:
            return -0.5, 0.5
        low, high = (sequence.bisect(partial(self.refute, alpha=alpha), seen, end) for end in (-0.5, 0.5))
        return low, high
