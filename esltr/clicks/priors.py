"""What is learnt once for the whole log, by empirical Bayes: perseverance and the priors."""

from dataclasses import dataclass

import numpy as np

from esltr.clicks import dbn
from esltr.clicks.arrays import Floats, Ints, sums
from esltr.clicks.patterns import Pages
from esltr.clicks.trust import Trust

MAX_STEPS, TOLERANCE = 200, 2e-4
SATISFACTION_STRENGTH = 2.0
STRENGTHS = (1.0, 20.0)
"""The least and the most examinations that the prior of attractiveness can be worth."""
CREDIT = 0.25
"""The searches' worth of its rank's clicks that a label is given without evidence."""
DBN_SHARE = 0.25
"""Of a label. The rest is corrected for trust, but tells no poor results apart, and knows no satisfaction."""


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
    trust: Trust | None = None

    def fit(self, pages: Pages, tolerance: float) -> dbn.Fit:
        attraction = dbn.Beta(self.attractiveness, self.strength)
        satisfaction = dbn.Beta(self.satisfaction, SATISFACTION_STRENGTH)
        return dbn.fit(pages, attraction, satisfaction, self.perseverance, tolerance)

    def relevance(self, pages: Pages, fit: dbn.Fit) -> Floats:
        """Attractiveness times satisfaction, blended with the same corrected for trust.

        The share of attractiveness that is only the prior's is left out. It would put a result which nobody
        saw above one that many saw and a few chose. In its place goes a small credit by rank: enough to order
        the results without clicks, too little to teach a model the old ranker.
        """
        if not self.trust:
            return fit.attractiveness * fit.satisfaction
        by_rank, rank = _by_rank(pages, self.click_rates)
        plain = (pages.clicks + CREDIT * by_rank / pages.views) / (fit.examinations + self.strength)
        corrected = self.trust.attractiveness(pages.clicks, fit.examinations, rank)
        return DBN_SHARE * plain * fit.satisfaction + (1 - DBN_SHARE) * corrected * self.satisfaction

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
    click_rates = tuple(np.minimum.accumulate(rates).tolist())
    trust = Trust.learnt(clicks, expected.examinations, _by_rank(pages, click_rates)[1])
    return ClickModel(float(gamma), mean, strength, satisfaction, click_rates, trust)


def _by_rank(pages: Pages, click_rates: tuple[float, ...]) -> tuple[Floats, Ints]:
    """For each pair: the clicks that its ranks alone would bring it, and the mean rank of those clicks."""
    clicks = pages.shown * np.take(click_rates, pages.rank, mode="clip")
    total = pages.by_pair(clicks)
    return total, np.rint(pages.by_pair(clicks * pages.rank) / total).astype(np.int64)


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
