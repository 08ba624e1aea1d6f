"""From an open log to everything that the report says."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from esltr.analysis import details, dwell, health, tally
from esltr.analysis.decision import Decision, by_click_through, by_preference
from esltr.analysis.design import Design, design_of
from esltr.analysis.engagement import Engagement, click_through, engagement
from esltr.analysis.preference import Day, DaysWon, Preference, daily, preferences, session_outcomes
from esltr.analysis.tally import Rows, Span, Tally
from esltr.analysis.verdict import Verdict, verdict
from esltr.analysis.wording import listed, plural
from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.core.progress import task
from esltr.core.settings.experiment import ExperimentSettings, Kind
from esltr.core.settings.report import ReportSettings
from esltr.logs.database import Database, row
from esltr.logs.searchlog import Removal, SearchLog

LATEST = "latest"
MOST_GROUPS = 100
FEW_SESSIONS = 30
WEEK = 7


@dataclass(frozen=True)
class Scope:
    """What is known of a test besides its log."""

    settings: ReportSettings = field(default_factory=ReportSettings)
    config: ExperimentSettings | None = None
    experiment: str | None = None
    """A fingerprint, a name or `latest`: the part of the gateway's log to read."""
    usual_name: str | None = None
    """Without `experiment`, the experiments of this name are read, if the log has any."""
    simulated: Sequence[Span] = ()
    now: datetime = field(default_factory=lambda: datetime.now(UTC).replace(tzinfo=None))


@dataclass(frozen=True)
class Counted:
    design: Design
    tally: Tally
    experiments: dict[str | None, int]
    """The searches that were read, by fingerprint."""
    names: list[str]

    @property
    def days(self) -> float | None:
        """For how long the test has run, less days without searches. None if under an hour."""
        span = self.tally.span
        days = (span[1] - span[0]).total_seconds() / 86_400 if span else 0
        days = min(days, len(set(self.tally.sessions["day"].tolist())))
        return days if days >= 1 / 24 else None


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


@dataclass(frozen=True)
class ReportResult:
    output: Path
    verdict: Verdict
    simulated: bool
    """Whether `esltr simulate` made some of the searches."""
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
    latency: list[details.Latency]
    removed: list[Removal]
    notes: list[str]
    """What is missing, and what else a reader should weigh."""
    settings: ReportSettings
    ranker_models: dict[str, str]
    models: list[Json] = field(default_factory=list)
    """What the project knows of those models: `name`, `rankers`, `training` and `evaluations`."""
    labels: Json | None = None
    """The project's labels: how many, and the ledger of what was `removed`."""


def count_log(log: SearchLog, scope: Scope) -> Counted:
    with task("Counting searches"):
        tally.read_facts(log, scope.settings.page_size)
        experiments = _chosen(tally.experiments_in(log.db), log.experiments, scope)
        described = [each for each in log.experiments if each["experiment"] in experiments]
        seen = tally.choose(log, list(experiments))
        if len({name for each in seen for name in each}) > MOST_GROUPS:
            raise InputError(
                f"the log has over {MOST_GROUPS} groups and teams. Those columns should hold names, not ids"
            )
        design = design_of(seen, described, scope.config, scope.settings.control, log.shuffle_groups)
        counts = tally.tally(log, design, scope.settings, scope.now, scope.simulated)
    return Counted(design, counts, experiments, list(dict.fromkeys(str(each["name"]) for each in described)))


def analyse(log: SearchLog, counted: Counted, settings: ReportSettings, output: Path) -> ReportResult:
    db, design, counts = log.db, counted.design, counted.tally
    with task("Comparing rankers"):
        visits = dwell.tally_visits(db)
        details.tally_queries(db)
        checks = _checks(log, counted, settings)
        searches = counts.sessions.total("searches")
        found = verdict(list(_decisions(counted, settings)), checks, design.control, searches)
        groups = list(_groups(counted, visits))
        comparisons = list(_comparisons(db, counted, visits, found, settings.seed))
    first, last = (moment.replace(tzinfo=UTC) for moment in counts.span) if counts.span else (None, None)
    return ReportResult(
        output,
        found,
        bool(counts.simulated),
        ", ".join(counted.names) or None,
        design.control,
        None if design.control_arm is None else design.arms[design.control_arm].name,
        first,
        last,
        counts.sessions.sessions,
        searches,
        counts.sessions.where(finished=False).sessions,
        comparisons,
        groups,
        checks,
        details.latencies(db, design),
        log.ledger,
        [*_cautions(counted, groups, found), *_missing(counted, groups, comparisons)] if searches else [],
        settings,
        dict(design.models),
    )


def _chosen(
    searches: dict[str | None, int], described: Sequence[Json], scope: Scope
) -> dict[str | None, int]:
    if not searches:
        return {each["experiment"]: 0 for each in described[-1:]}
    if scope.experiment == LATEST:
        return dict([*searches.items()][-1:])
    wanted, names = (
        scope.experiment or scope.usual_name,
        {each["experiment"]: each["name"] for each in described},
    )
    chosen = {key: count for key, count in searches.items() if wanted and wanted in (key, names.get(key))}
    if scope.experiment and not chosen:
        known = ", ".join(f"{key} ({names.get(key)})" for key in searches if key) or "none that it names"
        raise InputError(f"the log has no searches of the experiment '{wanted}'. It has {known}")
    return chosen or searches


def _checks(log: SearchLog, counted: Counted, settings: ReportSettings) -> list[health.Check]:
    design, counts = counted.design, counted.tally
    orphans = log.count("orphan clicks") + log.count("clicks on documents not shown")
    (placed,) = row(log.db, "SELECT coalesce(sum(clicks), 0) FROM facts")
    mixed = len(counted.experiments) > 1
    return [
        health.one_experiment(counted.experiments),
        health.Check("Group sizes", None, "It takes one experiment.")
        if mixed
        else health.group_sizes(design, counts),
        health.first_picks(design, counts),
        health.aa_groups(design, counts),
        health.orphan_clicks(orphans, placed, settings.max_orphan_share),
        health.fallbacks(design, counts, settings.max_fallback_share, any(counted.experiments)),
    ]


def _decisions(counted: Counted, settings: ReportSettings) -> Iterator[Decision]:
    """By interleaving where the test has it, and otherwise by click-through against the control."""
    arms, base = counted.design.arms, counted.design.control_arm
    finished = counted.tally.sessions.where(finished=True)
    pairs = [at for at, arm in enumerate(arms) if arm.kind == "interleaved" and arm.is_pair]
    for at in pairs:
        rows, (a, b) = finished.where(arm=at), arms[at].rankers
        outcomes = rows["sessions"] @ session_outcomes(rows)
        yield by_preference(
            a, b, arms[at].name, outcomes, settings.alpha / len(pairs), settings.margin, counted.days
        )
    if pairs or base is None:
        return
    control = finished.where(arm=base)
    rivals = [at for at, arm in enumerate(arms) if arm.kind == "single" and arm.rankers != arms[base].rankers]
    for at in rivals:
        rows = finished.where(arm=at)
        yield by_click_through(
            arms[base].rankers[0],
            arms[at].rankers[0],
            arms[at].name,
            (click_through(control), click_through(rows)),
            control.sessions + rows.sessions,
            settings.alpha / len(rivals),
            settings.click_margin,
            counted.days,
        )


def _groups(counted: Counted, visits: Rows) -> Iterator[Group]:
    sessions, base = counted.tally.sessions, counted.design.control_arm
    for at, (arm, totals) in enumerate(zip(counted.design.arms, counted.tally.totals, strict=True)):
        rows, single = sessions.where(arm=at), arm.kind == "single"
        control = None if base is None or base == at else sessions.where(arm=base)
        yield Group(
            arm.name,
            arm.kind,
            arm.rankers,
            rows.sessions,
            rows.total("searches"),
            totals.robots,
            totals.robot_searches,
            totals.fallbacks,
            engagement(rows, control) if single else None,
            dwell.survival(arm.name, visits.where(arm=at), dwell.schedule(visits)) if single else None,
        )


def _comparisons(
    db: Database, counted: Counted, visits: Rows, found: Verdict, seed: int
) -> Iterator[Comparison]:
    winners = {each.group: each.winner for each in found.decisions}
    for at, arm in enumerate(counted.design.arms):
        if not arm.is_pair:
            continue
        rows, (a, b) = counted.tally.sessions.where(arm=at), arm.rankers
        (per_session, per_search), days = preferences(rows, seed), daily(rows, seed)
        curves = (
            dwell.survival(team, visits.where(arm=at, team=side), dwell.schedule(visits))
            for team, side in ((a, 1), (b, -1))
        )
        yield Comparison(
            a,
            b,
            arm.name,
            arm.kind == "aa",
            winners.get(arm.name),
            per_session,
            per_search,
            per_search.units / rows.total("searches") if rows.sessions else None,
            days,
            {
                unit: DaysWon.of([getattr(day, unit) for day in days])
                for unit in ("per_session", "per_search")
            },
            [curve for curve in curves if curve],
            details.best_queries(db, at, 1),
            details.best_queries(db, at, -1),
        )


def _cautions(counted: Counted, groups: Sequence[Group], found: Verdict) -> Iterator[str]:
    counts = counted.tally
    for group in groups:
        clicked = group.engagement and group.engagement.click_through
        gap = clicked.over_control if clicked and found.state == "preferred" else None
        if gap and gap.high < 0 and group.rankers == (found.ranker,):
            yield f"Shown alone, {found.ranker} has a lower click-through than the control. Find out why."
    control = counted.design.control
    met = {name for each in found.decisions if control in (each.a, each.b) for name in (each.a, each.b)}
    rankers = dict.fromkeys(
        name for group in groups if group.kind in ("single", "interleaved") for name in group.rankers
    )
    if control and found.decisions and (apart := [name for name in rankers if name not in {*met, control}]):
        yield f"The verdict does not compare {listed(apart, 'or')} with {control}: no group interleaves them."
    if counts.span and (counted.days or 0) < WEEK - 1 and not counts.simulated:
        yield "The log covers less than a week, and searchers on other days may differ."
    if unfinished := counts.sessions.where(finished=False).sessions:
        yield f"The verdict and the dwell leave out {plural(unfinished, 'session')} that may not be over."
    if counts.straddling:
        yield (
            f"{plural(counts.straddling, 'session')} had searches in several groups, and counted in each. "
            "Differences between groups assume that a session stays in one."
        )
    if counts.unnamed:
        yield (
            f"{plural(counts.unnamed, 'search')} had no session, and each counted as its own. "
            "If one person made several, the intervals are too narrow."
        )


def _missing(counted: Counted, groups: Sequence[Group], comparisons: Sequence[Comparison]) -> Iterator[str]:
    sessions = counted.tally.sessions
    unclicked = [
        group.name
        for at, group in enumerate(groups)
        if group.searches and not any(sessions.where(arm=at).total(position) for position in tally.POSITIONS)
    ]
    lacking = {
        "No searches in {}.": [group.name for group in groups if not group.searches],
        "No clicks in {}.": unclicked,
        "No click was credited to a team in {}.": [
            each.group for each in comparisons if each.credited_share == 0 and each.group not in unclicked
        ],
        f"Under {FEW_SESSIONS} sessions have a credited click in {{}}, so the intervals are rough.": [
            each.group for each in comparisons if 0 < each.per_session.units < FEW_SESSIONS
        ],
        "Searches in {} do not show which two rankers met, and are in no comparison.": [
            group.name for group in groups if not group.rankers
        ],
    }
    yield from (sentence.format(listed(names)) for sentence, names in lacking.items() if names)
    if not (span := counted.tally.span):
        yield "The log has no times, so there is no daily preference and no estimate in days."
    elif span[0].date() == span[1].date() and comparisons:
        yield "All searches are from one day, so there is no daily trend."
    if not any(group.dwell for group in groups) and not any(each.dwell for each in comparisons):
        yield "No click of a finished session has a dwell time, so there are no dwell curves."
