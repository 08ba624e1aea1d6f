"""The traffic that a test needs before the report's own rule names a winner."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import ndtri

from esltr.core.errors import InputError
from esltr.core.settings.experiment import ExperimentSettings
from esltr.core.settings.report import ReportSettings
from esltr.stats import sequence
from esltr.stats.counts import Counted
from esltr.stats.decision import FEWEST_FOR_NORMAL
from esltr.stats.engagement import click_through
from esltr.stats.scores import Scores

FEWEST_TO_MEASURE = 100
"""A log with fewer sessions than this of the kind needed leaves a figure assumed."""
MOST_RANKERS = 20


@dataclass(frozen=True)
class Traffic:
    """How a site is searched. The defaults are guesses, for want of a log."""

    searches_a_day: float | None = None
    """Those that take part in the test."""
    searches_a_session: float = 1.9
    credited: float = 0.25
    """The share of interleaved sessions with a credited click."""
    ties: float = 0.1
    """The share of those that are ties."""
    trials_a_session: float = 0.75
    """The unweighted sessions that one of those is worth: under 1 where they have weights, as by default."""
    click_through: float = 0.35
    trials_a_search: float = 0.7
    """The independent trials that a search is worth: some find nothing, and a session's are alike."""


@dataclass(frozen=True)
class Need:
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
    traffic: Traffic
    sources: dict[str, str]
    """For each figure of `traffic`: `given`, `measured` or `assumed`."""
    notes: list[str]


@dataclass(frozen=True)
class Goal:
    effect: float | None = None
    """The preference to find. The default is the report's margin."""
    lift: float = 0.05
    """The rise in click-through to find, as a share of it."""
    power: float = 0.8
    rankers: int | None = None
    """With the control. The default is the config's, or else 2."""


def measure(counted: Counted) -> dict[str, float]:
    """Return those figures of `Traffic` that this log can give."""
    rows, found = counted.tally.sessions, {}
    if rows.sessions < FEWEST_TO_MEASURE:
        return {}
    found["searches_a_session"] = rows.total("searches") / rows.sessions
    if counted.days and counted.days >= 0.9:
        found["searches_a_day"] = rows.total("searches") / counted.days
    base = counted.design.control_arm
    control = rows if base is None else rows.where(arm=base)
    shown = control if control.sessions >= FEWEST_TO_MEASURE else rows
    if (clicked := click_through(shown)) and 0 < clicked.value < 1:
        found["click_through"] = clicked.value
        found["trials_a_search"] = clicked.effective / shown.total("searches")
    pairs = [at for at, arm in enumerate(counted.design.arms) if arm.kind == "interleaved"]
    scores = Scores.of(counted.tally.credited.where(arm=pairs))
    if scores.sessions >= FEWEST_TO_MEASURE:
        found["credited"] = scores.sessions / rows.where(arm=pairs).sessions
        found |= {"ties": scores.ties, "trials_a_session": scores.trials_a_session}
    return found


def plan(
    goal: Goal,
    settings: ReportSettings,
    given: Mapping[str, float | None],
    counted: Counted | None = None,
    config: ExperimentSettings | None = None,
) -> Plan:
    """`given` has figures of `Traffic`, which take the place of those that the log gives."""
    known = {
        "measured": measure(counted) if counted else {},
        "given": {name: value for name, value in given.items() if value is not None},
    }
    assumed = {"trials_a_session": 1.0} if config and config.draft == "classic" else {}
    traffic = Traffic(**assumed | known["measured"] | known["given"])
    sources = {each.name: "assumed" for each in fields(Traffic)}
    sources |= {name: source for source, figures in known.items() for name in figures}
    groups = config.all_groups if config and goal.rankers is None else ()
    configured = {name for each in groups for name in each.rankers}
    rankers = max(2, len(configured)) if goal.rankers is None else goal.rankers
    effect = settings.margin if goal.effect is None else goal.effect
    _check(effect, goal, rankers, traffic)

    def interleaved(comparisons: int, groups: int, share: float) -> Need:
        trials = preference_trials(effect, traffic.ties, goal.power, settings.alpha / comparisons)
        sizes = [each / traffic.credited / traffic.trials_a_session for each in trials]
        return _need(comparisons, groups, share, sizes, traffic)

    pairs, weights = math.comb(rankers, 2), [each.weight for each in groups if each.kind == "interleaved"]
    whole = sum(each.weight for each in groups)
    sizes = click_sessions(goal.lift, traffic, goal.power, settings.alpha / (rankers - 1))
    notes = {
        "The effect is inside report.margin, so the report may call the rankers alike first.": (
            effect < settings.margin
        ),
        "The lift is inside report.click_margin, so the report may call the groups alike first.": (
            goal.lift * traffic.click_through < settings.click_margin
        ),
        "What was measured comes from simulated searchers.": bool(counted and counted.tally.simulated),
    }
    return Plan(
        effect,
        goal.lift,
        goal.power,
        settings.alpha,
        interleaved(pairs, pairs, 1 / pairs),
        _need(rankers - 1, rankers, 1 / rankers, list(sizes), traffic),
        interleaved(len(weights), len(groups), min(weights) / whole) if weights else None,
        traffic,
        sources,
        [note for note, due in notes.items() if due],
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


def _check(effect: float, goal: Goal, rankers: int, traffic: Traffic) -> None:
    daily, widest = traffic.searches_a_day, (1 - traffic.ties) / 2
    rules = {
        "ties should be a share from 0 up to 1, such as 0.1": 0 <= traffic.ties < 1,
        f"the effect should be from 0.001 up to {widest:.3g}. At 0.02, the score is 52 to 48": (
            0.001 <= effect < widest
        ),
        "the power should be from 0.5 to 0.999, such as 0.8": 0.5 <= goal.power <= 0.999,
        f"there should be from 2 to {MOST_RANKERS} rankers, with the control": 2 <= rankers <= MOST_RANKERS,
        "the click-through should be a share below 1, such as 0.35": 1e-4 <= traffic.click_through < 1,
        "the lift should be a share from 0.001 up, such as 0.05, that leaves the click-through below 1": (
            0.001 <= goal.lift < 1 / max(traffic.click_through, 1e-4) - 1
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
