"""From a counted log to everything that the report says."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from pathlib import Path

from esltr.core.progress import task
from esltr.core.settings.report import ReportSettings
from esltr.logs.database import Database, row
from esltr.logs.searchlog import SearchLog
from esltr.reports import details, dwell
from esltr.reports.notes import notes
from esltr.reports.results import Comparison, Group, ReportResult
from esltr.stats.counts import Counted, Rows
from esltr.stats.decision import decide
from esltr.stats.engagement import engagement
from esltr.stats.health import check_health
from esltr.stats.preference import UNITS, DaysWon, daily, preferences
from esltr.stats.verdict import Verdict, verdict


def analyse(log: SearchLog, counted: Counted, settings: ReportSettings, output: Path) -> ReportResult:
    db, design, counts = log.db, counted.design, counted.tally
    with task("Comparing rankers"):
        visits = dwell.tally_visits(db)
        details.tally_queries(db)
        orphans = log.count("orphan clicks") + log.count("clicks on documents not shown")
        (placed,) = row(log.db, "SELECT coalesce(sum(clicks), 0) FROM facts")
        checks = check_health(replace(counted, clicks=placed, orphans=orphans), settings)
        searches = counts.sessions.total("searches")
        found = verdict(decide(counted, settings), checks, design.control, searches)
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
        notes(counted, groups, comparisons, found) if searches else [],
        settings,
        dict(design.models),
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
            {unit: DaysWon.of([getattr(day, unit) for day in days]) for unit in UNITS},
            [curve for curve in curves if curve],
            details.best_queries(db, at, 1),
            details.best_queries(db, at, -1),
        )
