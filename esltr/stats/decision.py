"""One pair of rankers: one is preferred, they are alike, or it is too early to say."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from esltr.core.settings.report import CLICKS, ReportSettings
from esltr.stats import evidence
from esltr.stats.counts import HEAVIEST_SESSION, Counted, Rows
from esltr.stats.evidence import Credits, Evidence
from esltr.stats.sequence import growth_until

FEWEST_TO_PROJECT = 10

type Basis = Literal["preference", "click-through", "per session"]
"""Interleaving; two groups' clicks; or two groups' shares of the goal, with the groups made equal in size."""


@dataclass(frozen=True)
class Decision:
    a: str
    b: str
    group: str
    """For an A/B test, that of `b`."""
    basis: Basis
    sessions: int
    """The finished ones with a credit or a conversion. For click-through, all those of both groups."""
    delta: float | None
    """Positive favours `a`."""
    low: float
    high: float
    """With `low`, the confidence sequence as it stands now."""
    margin: float
    goal: str = CLICKS
    weighted: bool = False
    """Whether the places had the gateway's weights. If not, `delta` for clicks is that per session."""
    carried_by: str | None = None
    """If open: the query without which a lead that is otherwise sure would not be."""
    more_sessions: int | None = None
    """If open: how many more would settle it, should `delta` stay as it is."""
    more_days: float | None = None

    @property
    def winner(self) -> str | None:
        return self.a if self.low > 0 else self.b if self.high < 0 else None

    @property
    def loser(self) -> str | None:
        return {self.a: self.b, self.b: self.a}.get(self.winner or "")

    @property
    def within_margin(self) -> bool:
        return -self.margin < self.low and self.high < self.margin

    @property
    def open(self) -> bool:
        return not (self.winner or self.within_margin)

    @property
    def growth(self) -> float | None:
        """If open: how many times the sessions so far would settle it."""
        return self.more_sessions and 1 + self.more_sessions / self.sessions


def decide(test: Counted, settings: ReportSettings, query_text: Callable[[int], str] = str) -> list[Decision]:
    """Compare the rankers on the goal: by interleaving where they meet, and else group by group."""
    decisions, pairs = [], list(comparisons(test, settings.goal))
    for at, (a, b), basis, found in pairs:
        alpha = settings.alpha / len(pairs)
        decision = decision_on(a, b, basis, found, alpha, margin_of(basis, settings), test.days)
        query, weights = found.carried_by(alpha), test.tally.judged[at]["weight"]
        decisions.append(
            replace(
                decision,
                group=test.design.arms[at].name,
                goal=settings.goal,
                weighted=bool((weights % HEAVIEST_SESSION).any()),
                carried_by=query_text(query) if query is not None and decision.open else None,
            )
        )
    return decisions


def margin_of(basis: Basis, settings: ReportSettings) -> float:
    """Interleaving magnifies a difference, so groups that run alone get only half of its margin."""
    margins = {"preference": settings.margin, "per session": settings.margin / 2}
    return margins.get(basis, settings.click_margin)


def comparisons(test: Counted, goal: str) -> Iterator[tuple[int, tuple[str, ...], Basis, Evidence]]:
    """Yield the arm, the two rankers, the basis and the evidence of each comparison."""
    arms, judged, base = test.design.arms, test.tally.judged, test.design.control_arm
    if goal != CLICKS and not any("goal" in rows and rows["goal"].any() for rows in judged):
        return
    for at in (pairs := test.design.of_kind("interleaved")):
        yield at, arms[at].rankers, "preference", interleaved(judged[at], goal)
    if base is None or (pairs and test.design.control is None):
        return
    met = {name for at in pairs if test.design.control in arms[at].rankers for name in arms[at].rankers}
    for at in test.design.of_kind("single"):
        if arms[at].rankers[0] in {*met, *arms[base].rankers}:
            continue
        rankers = *arms[base].rankers, *arms[at].rankers
        if goal == CLICKS:
            yield at, rankers, "click-through", evidence.by_click_through(judged[base], judged[at])
        else:
            yield at, rankers, "per session", Credits.of_groups(judged[base], judged[at], "goal").evidence()


def interleaved(rows: Rows, goal: str) -> Evidence:
    """Return an interleaved group's evidence on the goal."""
    if goal == CLICKS:
        return evidence.by_clicks(rows)
    return Credits.of_teams(rows, rows["goal_a"], rows["goal_b"]).evidence()


def decision_on(
    a: str, b: str, basis: Basis, found: Evidence, alpha: float, margin: float, days: float | None = None
) -> Decision:
    """Decide from the evidence that came in so many `days`, and say how much longer an open one will take."""

    def settled(growth: float) -> bool:
        won = any(found.beyond(0, side, alpha, growth) for side in (1, -1))
        return won or all(found.beyond(-side * margin, side, alpha, growth) for side in (1, -1))

    sessions = round(found.whole.sessions)
    decision = Decision(a, b, "", basis, sessions, found.whole.delta, *found.interval(alpha), margin)
    if not decision.open or sessions < FEWEST_TO_PROJECT or not (growth := growth_until(settled)):
        return decision
    more = max(1, math.ceil((growth - 1) * sessions))
    return replace(decision, more_sessions=more, more_days=days and more / sessions * days)
