"""What searchers did in the groups that saw one ranker, each beside the control."""

from collections.abc import Mapping
from dataclasses import dataclass

from esltr.stats.counts import POSITIONS, Rows
from esltr.stats.rates import Counts, Gap, Rate, rate


@dataclass(frozen=True)
class Measure(Rate):
    over_control: Gap | None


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


def click_through(rows: Rows) -> Rate | None:
    return rate(*_counts(rows)["click_through"], rows["sessions"])


def engagement(rows: Rows, control: Rows | None) -> Engagement:
    measures: dict[str, Measure | None] = {}
    for name, counts in _counts(rows).items():
        own = rate(*counts, rows["sessions"])
        base = rate(*_counts(control)[name], control["sessions"]) if control else None
        gap = Gap.between(own, base) if own and base else None
        measures[name] = Measure(**vars(own), over_control=gap) if own else None
    first_click = {position: measures.pop(position) for position in POSITIONS}
    return Engagement(first_click=first_click, **measures)


def _counts(rows: Rows) -> dict[str, tuple[Counts, Counts]]:
    """Each measure's successes and trials."""
    clicked = sum((rows[position] for position in POSITIONS[1:]), rows[POSITIONS[0]])
    return {
        "zero_results": (rows["empty"], rows["searches"]),
        "click_through": (clicked, rows["searches"] - rows["empty"]),
        "past_page_one": (rows["paged"], rows["pageable"]),
        **{position: (rows[position], clicked) for position in POSITIONS},
    }
