"""One pair of rankers: one is preferred, they are alike, or it is too early to say."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from esltr.core.settings.report import ReportSettings
from esltr.stats import sequence
from esltr.stats.counts import Counted, Rows
from esltr.stats.engagement import click_through
from esltr.stats.scores import Scores

FEWEST_TO_PROJECT = 10
FEWEST_FOR_NORMAL = 30
"""A normal sequence waits for so many searches with a click and so many without, in each group."""


@dataclass(frozen=True)
class Decision:
    a: str
    b: str
    group: str
    """For an A/B test, that of `b`."""
    basis: Literal["preference", "click-through"]
    sessions: int
    """Finished ones: with a credited click, or for an A/B test in both groups."""
    delta: float | None
    """Positive favours `a`."""
    low: float
    high: float
    """With `low`, the confidence sequence as it stands now."""
    margin: float
    weighted: bool = False
    """Whether the clicks had the gateway's weights. If not, `delta` is the preference per session."""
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


def decide(test: Counted, settings: ReportSettings) -> list[Decision]:
    """Compare the rankers by interleaving where the test has it, and otherwise by click-through."""
    arms, base, decisions = test.design.arms, test.design.control_arm, []
    pairs = [at for at, arm in enumerate(arms) if arm.kind == "interleaved" and arm.is_pair]
    for at in pairs:
        scores, (a, b) = Scores.of(test.tally.credited.where(arm=at, finished=True)), arms[at].rankers
        alpha = settings.alpha / len(pairs)
        decisions.append(by_preference(a, b, arms[at].name, scores, alpha, settings.margin, test.days))
    if pairs or base is None:
        return decisions
    rivals = [at for at, arm in enumerate(arms) if arm.kind == "single" and arm.rankers != arms[base].rankers]
    for at in rivals:
        control, rival = (test.tally.sessions.where(arm=each, finished=True) for each in (base, at))
        a, b, alpha = arms[base].rankers[0], arms[at].rankers[0], settings.alpha / len(rivals)
        found = by_click_through(a, b, arms[at].name, control, rival, alpha, settings.click_margin, test.days)
        decisions.append(found)
    return decisions


def by_preference(
    a: str, b: str, group: str, scores: Scores, alpha: float, margin: float, days: float | None = None
) -> Decision:
    """Decide from the interleaved sessions that finished in so many `days`."""
    delta, (low, high) = scores.delta, scores.interval(alpha)

    def settled(size: float) -> bool:
        refuted = partial(scores.scaled_to(size).refute, alpha=alpha)
        return refuted(0) or (abs(delta or 0) < margin and refuted(-margin) and refuted(margin))

    found = Decision(a, b, group, "preference", scores.sessions, delta, low, high, margin, scores.weighted)
    return _with_time_left(found, settled, days)


def by_click_through(
    a: str, b: str, group: str, saw_a: Rows, saw_b: Rows, alpha: float, margin: float, days: float | None
) -> Decision:
    """Decide from two groups' rates. This rests on the central limit theorem, where the other is exact."""
    one, other, sessions = click_through(saw_a), click_through(saw_b), saw_a.sessions + saw_b.sessions
    delta = one.value - other.value if one and other else None
    if not (one and other and delta is not None) or any(
        each.effective * min(each.value, 1 - each.value) < FEWEST_FOR_NORMAL for each in (one, other)
    ):
        return Decision(a, b, group, "click-through", sessions, delta, -1, 1, margin)
    error = math.hypot(one.error, other.error)

    def half_width(size: float) -> float:
        return sequence.half_width(error * math.sqrt(sessions / size), size, alpha)

    low, high = delta - half_width(sessions), delta + half_width(sessions)
    found = Decision(a, b, group, "click-through", sessions, delta, low, high, margin)
    return _with_time_left(found, lambda size: half_width(size) < max(abs(delta), margin - abs(delta)), days)


def _with_time_left(found: Decision, settled: Callable[[float], bool], days: float | None) -> Decision:
    if not found.open or found.sessions < FEWEST_TO_PROJECT:
        return found
    more = max(1, math.ceil(sequence.fewest(settled, found.sessions)) - found.sessions)
    return replace(found, more_sessions=more, more_days=days and more / found.sessions * days)
