"""What is learnt once for the whole log, by empirical Bayes: perseverance and the priors."""

from dataclasses import dataclass

import numpy as np

from esltr.clicks import dbn
from esltr.clicks.arrays import Floats, sums
from esltr.clicks.patterns import Pages

MAX_STEPS, TOLERANCE = 200, 2e-4
SATISFACTION_STRENGTH = 2.0
STRENGTHS = (1.0, 20.0)
"""The least and the most examinations that the prior of attractiveness can be worth."""
CREDIT = 0.25
"""The searches' worth of its rank's clicks that a label is given without evidence."""


@dataclass(frozen=True)
class ClickModel:
    """The defaults are the textbook's."""

    perseverance: float = dbn.TEXTBOOK_PERSEVERANCE
    attractiveness: float = 0.5
    """The mean of its prior, which is the same at every rank."""
    strength: float = 2.0
    """The examinations that this prior is worth."""
    satisfaction: float = 0.5
    """The mean of its prior."""
    click_rates: tuple[float, ...] = ()
    """For each rank."""

    def fit(self, pages: Pages, tolerance: float) -> dbn.Fit:
        attraction = dbn.Beta(self.attractiveness, self.strength)
        satisfaction = dbn.Beta(self.satisfaction, SATISFACTION_STRENGTH)
        return dbn.fit(pages, attraction, satisfaction, self.perseverance, tolerance)

    def relevance(self, pages: Pages, fit: dbn.Fit) -> Floats:
        """Attractiveness times satisfaction, without the share of attractiveness that is only the prior's.

        That share would put a result which nobody saw above one that many saw and a few chose. In its place
        goes a small credit by rank: enough to order the results without clicks, too little to teach a model
        the old ranker.
        """
        if not self.click_rates:
            return fit.attractiveness * fit.satisfaction
        rates = np.take(self.click_rates, pages.rank, mode="clip")
        credit = CREDIT * pages.by_pair(pages.shown * rates) / pages.views
        return (pages.clicks + credit) / (fit.examinations + self.strength) * fit.satisfaction

    def confidence(self, examinations: Floats) -> Floats:
        """The share of the posterior's attractiveness that comes from the log and not from the prior."""
        return examinations / (examinations + self.strength)


def learn(pages: Pages) -> ClickModel:
    """EM, in which each M step also moves the priors. A few made-up observations steady a tiny log."""
    tails, clicks, start = dbn.Tails(pages), pages.clicks, ClickModel()
    gamma, attraction = start.perseverance, dbn.Beta(start.attractiveness, start.strength)
    a, s = attraction.updated(clicks, pages.views), np.full(pages.pairs, start.satisfaction)
    mean, strength, satisfaction = start.attractiveness, start.strength, start.satisfaction
    for _ in range(MAX_STEPS):
        expected, before = tails.expect(a, s, gamma), (gamma, mean, satisfaction)
        gamma = (expected.continuations + 10 * start.perseverance) / (expected.decisions + 10)
        mean = _mean(clicks, expected.examinations, strength)
        strength = _strength(clicks, expected.examinations, mean, strength)
        satisfaction = _mean(expected.stops, expected.stops + expected.returns, SATISFACTION_STRENGTH)
        a = dbn.Beta(mean, strength).updated(clicks, expected.examinations)
        s = dbn.Beta(satisfaction, SATISFACTION_STRENGTH).updated(
            expected.stops, expected.stops + expected.returns
        )
        if np.allclose(before, (gamma, mean, satisfaction), rtol=0, atol=TOLERANCE):
            break
    rates = dbn.FLAT.updated(
        sums(pages.rank, pages.shown * pages.clicked, 1), sums(pages.rank, pages.shown, 1)
    )
    return ClickModel(
        float(gamma), mean, strength, satisfaction, tuple(np.minimum.accumulate(rates).tolist())
    )


def _mean(successes: Floats, trials: Floats, strength: float) -> float:
    """The mean of the pairs' rates, each weighted by its precision, so that no one query decides it."""
    weight = strength / (trials + strength)
    return float(((weight * successes).sum() + 1) / ((weight * trials).sum() + 2))


def _strength(successes: Floats, trials: Floats, mean: float, strength: float) -> float:
    """By moments: a beta-binomial's variance is n m (1 - m) (1 + (n - 1) / (strength + 1))."""
    weight, variance = (strength / (trials + strength)) ** 2, mean * (1 - mean)
    excess = (weight * ((successes - trials * mean) ** 2 / variance - trials)).sum()
    chances = (weight * trials * np.maximum(trials - 1, 0)).sum()
    return float(np.clip((chances + 30) / max(excess + 10, 1e-9) - 1, *STRENGTHS))
