"""What searchers did in the groups that saw one ranker, each beside the control."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from esltr.stats.counts import POSITIONS, Column, Rows
from esltr.stats.days import by_day
from esltr.stats.matching import matched
from esltr.stats.rates import Gap, Rate, rate


@dataclass(frozen=True)
class Measure(Rate):
    over_control: Gap | None


@dataclass(frozen=True)
class DailyRate(Rate):
    day: date


@dataclass(frozen=True)
class Engagement:
    """A measure is None where the log has nothing to take it from."""

    zero_results: Measure | None
    """Of all searches."""
    click_through: Measure | None
    """Of searches with results."""
    first_click: Mapping[str, Measure | None]
    """By the rank of the earliest click, of searches with a click."""
    past_page_one: Measure | None
    """Of searches with results."""
    daily: list[DailyRate]
    """The click-through of each day."""


def engagement(rows: Rows, beside: Rows, is_rival: bool) -> Engagement:
    """Measure a group over the days that it shares with others: a rival with the control, or the reverse."""
    weights, others = matched(rows, beside)
    measures: dict[str, Measure | None] = {}
    for name, counts in _counts(rows).items():
        own = rate(*counts, rows["sessions"], weights if weights.any() else None)
        base = rate(*_counts(beside)[name], beside["sessions"], others) if is_rival else None
        gap = Gap.between(own, base) if own and base else None
        measures[name] = Measure(**vars(own), over_control=gap) if own else None
    first_click = {position: measures.pop(position) for position in POSITIONS}
    days = ((day, rate(*_counts(own)["click_through"], own["sessions"])) for day, own in by_day(rows))
    daily = [DailyRate(**vars(found), day=day) for day, found in days if found]
    return Engagement(first_click=first_click, daily=daily, **measures)


def _counts(rows: Rows) -> dict[str, tuple[Column, Column]]:
    """Return each measure's successes and trials."""
    return {
        "zero_results": (rows["empty"], rows["searches"]),
        "click_through": (rows["clicked"], rows["searches"] - rows["empty"]),
        "past_page_one": (rows["paged"], rows["pageable"]),
        **{position: (rows[position], rows["clicked"]) for position in POSITIONS},
    }
