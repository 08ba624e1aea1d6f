"""The geometry of the charts. Places are percentages, so a chart fits any width and text keeps its size."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby

from esltr.core.wording import score
from esltr.reports.dwell import Survival
from esltr.stats.days import full_days
from esltr.stats.engagement import DailyRate
from esltr.stats.preference import Day, Preference

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
"""Okabe and Ito's, which stay apart under each kind of colour blindness."""
CONTROL_COLOUR = "#4d5663"
DASHES = ("none", "7 4", "2 3", "9 3 2 3")
FEWEST_A_DAY = 10


@dataclass(frozen=True)
class Pen:
    """A ranker's colour, and for print its dash."""

    colour: str = CONTROL_COLOUR
    dash: str = "none"


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @classmethod
    def of_shares(cls, values: Iterable[float], centre: float | None = None) -> Axis:
        """Make an axis of round percentages that holds these values, evenly about the `centre` if given."""
        held = list(values) or [0, 1]
        low, high = min(held), max(held)
        reach = max(abs(low - centre), abs(high - centre)) if centre is not None else 0
        step = round_step(reach / 2 if reach else (high - low) / 4)
        if centre is not None:
            steps = max(1, math.ceil(reach / step - 1e-9))
            ticks = [centre + step * at for at in range(-steps, steps + 1)]
        else:
            first = min(math.floor(low / step + 1e-9), round(1 / step) - 1)
            ticks = [step * at for at in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]
        return cls(ticks[0], ticks[-1], [(tick, f"{round(100 * tick, 4):g}%") for tick in ticks])

    @classmethod
    def of_amounts(cls, values: Iterable[float]) -> Axis:
        """Make an axis of round sums that holds these values."""
        held = list(values)
        unit = 10 ** math.ceil(math.log10(max(held) or 1))
        shares = cls.of_shares(value / unit for value in held)
        ticks = [(tick * unit, f"{tick * unit:,.10g}") for tick, _ in shares.ticks]
        return cls(shares.low * unit, shares.high * unit, ticks)

    def at(self, value: float) -> float:
        """Return a value's place, in per cent from the left."""
        return round(100 * min(1, max(0, (value - self.low) / (self.high - self.low))), 2)

    def down(self, value: float) -> float:
        """Return a value's place, in per cent from the top."""
        return round(100 - self.at(value), 2)


@dataclass(frozen=True)
class Line:
    pen: Pen
    xs: Sequence[float]
    ys: Sequence[float]
    lows: Sequence[float] = ()
    highs: Sequence[float] = ()
    dots: Sequence[Pen | None] = ()
    """For each point; None is a hollow one."""


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    lines: Sequence[Line]

    def path(self, line: Line) -> str:
        return self._points(line.xs, line.ys)

    def band(self, line: Line) -> str:
        return self._points([*line.xs, *reversed(line.xs)], [*line.lows, *reversed(line.highs)])

    def _points(self, xs: Sequence[float], ys: Sequence[float]) -> str:
        return " ".join(f"{self.x.at(x)},{self.y.down(y)}" for x, y in zip(xs, ys, strict=True))


def round_step(least: float) -> float:
    steps = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25)
    return next((step for step in steps if step >= least - 1e-12), 0.5)


def pens_for(rankers: Iterable[str], control: str | None) -> dict[str, Pen]:
    others = [name for name in dict.fromkeys(rankers) if name != control]
    pens = {
        name: Pen(COLOURS[at % len(COLOURS)], DASHES[(at + bool(control)) % len(DASHES)])
        for at, name in enumerate(others)
    }
    return pens | {control: Pen()} if control else pens


def drawn_days(sizes: Mapping[date, int]) -> dict[date, int]:
    """Return the place of each day that has enough to be drawn. A gap of any length takes one place."""
    places: dict[date, int] = {}
    for day in full_days({day: size for day, size in sizes.items() if size >= FEWEST_A_DAY}):
        places[day] = max(places.values(), default=0) + (1 if day - timedelta(1) in places else 2)
    return places if len(places) > 1 else {}


def shown_days(days: Sequence[Day]) -> list[Day]:
    """Return the days of an interleaved group that its charts show."""
    places = drawn_days({day.day: day.per_session.units for day in days})
    return [day for day in days if day.day in places]


def daily_plot(days: Sequence[Day], unit: str, a: Pen, b: Pen) -> Plot:
    """Plot the score of `b` on the `shown_days`."""
    places = drawn_days({day.day: day.per_session.units for day in days})
    points = {}
    for day in shown_days(days):
        found: Preference = getattr(day, unit)
        dot = None if not found.delta else a if found.delta > 0 else b
        points[places[day.day]] = score(found.delta), score(found.high), score(found.low), dot
    every = [each for day in shown_days(days) for each in (day.per_session, day.per_search)]
    y = Axis.of_shares((score(end) for each in every for end in (each.low, each.high)), 0.5)
    return Plot(_day_axis(places), y, _lines(Pen(), points))


def click_through_plot(groups: Sequence[Sequence[DailyRate]], pens: Sequence[Pen]) -> Plot | None:
    """Plot each group's daily click-through. A group's own thin days are gaps in its line."""
    own = [drawn_days({each.day: each.of for each in days}) for days in groups]
    if not (places := drawn_days({day: FEWEST_A_DAY for days in own for day in days})):
        return None
    lines = []
    for days, drawn, pen in zip(groups, own, pens, strict=True):
        kept = (each for each in days if each.day in drawn and each.day in places)
        lines += _lines(pen, {places[each.day]: (each.value, each.low, each.high, pen) for each in kept})
    return Plot(
        _day_axis(places), Axis.of_shares(y for line in lines for y in (*line.lows, *line.highs)), lines
    )


def _day_axis(places: Mapping[date, int]) -> Axis:
    first, last = min(places.values()), max(places.values())
    ticks: list[tuple[float, str]] = []
    for day, place in places.items():
        if not ticks or place - ticks[-1][0] >= (last - first) / 4:
            ticks.append((place, f"{day.day} {day:%b}"))
    return Axis(first - 0.4, last + 0.4, ticks)


def _lines(pen: Pen, points: Mapping[int, tuple[float, float, float, Pen | None]]) -> list[Line]:
    """Join the points at neighbouring places. Each has its value, its interval and its dot."""
    runs = (
        [place for _, place in run] for _, run in groupby(enumerate(points), lambda each: each[1] - each[0])
    )
    return [Line(pen, run, *zip(*(points[place] for place in run), strict=True)) for run in runs]


def dwell_plot(curves: Sequence[Survival], pens: Sequence[Pen]) -> Plot:
    last = curves[0].seconds[-1]
    minutes = [(second, f"{second // 60} min" if second else "0") for second in range(0, last + 1, 120)]
    lines = [
        Line(pen, [0, *curve.seconds], [1, *curve.staying], [1, *curve.low], [1, *curve.high])
        for curve, pen in zip(curves, pens, strict=True)
    ]
    return Plot(Axis(0, last, minutes), Axis.of_shares([0, 1]), lines)


def rates_plot(lines: Sequence[Line]) -> Plot:
    """Plot click-through rates against relevance, for the calibration."""
    x = Axis(0, 1, [(tick / 4, f"{tick / 4:g}") for tick in range(5)])
    return Plot(x, Axis.of_shares([0, *(y for line in lines for y in line.ys)]), lines)
