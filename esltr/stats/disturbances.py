"""Find the hours in which a group's clicks were not tracked, or were unlike those of all other hours.

Each search for them is a scan: hour by hour, it adds up the log-likelihood ratio of "the odds are several
times the usual" against "all is as usual", and takes the run of hours with the largest sum (Page's CUSUM).
Only large changes count, so that the ordinary swings of a busy site between night and day stay in.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from esltr.stats.counts import NO_TIME, Cause, Column, Design, Disturbance, Rows

ALPHA = 0.0003
"""About the chance that one scan finds something in a steady log."""
UNTRACKED_ODDS = 1 / 50
"""This finds hours with under about a quarter of the usual clicks."""
BURST_ODDS = 16
"""This finds hours in which one team, or one query, had some four times its usual share of all sessions."""
ONE_SIDED_ODDS = (8, 1 / 8, 2, 1 / 2)
"""These find hours in which an even score has moved past about 59 to 41. The sharp ones go first, since a
mild one would join two bursts and all that lies between them."""
MOST_VOTES = 30
"""On what is usual, an hour counts for at most so many sessions, so that a burst cannot set it."""

type Run = tuple[int, int]
"""The first and the last hour."""


def disturbances(design: Design, sessions: Sequence[Rows]) -> list[Disturbance]:
    """`sessions` has, for each arm, a row for each session.

    Groups that run alone are compared with each other, so what is left out of one is left out of all.
    """
    hours = np.unique(np.concatenate([[NO_TIME], *(np.unique(rows["hour"]) for rows in sessions)]))[1:]
    if len(hours) < 2:
        return []
    places = [np.searchsorted(hours, rows["hour"], "right") for rows in sessions]
    singles, base, found = design.of_kind("single"), design.control_arm, list[Disturbance]()

    def hourly(arm: int, counted: Column) -> Column:
        counts = np.bincount(places[arm], counted, len(hours) + 1)[1:]
        return np.where(is_disturbed(hours, arm, found), 0, counts)

    def with_results(arm: int) -> Column:
        return hourly(arm, sessions[arm]["searches"] > sessions[arm]["empty"])

    def add(cause: Cause, arms: list[int], runs: Iterable[Run]) -> None:
        found.extend([Disturbance(cause, arms, *run) for run in runs])

    for arm, rows in enumerate(sessions):
        arms = [arm, *(each for each in singles if each != arm)] if arm in singles else [arm]
        add(
            "untracked",
            arms,
            _scan(hours, hourly(arm, rows["clicked"] > 0), with_results(arm), UNTRACKED_ODDS),
        )
    repeats = _top_query_and_rest(places, sessions, len(hours))
    add("crowded", list(range(len(sessions))), _unusual(hours, *repeats, BURST_ODDS))
    for arm in design.of_kind("interleaved"):
        outcome = sessions[arm]["outcome"]
        for side in (1, -1):
            won, others = hourly(arm, outcome == side), hourly(arm, outcome != side)
            add("unusual", [arm], _unusual(hours, won, others, BURST_ODDS))
        for lead, odds in product(_leads(sessions[arm]), ONE_SIDED_ODDS):
            add("unusual", [arm], _unusual(hours, hourly(arm, lead > 0), hourly(arm, lead < 0), odds))
    for arm, measure, odds in product(singles, ("clicked", "orders"), ONE_SIDED_ODDS):
        if base is not None and base != arm and measure in sessions[arm]:
            one, other = (hourly(each, sessions[each][measure] > 0) for each in (arm, base))
            add("unusual", singles, _unusual(hours, one, other, odds, with_results(arm), with_results(base)))
    return _joined(found)


def _joined(found: Sequence[Disturbance]) -> list[Disturbance]:
    """Return the disturbances in order of time, with those of one kind that touch made one."""
    joined: list[Disturbance] = []
    for each in sorted(found, key=lambda each: (each.cause, each.arms, each.first_hour)):
        last = joined[-1] if joined else None
        if (
            last
            and (last.cause, last.arms) == (each.cause, each.arms)
            and each.first_hour <= last.last_hour + 1
        ):
            joined[-1] = replace(last, last_hour=max(last.last_hour, each.last_hour))
        else:
            joined.append(each)
    return sorted(joined, key=lambda each: each.first_hour)


def is_disturbed(hours: Column, arm: int, found: Sequence[Disturbance]) -> Column:
    left_out = np.zeros(len(hours), bool)
    for each in found:
        if arm in each.arms:
            left_out |= (each.first_hour <= hours) & (hours <= each.last_hour)
    return left_out


def _top_query_and_rest(
    places: Sequence[Column], sessions: Sequence[Rows], hours: int
) -> tuple[Column, Column]:
    """Return for each hour the sessions that repeat its commonest query, and those with other queries."""
    cells = np.concatenate(
        [place << 32 | rows["query"] for place, rows in zip(places, sessions, strict=True)]
    )
    cells.sort()
    # Hour by hour, since to count all at once would take several times the memory of the sessions.
    by_hour = np.split(cells, np.searchsorted(cells, np.arange(1, hours + 1) << 32))[1:]
    top = np.array([np.unique_counts(each).counts.max() for each in by_hour], float)
    return top - 1, np.array([len(each) for each in by_hour]) - top


def _leads(rows: Rows) -> Iterator[Column]:
    yield rows["outcome"]
    if "orders" in rows:
        yield rows["orders_a"] - rows["orders_b"]


def _unusual(hours: Column, one: Column, other: Column, odds: float, *sizes: Column) -> list[Run]:
    """Scan the split of sessions between two outcomes, or between two groups of these `sizes`."""
    usual = None
    if sizes:
        both = (sizes[0] > 0) & (sizes[1] > 0)
        one, other, usual = one * both, other * both, (np.maximum(sizes[0], 1), np.maximum(sizes[1], 1))
    runs = list(_scan(hours, one, one + other, odds, usual))
    active = hours[one + other > 0]
    lasted = sum(((first <= active) & (active <= last)).sum() for first, last in runs)
    return runs if 2 * lasted < len(active) else []  # what lasts for half of the test is not unusual


def _scan(
    hours: Column,
    successes: Column,
    trials: Column,
    odds: float,
    sizes: tuple[Column, Column] | None = None,
) -> Iterator[Run]:
    """Yield the runs in which the odds of success are `odds` times the usual.

    A run takes in the hour on each side, since faults do not begin on the hour.
    """
    threshold, active = math.log(len(hours) / ALPHA), trials > 0
    counts, sizes = (successes, trials - successes), sizes or (np.maximum(trials, 1),) * 2
    votes = np.minimum(np.minimum(*sizes), MOST_VOTES)

    def ratios(usual_hours: Column) -> Column:
        one, other = (
            size * (votes * usual_hours @ (count / size)) for count, size in zip(counts, sizes, strict=True)
        )
        usual = one / (one + other)
        return np.asarray(active * (successes * math.log(odds) - trials * np.log1p(usual * (odds - 1))))

    while active.any():
        start, end = _best_run(ratios(active))
        outside = active.copy()
        outside[start:end] = False
        if start == end or not outside.any():
            return
        # What is usual is known only as well as the other hours tell it.
        known = trials[outside].sum() / trials[active].sum()
        if known * ratios(outside)[start:end].sum() < threshold:
            return
        inside = hours[active & ~outside]
        first, last = max(hours[0], inside[0] - 1), min(hours[-1], inside[-1] + 1)
        yield int(first), int(last)
        active &= (hours < first) | (hours > last)


def _best_run(values: Column) -> tuple[int, int]:
    """Return the start and the end of the slice that has the largest sum."""
    sums = np.concatenate([[0], np.cumsum(values)])
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    return int(sums[: end + 1].argmin()), end
