"""Ranking metrics for one query, as trec_eval defines them, and the comparison of two rankers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

CUTOFF = 10


@dataclass(frozen=True)
class Judged:
    """One query's judgments. A document without one has no gain."""

    gains: Mapping[str, float]
    relevant_from: float = 1.0
    """The gain from which a document is relevant, for the metrics that know only yes and no."""
    condensed: bool = False
    """Whether documents without a judgment are passed over (Sakai 2007), and not taken for irrelevant."""

    def ndcg(self, hits: Sequence[str]) -> float:
        """The sum of gain / log2(1 + rank), as a share of the best possible. Gain is linear in the grade."""
        ideal = _dcg(sorted(self.gains.values(), reverse=True)[:CUTOFF])
        return _dcg(self._gains_of(hits)[:CUTOFF]) / ideal if ideal else 0.0

    def reciprocal_rank(self, hits: Sequence[str]) -> float:
        return next((1 / rank for rank in self._relevant_ranks(hits)), 0.0)

    def average_precision(self, hits: Sequence[str]) -> float:
        relevant = sum(gain >= self.relevant_from for gain in self.gains.values())
        precisions = (found / rank for found, rank in enumerate(self._relevant_ranks(hits), 1))
        return sum(precisions) / relevant if relevant else 0.0

    def judged_share(self, hits: Sequence[str]) -> float:
        """How much of the first page has judgments, by nDCG's discount.

        It is no longer than they are many.
        """
        page = hits[: min(CUTOFF, len(self.gains))]
        return _dcg([doc in self.gains for doc in page]) / (_dcg([1] * len(page)) or 1)

    def _relevant_ranks(self, hits: Sequence[str]) -> list[int]:
        return [rank for rank, gain in enumerate(self._gains_of(hits), 1) if gain >= self.relevant_from]

    def _gains_of(self, hits: Sequence[str]) -> list[float]:
        return [self.gains.get(doc, 0) for doc in hits if doc in self.gains or not self.condensed]


@dataclass(frozen=True)
class Difference:
    """One ranker's mean over another's on the same queries, with Student's paired 95% interval."""

    delta: float
    low: float | None
    high: float | None
    wins: int
    ties: int
    losses: int

    @classmethod
    def between(
        cls, one: NDArray[np.float64], other: NDArray[np.float64], weights: NDArray[np.float64] | None = None
    ) -> Difference:
        """With `weights`, the interval is that of as many equal queries as they are worth (Kish 1965)."""
        gaps = one - other
        shares = np.full(len(gaps), 1 / len(gaps)) if weights is None else weights / weights.sum()
        delta, counts = (
            float(np.average(gaps, weights=weights)),
            (int(each.sum()) for each in (gaps > 0, gaps == 0, gaps < 0)),
        )
        if (count := 1 / (shares @ shares)) < 1.5:
            return cls(delta, None, None, *counts)
        variance = shares**2 @ (gaps - delta) ** 2 * count / (count - 1)
        reach = float(stdtrit(count - 1, 0.975) * math.sqrt(variance))
        return cls(delta, delta - reach, delta + reach, *counts)


def _dcg(gains: Sequence[float]) -> float:
    return float(np.maximum(gains, 0) @ discounts(np.arange(len(gains))))


def discounts(places: NDArray[np.int64]) -> NDArray[np.float64]:
    """What nDCG counts a gain for at each place, from 0: 1 / log2(1 + rank) down to the cutoff."""
    found: NDArray[np.float64] = np.where(places < CUTOFF, 1 / np.log2(places + 2), 0)
    return found
