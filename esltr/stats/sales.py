"""What each group's sessions bought, beside the control's."""

from dataclasses import dataclass

import numpy as np

from esltr.stats.amounts import Mean, capped, mean
from esltr.stats.counts import Column, Counted, Rows
from esltr.stats.engagement import Measure
from esltr.stats.matching import matched
from esltr.stats.rates import Gap, Rate, rate


@dataclass(frozen=True)
class Revenue(Mean):
    over_control: Gap | None
    cap: float
    """The most that a session counts for. It is the same in all groups."""


@dataclass(frozen=True)
class Sales:
    """These are of finished sessions."""

    conversion_rate: Measure
    """The share of sessions with an order."""
    revenue: Revenue | None
    """For each session. None if no order has a value."""


@dataclass(frozen=True)
class TeamSales:
    """The orders and the capped revenue that an interleaved group credits to a team."""

    team: str | None
    """None for the results that neither team is credited with."""
    orders: int
    revenue: float


def sales(test: Counted) -> list[Sales | None]:
    """Return each arm's sales, or None where the log has no conversions or the arm no finished session."""
    judged, base = test.tally.judged, test.design.control_arm
    if not test.tally.conversions:
        return [None] * len(judged)
    cap, paid = _cap(test), any(rows["revenue"].any() for rows in judged)

    def measured(rows: Rows, weights: Column) -> tuple[Rate | None, Mean | None]:
        converting = rate(rows["orders"] > 0, rows["sessions"], rows["sessions"], weights)
        return converting, mean(rows["revenue"], cap, weights)

    found: list[Sales | None] = []
    for at, rows in enumerate(judged):
        beside = Rows.joined([judged[each] for each in test.design.beside(at)] or [rows])
        weights = matched(rows, beside)
        converting, revenue = measured(rows, weights[0] if weights[0].any() else weights[0] + 1)
        bases = (None, None) if base in (None, at) else measured(beside, weights[1])
        gaps = [
            Gap.between(own, other) if own and other else None
            for own, other in zip((converting, revenue), bases, strict=True)
        ]
        earned = Revenue(**vars(revenue), over_control=gaps[1], cap=cap) if revenue and paid else None
        found.append(Sales(Measure(**vars(converting), over_control=gaps[0]), earned) if converting else None)
    return found


def team_sales(test: Counted, arm: int) -> list[TeamSales]:
    """Return the sales of `a`, of `b` and of neither. The list is empty if the log has no conversions."""
    if not test.tally.conversions:
        return []
    rows = test.tally.judged[arm]
    kept = np.minimum(1, _cap(test) / np.where(rows["revenue"] > 0, rows["revenue"], 1))
    a, b, both = (
        (rows.total(f"orders{team}"), float(rows[f"revenue{team}"] @ kept)) for team in ("_a", "_b", "")
    )
    neither = both[0] - a[0] - b[0], max(0.0, both[1] - a[1] - b[1])
    teams = (*test.design.arms[arm].rankers, None)
    return [TeamSales(team, *each) for team, each in zip(teams, (a, b, neither), strict=True)]


def _cap(test: Counted) -> float:
    return capped(np.concatenate([[], *(rows["revenue"] for rows in test.tally.judged)]))[1]
