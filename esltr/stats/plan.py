"""The traffic that a test needs before the report's own rule names a winner."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from esltr.core.errors import InputError
from esltr.core.settings.experiment import ExperimentSettings
from esltr.core.settings.report import CLICKS, REVENUE, ReportSettings
from esltr.stats import sequence
from esltr.stats.counts import Counted
from esltr.stats.decision import margin_of
from esltr.stats.evidence import FEWEST_FOR_NORMAL
from esltr.stats.scores import Scores
from esltr.stats.traffic import Buying, Traffic, figures

MOST_RANKERS = 20


@dataclass(frozen=True)
class Need:
    """The traffic that one design needs."""

    comparisons: int
    groups: int
    sessions_a_group: int
    """In each group that is compared; in the smallest, if they differ."""
    sessions: int
    searches: int
    days: int | None
    one_look_searches: int
    """What an ordinary test needs, which may be looked at only once."""


@dataclass(frozen=True)
class Plan:
    goal: str
    effect: float
    lift: float
    power: float
    alpha: float
    interleaving: Need
    """With all sessions in interleaved groups, one for each pair of rankers."""
    ab: Need
    """With one group for each ranker."""
    configured: Need | None
    """With the project's own groups and weights, if it interleaves."""
    no_large_loss: Need | None
    """With conversions: to rule out `report.max_loss` by interleaving, if the rankers earn the same."""
    traffic: Traffic
    buying: Buying | None
    """None if the goal is clicks and nothing is known of conversions."""
    sources: dict[str, str]
    """For each figure of `traffic` and `buying`: `given`, `measured` or `assumed`."""
    notes: list[str]


@dataclass(frozen=True)
class Target:
    """What the test is to find."""

    effect: float | None = None
    """The preference to find. The default is the report's margin."""
    lift: float = 0.05
    """For an A/B test, the rise to find in click-through or in the goal, as a share of it."""
    power: float = 0.8
    rankers: int | None = None
    """With the control. The default is the config's, or else 2."""


def plan(
    target: Target,
    settings: ReportSettings,
    given: Mapping[str, float | None],
    counted: Counted | None = None,
    config: ExperimentSettings | None = None,
) -> Plan:
    """`given` has figures of `Traffic` and `Buying`, which take the place of those that the log gives."""
    traffic, buying, sources = figures(
        settings.goal, given, counted, bool(config and config.draft == "classic")
    )
    groups = config.all_groups if config and target.rankers is None else ()
    configured = {name for each in groups for name in each.rankers}
    rankers = max(2, len(configured)) if target.rankers is None else target.rankers
    effect = settings.margin if target.effect is None else target.effect
    _check(effect, target, rankers, traffic)
    pairs, weights = math.comb(rankers, 2), [each.weight for each in groups if each.kind == "interleaved"]
    own = (len(weights), len(groups), min(weights) / sum(each.weight for each in groups)) if weights else None
    alpha_a_rival = settings.alpha / (rankers - 1)

    def interleaved(comparisons: int, groups: int, share: float) -> Need:
        trials = preference_trials(effect, traffic.ties, target.power, settings.alpha / comparisons)
        sizes = [each / traffic.credited / traffic.trials_a_session for each in trials]
        return _need(comparisons, groups, share, sizes, traffic)

    def to_find(change: float, trials_a_session: float) -> list[float]:
        """Return the sessions that it takes to find a relative change in something rare."""
        trials = preference_trials(abs(change) / (2 + change) / 2, 0, target.power, alpha_a_rival)
        return [each / trials_a_session for each in trials]

    if buying and settings.goal != CLICKS:
        worth = buying.trials_an_order if settings.goal == REVENUE else 1
        sizes = to_find(target.lift, (2 + target.lift) * buying.converting * worth)
    else:
        sizes = list(click_sessions(target.lift, traffic, target.power, alpha_a_rival))
    no_large_loss = None
    if buying and settings.max_loss < 1:
        waits = to_find(-settings.max_loss, buying.ordering * buying.trials_an_order)
        no_large_loss = _need(*(own or (pairs, pairs, 1 / pairs)), waits, traffic)
    notes = {
        "The effect is inside report.margin, so the report may call the rankers alike first.": (
            effect < settings.margin
        ),
        "The lift is inside report.click_margin, so the report may call the groups alike first.": (
            settings.goal == CLICKS and target.lift * traffic.click_through < settings.click_margin
        ),
        "The lift is inside half of report.margin, so the report may call the groups alike first.": (
            settings.goal != CLICKS
            and target.lift / (2 + target.lift) / 2 < margin_of("per session", settings)
        ),
        "What was measured comes from simulated searchers.": bool(counted and counted.tally.simulated),
    }
    return Plan(
        goal=settings.goal,
        effect=effect,
        lift=target.lift,
        power=target.power,
        alpha=settings.alpha,
        interleaving=interleaved(pairs, pairs, 1 / pairs),
        ab=_need(rankers - 1, rankers, 1 / rankers, sizes, traffic),
        configured=interleaved(*own) if own else None,
        no_large_loss=no_large_loss,
        traffic=traffic,
        buying=buying,
        sources=sources,
        notes=[note for note, due in notes.items() if due],
    )


def preference_trials(effect: float, ties: float, power: float, alpha: float) -> tuple[float, float]:
    """Return the equally weighted sessions with a credited click that the verdict and an ordinary test need.

    The measured preference exceeds a certain value with a chance of `power`. That value must name a winner.
    """
    spread = math.sqrt((1 - ties) / 4 - effect**2)

    def enough(size: float) -> bool:
        seen = effect - ndtri(power) * spread / math.sqrt(size)
        shares = np.array([(1 - ties) / 2 + seen, (1 - ties) / 2 - seen, ties])
        return bool(seen > 0) and Scores.unweighted(shares * size).refute(0, alpha)

    return _sizes(enough, spread / effect, power, alpha)


def click_sessions(lift: float, traffic: Traffic, power: float, alpha: float) -> tuple[float, float]:
    """Return the sessions in each of two groups that the verdict and an ordinary test need."""
    base, trials = traffic.click_through, traffic.trials_a_search * traffic.searches_a_session
    gap = base * lift
    spread = math.sqrt((base * (1 - base) + (base + gap) * (1 - base - gap)) / trials)

    def enough(size: float) -> bool:
        error = spread / math.sqrt(size)
        ready = size * trials * min(base, 1 - base - gap) >= 1.25 * FEWEST_FOR_NORMAL
        return ready and bool(gap - ndtri(power) * error > sequence.half_width(error, 2 * size, alpha))

    return _sizes(enough, spread / gap, power, alpha)


def _sizes(enough: Callable[[float], bool], noise: float, power: float, alpha: float) -> tuple[float, float]:
    return sequence.fewest(enough), float((ndtri(1 - alpha / 2) + ndtri(power)) * noise) ** 2


def _need(comparisons: int, groups: int, share: float, sizes: list[float], traffic: Traffic) -> Need:
    """`sizes` are the sessions needed by a group with this `share`, for the verdict and for one look."""
    searches, once = (math.ceil(size / share * traffic.searches_a_session) for size in sizes)
    days = math.ceil(searches / traffic.searches_a_day) if traffic.searches_a_day else None
    return Need(comparisons, groups, math.ceil(sizes[0]), math.ceil(sizes[0] / share), searches, days, once)


def _check(effect: float, target: Target, rankers: int, traffic: Traffic) -> None:
    daily, widest = traffic.searches_a_day, (1 - traffic.ties) / 2
    rules = {
        "ties should be a share from 0 up to 1, such as 0.1": 0 <= traffic.ties < 1,
        f"the effect should be from 0.001 up to {widest:.3g}. At 0.02, the score is 52 to 48": (
            0.001 <= effect < widest
        ),
        "the power should be from 0.5 to 0.999, such as 0.8": 0.5 <= target.power <= 0.999,
        f"there should be from 2 to {MOST_RANKERS} rankers, with the control": 2 <= rankers <= MOST_RANKERS,
        "the click-through should be a share below 1, such as 0.35": 1e-4 <= traffic.click_through < 1,
        "the lift should be a share from 0.001 up, such as 0.05, that leaves the click-through below 1": (
            0.001 <= target.lift < 1 / max(traffic.click_through, 1e-4) - 1
        ),
        "credited should be a share of sessions, such as 0.25": 1e-6 <= traffic.credited <= 1,
        "a session should have from 1 to 1,000 searches": 1 <= traffic.searches_a_session <= 1000,
        "a session should be worth between 0 and 1 trials": 0 < traffic.trials_a_session <= 1,
        "a search should be worth between 0 and 1 trials": 0 < traffic.trials_a_search <= 1,
        "the searches a day should be 1 or more": daily is None or 1 <= daily < math.inf,
    }
    for rule, kept in rules.items():
        if not kept:
            raise InputError(rule)
