"""How a site is searched, for a plan: as given by the user, measured in a log, or else assumed."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from esltr.core.errors import InputError
from esltr.core.settings.report import CLICKS, REVENUE
from esltr.stats.amounts import capped
from esltr.stats.counts import CONVERSION_POWER, Counted, Rows
from esltr.stats.decision import interleaved
from esltr.stats.rates import rate
from esltr.stats.scores import Scores

FEWEST_TO_MEASURE = 100
"""A log with fewer sessions than this of the kind needed leaves a figure assumed."""
MOST_CLICKED = 0.95
"""A log with a higher click-through has lost its searches without a click, so it leaves that assumed."""
CREDITED_CONVERSIONS = 0.6
"""The share of conversions that is assumed to be credited to a team."""


@dataclass(frozen=True)
class Traffic:
    """The defaults are guesses, for want of a log."""

    searches_a_day: float | None = None
    """Those that take part in the test."""
    searches_a_session: float = 1.9
    credited: float = 0.25
    """The share of interleaved sessions with a credited click, or a credited conversion of the goal."""
    ties: float = 0.1
    """The share of those that are ties."""
    trials_a_session: float = 0.75
    """The unweighted sessions that one of those is worth: under 1 where they have weights, as by default."""
    click_through: float = 0.35
    """The share of all searches that get a click."""
    trials_a_search: float = 0.7
    """The independent trials that a search is worth, since those of a session are alike."""


@dataclass(frozen=True)
class Buying:
    converting: float = 0.02
    """The share of sessions with a conversion of the goal, or with an order if the goal is clicks."""
    ordering: float = 0.02
    """The share of sessions with an order."""
    trials_an_order: float = 0.35
    """The orders of one price that such a session is worth, since unequal amounts add noise."""


def figures(
    goal: str, given: Mapping[str, float | None], counted: Counted | None, classic: bool
) -> tuple[Traffic, Buying | None, dict[str, str]]:
    """Return the figures, and for each whether it is `given`, `measured` or `assumed`."""
    sources = {
        "measured": measure(counted, goal) if counted else {},
        "given": {name: value for name, value in given.items() if value is not None},
    }
    known, buying = sources["measured"] | sources["given"], None
    bought = {each.name: known.pop(each.name) for each in fields(Buying) if each.name in known}
    assumed = {"trials_a_session": 1.0 if classic else Traffic.trials_a_session}
    if bought or goal != CLICKS:
        buying = Buying(**{"ordering": bought.get("converting", Buying.converting)} | bought)
        if not all(1e-6 <= value <= 1 for value in vars(buying).values()):
            raise InputError("converting, ordering and the trials an order should be shares, such as 0.02")
    if buying and goal != CLICKS:
        assumed["trials_a_session"] **= CONVERSION_POWER
        assumed["trials_a_session"] *= buying.trials_an_order if goal == REVENUE else 1
        assumed |= {"credited": CREDITED_CONVERSIONS * buying.converting, "ties": 0}
    traffic = Traffic(**assumed | known)
    origins = dict.fromkeys([*vars(traffic), *(vars(buying) if buying else ())], "assumed")
    return traffic, buying, origins | {name: source for source, each in sources.items() for name in each}


def measure(counted: Counted, goal: str) -> dict[str, float]:
    """Return those figures of `Traffic` and `Buying` that this log can give."""
    rows, found = counted.tally.sessions, {}
    if rows.sessions < FEWEST_TO_MEASURE:
        return {}
    found["searches_a_session"] = rows.total("searches") / rows.sessions
    if counted.days and counted.days >= 0.9:
        found["searches_a_day"] = rows.total("searches") / counted.days
    base = counted.design.control_arm
    control = rows if base is None else rows.where(arm=base)
    shown = control if control.sessions >= FEWEST_TO_MEASURE else rows
    clicked = rate(shown["clicked"], shown["searches"], shown["sessions"])
    if clicked and 0 < clicked.value < MOST_CLICKED:
        found |= {"click_through": clicked.value, "trials_a_search": clicked.effective / clicked.of}
    judged, pairs = counted.tally.judged, counted.design.of_kind("interleaved")
    if pairs and (goal == CLICKS or counted.tally.conversions):
        mixed = Rows.joined([judged[at] for at in pairs])
        scores = interleaved(mixed, goal).whole
        if isinstance(scores, Scores) and scores.sessions >= FEWEST_TO_MEASURE:
            found["credited"] = scores.sessions / mixed.sessions
            found |= {"ties": scores.ties, "trials_a_session": scores.trials_a_session}
    return found | (_measure_buying(Rows.joined(judged), goal) if counted.tally.conversions else {})


def _measure_buying(rows: Rows, goal: str) -> dict[str, float]:
    columns = {"converting": "orders" if goal == CLICKS else "goal", "ordering": "orders"}
    counts = {name: np.count_nonzero(rows[column]) for name, column in columns.items()}
    found = {name: int(count) / rows.sessions for name, count in counts.items() if count >= FEWEST_TO_MEASURE}
    if "ordering" in found:
        amounts = capped(rows["revenue" if rows["revenue"].any() else "orders"])[0]
        found["trials_an_order"] = min(
            1.0, float(amounts.sum() ** 2 / (amounts @ amounts) / counts["ordering"])
        )
    return found
