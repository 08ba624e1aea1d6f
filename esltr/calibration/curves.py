"""Click-through rate as a polynomial of relevance."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

from esltr.clicks.arrays import Floats, sums

BANDS = 20
FULL_VIEWS = 20
"""Past about this many views, a pair counts for little more: it is still only one pair."""


@dataclass(frozen=True)
class Curve:
    order: int
    coefficients: list[float]
    """From the constant up."""
    r_squared: float
    """Over bands of relevance, as in the paper's figures."""
    r_squared_of_pairs: float
    """Over single pairs. It is lower, and it feels the noise that bands average away."""

    def __call__(self, relevance: Floats) -> Floats:
        return np.asarray(polynomial.polyval(relevance, self.coefficients), np.float64)

    def __str__(self) -> str:
        terms = zip(self.coefficients, ("", " x", " x²", " x³"), strict=False)
        written = " ".join(f"{'-' if value < 0 else '+'} {abs(value):.3f}{power}" for value, power in terms)
        return f"y = {written.removeprefix('+ ')}"


class Scatter:
    """Pairs along the axis of relevance. Bands hold equal weights, unless relevance has few values."""

    def __init__(self, relevance: Floats, views: Floats):
        self.relevance, self.weight = relevance, views / (views + FULL_VIEWS)
        distinct, value = np.unique(relevance, return_inverse=True)
        weights = sums(value, self.weight)
        bands = max(5, min(BANDS, len(relevance) // 100))
        below = (np.cumsum(weights) - weights) / weights.sum()
        band = value if len(distinct) <= BANDS else (below * bands).astype(np.int64)[value]
        self._band = np.unique(band, return_inverse=True)[1]
        self._band_weight = sums(self._band, self.weight)
        self.highest_order = min(3, len(self._band_weight) - 1)

    def banded(self, values: Floats) -> Floats:
        return sums(self._band, self.weight * values) / self._band_weight

    def fit(self, rates: Floats, order: int) -> Curve:
        """Fit a polynomial of this order by weighted least squares."""
        coefficients = polynomial.polyfit(self.relevance, rates, order, w=np.sqrt(self.weight))
        fitted = np.asarray(polynomial.polyval(self.relevance, coefficients), np.float64)
        in_bands = _r_squared(self.banded(rates), self.banded(fitted), self._band_weight)
        return Curve(order, coefficients.tolist(), in_bands, _r_squared(rates, fitted, self.weight))

    def pull(self, rates: Floats, curve: Curve) -> Floats:
        """Return how far each pair moves the curve's R squared over pairs, to first order."""
        spread = self.weight * (rates - np.average(rates, weights=self.weight)) ** 2
        missed = self.weight * (rates - curve(self.relevance)) ** 2
        return np.asarray(((1 - curve.r_squared_of_pairs) * spread - missed) / (spread.sum() or 1))


def _r_squared(observed: Floats, fitted: Floats, weight: Floats) -> float:
    spread = weight @ (observed - np.average(observed, weights=weight)) ** 2
    return float(1 - weight @ (observed - fitted) ** 2 / spread) if spread > 1e-18 else 0.0
