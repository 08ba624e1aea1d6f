"""What the statistics take: the groups of a test, and their sessions as counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from esltr.core.settings.experiment import Kind
from esltr.stats.rates import Counts

POSITIONS = ("1st", "2nd", "3rd", "4th", "5+")
NO_DAY = -(2**31)
HEAVIEST_SESSION = 12
"""Caps a session's lead in weighted clicks, so that a few busy sessions cannot decide a test."""

type Span = tuple[datetime, datetime]

type Seen = tuple[str | None, str | None, str | None]
"""A search's group, the team of its first credited hit, and its other team."""


@dataclass(frozen=True)
class Arm:
    """A group, or one pair of rankers in a group that the log shows to have several."""

    name: str
    kind: Kind
    rankers: tuple[str, ...]
    """One ranker, or the two teams. Fewer where an interleaved group does not show who met."""
    weight: float | None = None

    @property
    def is_pair(self) -> bool:
        return len(self.rankers) == 2


@dataclass(frozen=True)
class Design:
    arms: list[Arm]
    arm_of: dict[Seen, int]
    control: str | None
    """The ranker to beat."""
    models: Mapping[str, str] = field(default_factory=dict)

    @property
    def control_arm(self) -> int | None:
        """The control's group. Where no control is known, the first group with one ranker stands in."""
        singles = (at for at, arm in enumerate(self.arms) if arm.kind == "single")
        return next((at for at in singles if self.control in (None, *self.arms[at].rankers)), None)


@dataclass(frozen=True)
class Rows:
    """Columns of counts. The column `sessions` says how many sessions each row stands for."""

    columns: dict[str, Counts]

    def __getitem__(self, name: str) -> Counts:
        return self.columns[name]

    def where(self, **values: int | list[int]) -> Rows:
        chosen = np.logical_and.reduce([np.isin(self[name], value) for name, value in values.items()])
        return Rows({name: column[chosen] for name, column in self.columns.items()})

    def total(self, name: str) -> int:
        return int(self[name] @ self["sessions"])

    @property
    def sessions(self) -> int:
        return int(self["sessions"].sum())


@dataclass(frozen=True)
class ArmTotals:
    """A group's counts before any session is left out."""

    searches: int = 0
    fallbacks: int = 0
    commonest_fallback: str | None = None
    unclicked_credits: int = 0
    """Credited hits without a click. With none, the log may give teams only for what was clicked."""
    robots: int = 0
    robot_searches: int = 0


@dataclass(frozen=True)
class Tally:
    sessions: Rows
    """By `arm`, by the `day` of their first search, by `finished`, and by the counts of `_SESSION`."""
    credited: Rows
    """The sessions with a credited click, by `arm`, `finished`, and the verdict's `outcome` and `weight`."""
    totals: list[ArmTotals]
    span: Span | None
    simulated: int
    """Searches made while a simulator ran."""
    straddling: int
    """Sessions with searches in several groups."""
    unnamed: int
    """Searches without a session."""


@dataclass(frozen=True)
class Counted:
    design: Design
    tally: Tally
    experiments: dict[str | None, int]
    """The searches that were read, by fingerprint."""
    names: list[str]
    clicks: int = 0
    orphans: int = 0
    """Clicks that belong to no result that was shown, which `clicks` leaves out."""

    @property
    def days(self) -> float | None:
        """The days for which the test has run, less those without searches. None if under an hour."""
        span = self.tally.span
        days = (span[1] - span[0]).total_seconds() / 86_400 if span else 0
        days = min(days, len(set(self.tally.sessions["day"].tolist())))
        return days if days >= 1 / 24 else None
