"""What is learnt once for the whole log, by empirical Bayes, and the label that is made with it."""

from dataclasses import dataclass, replace

import numpy as np

from esltr.clicks import dbn
from esltr.clicks.arrays import Floats, Ints
from esltr.clicks.cleaning import CONVERTED, PURCHASED
from esltr.clicks.dbn import FLAT, Beta
from esltr.clicks.patterns import Pages
from esltr.clicks.trust import RANKS, Trust

MAX_STEPS, TOLERANCE = 200, 2e-4
STEADYING = 10
"""The made-up observations that keep an estimate at its usual value in a tiny log."""
MOST_EXAMINATIONS = 20
"""The most that the prior of attractiveness is worth. It binds where all results are clicked alike."""


@dataclass(frozen=True)
class ClickModel:
    """The defaults are the textbook's."""

    perseverance: float = dbn.TEXTBOOK_PERSEVERANCE
    attractiveness: float = FLAT.mean
    """The mean of its prior, which is the same at every rank."""
    strength: float = FLAT.strength
    """The examinations that this prior is worth."""
    satisfaction: float = FLAT.mean
    """The mean of its prior."""
    satisfaction_strength: float = FLAT.strength
    """The clicks that this prior is worth in a label. It is large where results do not differ in
    satisfaction. Inside EM it stays weak: a strong one would draw the mean to 0 wherever searchers skim."""
    stopping: tuple[float, ...] = (1.0,)
    """For each rank: how many times the usual satisfaction a click seems to have, only for being there."""
    click_rates: tuple[float, ...] = ()
    """For each rank."""
    trust: Trust | None = None
    conversion: Beta | None = None
    """The prior of the share of clicks that convert, if any do."""
    purchase: Beta | None = None
    """The prior of the share of conversions that are purchases, if some are."""

    def fit(self, pages: Pages, tolerance: float) -> dbn.Fit:
        attraction = Beta(self.attractiveness, self.strength)
        satisfaction = Beta(self.satisfaction, FLAT.strength)
        return dbn.fit(pages, attraction, satisfaction, self.perseverance, tolerance)

    def judged(self, pages: Pages, fit: dbn.Fit) -> tuple[Floats, Floats]:
        """Each pair's relevance, and its examinations with an allowance for ranks that are skimmed.

        Relevance is attractiveness times satisfaction. The posterior mean of attractiveness would put a
        result that nobody saw above one that many saw and a few chose. So the prior adds its examinations but
        no clicks, and only earned clicks count. That leaves the poor results tied at 0, so click-through
        orders them, as one observation beside the prior's.
        """
        if not self.trust:
            return fit.attractiveness * fit.satisfaction, fit.examinations
        strength, (usual_clicks, rank) = self.strength, _by_rank(pages, self.click_rates)
        earned = self.trust.earned(pages.clicks, fit.examinations, rank)
        examinations = fit.examinations * self.trust.attention(rank)
        merit = earned / (examinations + strength)
        click_through = (pages.clicks + strength * usual_clicks / pages.views) / (pages.views + strength)
        attractiveness = (strength * merit + click_through) / (strength + 1)
        return np.minimum(attractiveness * self._satisfaction(pages, fit, rank), 1), examinations

    def _satisfaction(self, pages: Pages, fit: dbn.Fit, rank: Ints) -> Floats:
        """A satisfied searcher converts with some chance, so conversions scale what the clicks suggest."""
        usual = Beta(self.satisfaction, self.satisfaction_strength)
        trials = (fit.stops + fit.returns) * np.take(self.stopping, rank, mode="clip")
        satisfaction = from_clicks = usual.updated(fit.stops, trials)
        for prior, counts in zip((self.conversion, self.purchase), _funnel(pages, from_clicks), strict=True):
            if prior:
                satisfaction = satisfaction * prior.updated(*counts) / prior.mean
        return satisfaction

    def confidence(self, examinations: Floats) -> Floats:
        """The share of the posterior's attractiveness that comes from the log and not from the prior."""
        return examinations / (examinations + self.strength)


def learn(pages: Pages) -> ClickModel:
    """EM, in which each M step also moves the priors."""
    inference, clicks = dbn.Inference(pages), pages.clicks
    gamma, attraction, satisfaction = dbn.TEXTBOOK_PERSEVERANCE, FLAT, FLAT
    a, s = attraction.updated(clicks, pages.views), np.full(pages.pairs, satisfaction.mean)
    for _ in range(MAX_STEPS):
        expected, before = inference.expect(a, s, gamma), (gamma, attraction.mean, satisfaction.mean)
        gamma = Beta(dbn.TEXTBOOK_PERSEVERANCE, STEADYING).updated(expected.continuations, expected.decisions)
        attraction = _refitted(attraction, clicks, expected.examinations)
        attraction = replace(attraction, strength=min(attraction.strength, MOST_EXAMINATIONS))
        outcomes = expected.stops, expected.stops + expected.returns
        satisfaction = replace(_refitted(satisfaction, *outcomes), strength=FLAT.strength)
        a, s = attraction.updated(clicks, expected.examinations), satisfaction.updated(*outcomes)
        if np.allclose(before, (gamma, attraction.mean, satisfaction.mean), rtol=0, atol=TOLERANCE):
            break
    rates = FLAT.updated(*pages.by_rank(int(pages.length.max(initial=1))))
    click_rates = tuple(np.minimum.accumulate(rates).tolist())
    rank = _by_rank(pages, click_rates)[1]
    stopping = _stopping(*outcomes, rank)
    outcomes = outcomes[0], outcomes[1] * stopping.take(rank, mode="clip")
    believed = _settled(satisfaction, *outcomes)
    return ClickModel(
        float(gamma),
        attraction.mean,
        attraction.strength,
        satisfaction.mean,
        believed.strength,
        tuple(stopping.tolist()),
        click_rates,
        Trust.learnt(clicks, expected.examinations, rank, attraction.strength),
        *(_conversion_prior(*counts) for counts in _funnel(pages, believed.updated(*outcomes))),
    )


def _by_rank(pages: Pages, click_rates: tuple[float, ...]) -> tuple[Floats, Ints]:
    """For each pair: the clicks that its ranks alone would bring it, and the mean rank of those clicks."""
    clicks = pages.shown * np.take(click_rates, pages.rank, mode="clip")
    total = pages.by_pair(clicks)
    return total, np.rint(pages.by_pair(clicks * pages.rank) / total).astype(np.int64)


def _stopping(stops: Floats, trials: Floats, rank: Ints) -> Floats:
    """The trend of satisfaction down the page, as a line in the logarithm of the rank, over its mean.

    Where searchers look over the whole page, a click low on it is more often the last, whatever it led to.
    """
    weight, depth = 1 / (trials + FLAT.strength), np.log1p(rank.clip(max=RANKS - 1))
    mean = FLAT.updated(float(weight @ stops), float(weight @ trials))
    centre = (weight * trials) @ depth / max(weight @ trials, 1e-9)
    rise = weight @ ((stops - mean * trials) * (depth - centre))
    slope = max(rise, 0) / (weight @ (trials * (depth - centre) ** 2) + STEADYING)
    trend: Floats = np.maximum(1 + slope / mean * (np.log1p(np.arange(RANKS)) - centre), 1 / 2)
    return trend


def _funnel(pages: Pages, satisfaction: Floats) -> list[tuple[Floats, Floats]]:
    """For each pair: its conversions and its satisfied clicks, then its purchases and its conversions."""
    converted, purchased = pages.clicks_from(CONVERTED), pages.clicks_from(PURCHASED)
    return [(converted, np.maximum(satisfaction * pages.clicks, converted)), (purchased, converted)]


def _conversion_prior(successes: Floats, trials: Floats) -> Beta | None:
    """It is worth one success in a tiny log. Only a spread beyond its standard error is believed."""
    if not 0 < successes.sum() < trials.sum():
        return None
    rate = float(successes.sum() / trials.sum())
    return _settled(Beta(rate, 1 / rate), successes, trials, errors=1)


def _settled(usual: Beta, successes: Floats, trials: Floats, errors: float = 0) -> Beta:
    """The prior, refitted until its weights agree with it."""
    prior = usual
    for _ in range(5):
        prior = _refitted(prior, successes, trials, usual.strength, errors)
    return prior


def _refitted(
    prior: Beta, successes: Floats, trials: Floats, usual_strength: float = FLAT.strength, errors: float = 0
) -> Beta:
    """The prior that the pairs' counts suggest, by moments. Each pair is weighted by its precision.

    The variance of n trials is n m (1 - m) (1 + (n - 1) / (strength + 1)), where m is the mean. What it
    has beyond a binomial's is lowered by so many standard `errors`.
    """
    weight = prior.strength / (trials + prior.strength)
    mean = float(FLAT.updated(weight @ successes, weight @ trials))
    excesses = weight**2 * ((successes - trials * mean) ** 2 / (mean * (1 - mean)) - trials)
    excess = excesses.sum() - errors * np.linalg.norm(excesses)
    chances = weight**2 @ (trials * np.maximum(trials - 1, 0))
    strength = (chances + STEADYING * (usual_strength + 1)) / (max(excess, 0) + STEADYING) - 1
    return Beta(mean, max(float(strength), 1))
