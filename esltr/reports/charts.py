"""The geometry of the charts. Places are percentages, so a chart fits any width and text keeps its size."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from esltr.core.wording import score
from esltr.reports.dwell import Survival
from esltr.stats.preference import Day, Preference

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
"""Okabe and Ito's, which stay apart under each kind of colour blindness."""
CONTROL_COLOUR = "#4d5663"
DASHES = ("none", "7 4", "2 3", "9 3 2 3")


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
        """Round percentages that hold these values, evenly about the `centre` if there is one."""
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

    def at(self, value: float) -> float:
        return round(100 * min(1, max(0, (value - self.low) / (self.high - self.low))), 2)

    def down(self, value: float) -> float:
        """From the top."""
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


def daily_plot(days: Sequence[Day], unit: str, a: Pen, b: Pen) -> Plot | None:
    known: dict[int, Preference] = {
        day.day.toordinal(): getattr(day, unit) for day in days if day.per_session.units
    }
    if len(known) < 2:
        return None
    first, last = min(known), max(known)
    marked = (date.fromordinal(day) for day in range(first, last + 1, math.ceil((last - first) / 4)))
    every = [each for day in days if day.per_session.units for each in (day.per_session, day.per_search)]
    line = Line(
        Pen(),
        list(known),
        [score(each.delta) for each in known.values()],
        [score(each.high) for each in known.values()],
        [score(each.low) for each in known.values()],
        [None if not each.delta else a if each.delta > 0 else b for each in known.values()],
    )
    return Plot(
        Axis(first - 0.4, last + 0.4, [(day.toordinal(), f"{day.day} {day:%b}") for day in marked]),
        Axis.of_shares((score(end) for each in every for end in (each.low, each.high)), 0.5),
        [line],
    )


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
