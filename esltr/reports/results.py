"""All that a report says, as its JSON gives it."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from esltr.core.files import Json
from esltr.core.settings.experiment import Kind
from esltr.core.settings.report import ReportSettings
from esltr.logs.searchlog import Removal
from esltr.reports import details, dwell
from esltr.stats import health
from esltr.stats.counts import Cause
from esltr.stats.engagement import Engagement
from esltr.stats.latency import Latency
from esltr.stats.preference import Day, DaysWon, Preference
from esltr.stats.sales import Sales, TeamSales
from esltr.stats.verdict import Verdict


@dataclass(frozen=True)
class Group:
    name: str
    kind: Kind
    rankers: tuple[str, ...]
    sessions: int
    searches: int
    excluded_sessions: int
    excluded_searches: int
    fallbacks: int
    engagement: Engagement | None
    """For a group with one ranker, as is `dwell`."""
    dwell: dwell.Survival | None
    sales: Sales | None
    """None where the log has no conversions."""


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    group: str
    aa: bool
    """Whether one ranker met itself. That is a health check, and has no winner."""
    winner: str | None
    per_session: Preference
    per_search: Preference
    credited_share: float | None
    """The share of the group's searches with a credited click."""
    daily: list[Day]
    days_won: dict[str, DaysWon]
    """`per_session` and `per_search`."""
    dwell: list[dwell.Survival]
    """By team."""
    best_for_a: list[details.QueryScore]
    best_for_b: list[details.QueryScore]
    sales: list[TeamSales]


@dataclass(frozen=True)
class LeftOut:
    """Hours whose sessions are in no figure, and why."""

    cause: Cause
    groups: list[str]
    """Untracked clicks are those of the first."""
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Bypassed:
    """The site's searches that the gateway passed on without entering them in the test."""

    searches: int
    share: float
    """Of all the searches that came to the gateway during the experiment."""
    reasons: dict[str, int]
    """The commonest first."""


@dataclass(frozen=True)
class ReportResult:
    output: Path
    verdict: Verdict
    simulated: bool
    """Whether the searches are rehearsals, which count only in a log that has nothing else."""
    experiment: str | None
    control: str | None
    control_group: str | None
    """The group that the others with one ranker are measured against."""
    first_search: datetime | None
    last_search: datetime | None
    sessions: int
    searches: int
    unfinished_sessions: int
    """These are in all counts, but not in the verdict or the dwell."""
    comparisons: list[Comparison]
    groups: list[Group]
    health: list[health.Check]
    latency: list[Latency]
    removed: list[Removal]
    left_out: list[LeftOut]
    bypassed: Bypassed | None
    """None if the log records none."""
    conversions: dict[str, int]
    """How many there are of each type."""
    notes: list[str]
    """What is missing, and what else a reader should weigh."""
    settings: ReportSettings
    ranker_models: dict[str, str]
    models: list[Json] = field(default_factory=list)
    """What the project knows of those models: `name`, `rankers`, `training` and `evaluations`."""
    labels: Json | None = None
    """The project's labels: how many, and the ledger of what was `removed`."""
