"""What the statistics take: the groups of a test, and their sessions as counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from esltr.core.settings.experiment import Kind

POSITIONS = ("1st", "2nd", "3rd", "4th", "5+")
NO_TIME = -1
"""The hour and the day of a session without a time. Other hours and days count from the start of 1970."""
HEAVIEST_SESSION = 12
"""Caps a session's lead in weighted clicks, so that a few busy sessions cannot decide a test."""
CONVERSION_POWER = 2
"""A conversion weighs its pair's weight to this power. Conversions are rare, so it pays more than with
clicks to favour the places that tell most."""

type Column = NDArray[Any]
type Span = tuple[datetime, datetime]

type Cause = Literal["untracked", "crowded", "unusual"]
"""There were almost no clicks; one query crowded out the rest; or clicks were unusually one-sided."""

type Seen = tuple[str | None, str | None, str | None]
"""A search's group, the team of its first credited hit, and its other team."""


@dataclass(frozen=True)
class Arm:
    """A group, or one pair of rankers in a group that the log shows to have several."""

    name: str
    kind: Kind
    rankers: tuple[str, ...]
    """One ranker, or the two teams. Fewer where an interleaved group does not show who met."""

    @property
    def is_pair(self) -> bool:
        return len(self.rankers) == 2


@dataclass(frozen=True)
class Period:
    """A stretch of an experiment in which the groups kept their weights."""

    start: datetime | None
    """None for the first period."""
    weights: Mapping[str, float]
    """By group. Empty if they are not known."""


@dataclass(frozen=True)
class Design:
    """What a test compares. Elsewhere an arm or a period is named by its place in these lists."""

    arms: list[Arm]
    arm_of: dict[Seen, int]
    """A kind of search that is not here was outside the test."""
    control: str | None
    """The ranker to beat."""
    periods: list[Period] = field(default_factory=lambda: [Period(None, {})])
    models: Mapping[str, str] = field(default_factory=dict)

    @property
    def control_arm(self) -> int | None:
        """The control's group. Where no control is known, the first group with one ranker stands in."""
        return self.alone(self.control)

    def alone(self, ranker: str | None) -> int | None:
        """Return the first group that saw only this ranker, or for None any one ranker."""
        return next((at for at in self.of_kind("single") if ranker in (None, *self.arms[at].rankers)), None)

    def beside(self, arm: int) -> list[int]:
        """Return the groups that one is matched to in time: the control, or for the control its rivals."""
        base = self.control_arm
        return (
            [base] if base is not None and base != arm else [at for at in self.of_kind("single") if at != arm]
        )

    def of_kind(self, kind: Kind) -> list[int]:
        return [at for at, arm in enumerate(self.arms) if arm.kind == kind and arm.rankers]


@dataclass(frozen=True)
class Rows:
    """Columns of counts. The column `sessions` says how many sessions each row stands for."""

    columns: dict[str, Column]

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        return cls({name: np.concatenate([each[name] for each in parts]) for name in parts[0].columns})

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def where(self, **values: int | list[int]) -> Rows:
        return self.filter(np.logical_and.reduce([np.isin(self[name], one) for name, one in values.items()]))

    def filter(self, chosen: Column) -> Rows:
        if chosen.all():
            return self
        places = np.flatnonzero(chosen)
        return Rows({name: column[places] for name, column in self.columns.items()})

    def total(self, name: str) -> int:
        return int(np.dot(self[name].astype(np.int64), self["sessions"]))

    @property
    def sessions(self) -> int:
        return int(self["sessions"].sum())


@dataclass(frozen=True)
class Disturbance:
    """Hours in which some groups' clicks cannot be believed. Their sessions are left out."""

    cause: Cause
    arms: list[int]
    first_hour: int
    last_hour: int


@dataclass(frozen=True)
class ArmTotals:
    """What is counted of a group's searches before disturbed hours are left out."""

    searches: int = 0
    """Without those of robots."""
    fallbacks: int = 0
    commonest_fallback: str | None = None
    unclicked_credits: int = 0
    """Credited hits without a click. With none, the log may give teams only for what was clicked."""
    robots: int = 0
    robot_searches: int = 0


@dataclass(frozen=True)
class Orphans:
    """The clicks that belong to no result that was shown."""

    clicks: int = 0
    of: int = 0
    """All clicks, with these."""
    sessions: float = 0
    """The sessions that made them. Where the search is unknown, this is an estimate."""
    share: float = 0
    """Their share of all clicks, where each session's clicks count as one in all."""


@dataclass(frozen=True)
class Tally:
    sessions: Rows
    """Sessions that did the same things share a row. The columns are in `reports/sessions.py`."""
    judged: list[Rows]
    """For each arm, a row for each finished session. The verdict rests on these."""
    assigned: Rows
    """All `sessions`, and the `robots` among them, by the `arm` and `period` of their first search."""
    timings: Mapping[tuple[int, str], Rows]
    """By arm and ranker: how many `requests` took each number of `ms`, the quickest first."""
    totals: list[ArmTotals]
    orphans: Orphans
    disturbances: list[Disturbance]
    span: Span | None
    """The first and the last search, without stray times."""
    simulated: int
    """The searches that are rehearsals."""
    straddling: int
    """Sessions with searches in several groups."""
    unnamed: int
    """Searches without a session."""
    conversions: Mapping[str, int] = field(default_factory=dict)
    """How many there are of each type."""


@dataclass(frozen=True)
class Counted:
    design: Design
    tally: Tally
    experiments: dict[str | None, int]
    """The searches that were read, by fingerprint."""
    names: list[str]

    @property
    def days(self) -> float | None:
        """The days for which the test has run, less those without searches. None if under an hour."""
        span = self.tally.span
        days = (span[1] - span[0]).total_seconds() / 86_400 if span else 0
        days = min(days, len(set(self.tally.sessions["day"].tolist())))
        return days if days >= 1 / 24 else None
