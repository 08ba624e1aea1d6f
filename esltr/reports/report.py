"""From a counted log to everything that the report says."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from esltr.core.progress import task
from esltr.core.settings.report import ReportSettings
from esltr.logs.database import Database, in_any_order
from esltr.logs.parts import Parts
from esltr.logs.searchlog import SearchLog
from esltr.reports import details, dwell
from esltr.reports.notes import notes
from esltr.reports.results import Bypassed, Comparison, Group, LeftOut, ReportResult
from esltr.stats.counts import Counted, Rows
from esltr.stats.engagement import engagement
from esltr.stats.latency import latencies
from esltr.stats.preference import UNITS, DaysWon, daily, preferences
from esltr.stats.sales import sales, team_sales
from esltr.stats.verdict import Verdict, judge


def analyse(
    log: SearchLog, counted: Counted, kept: Parts, settings: ReportSettings, output: Path
) -> ReportResult:
    db, design, counts = log.db, counted.design, counted.tally
    with task("Comparing rankers"), in_any_order(db):
        visits = dwell.tally_visits(kept)
        details.tally_queries(kept)
        found, checks = judge(counted, settings, partial(details.query_text, db))
        groups = list(_groups(counted, visits))
        comparisons = list(_comparisons(db, counted, visits, found, settings.seed))
    first, last = (moment.replace(tzinfo=UTC) for moment in counts.span) if counts.span else (None, None)
    result = ReportResult(
        output=output,
        verdict=found,
        simulated=bool(counts.simulated),
        experiment=", ".join(counted.names) or None,
        control=design.control,
        control_group=None if design.control_arm is None else design.arms[design.control_arm].name,
        first_search=first,
        last_search=last,
        sessions=counts.sessions.sessions,
        searches=counts.sessions.total("searches"),
        unfinished_sessions=counts.sessions.where(finished=False).sessions,
        comparisons=comparisons,
        groups=groups,
        health=checks,
        latency=latencies(counted),
        removed=log.ledger,
        left_out=list(_left_out(counted)),
        bypassed=_bypassed(log, counted),
        conversions=dict(counts.conversions),
        notes=[],
        settings=settings,
        ranker_models=dict(design.models),
    )
    return replace(result, notes=notes(counted, result))


def _left_out(counted: Counted) -> Iterator[LeftOut]:
    for each in counted.tally.disturbances:
        start, end = (
            datetime.fromtimestamp(3600 * hour, UTC) for hour in (each.first_hour, each.last_hour + 1)
        )
        yield LeftOut(each.cause, [counted.design.arms[at].name for at in each.arms], start, end)


def _bypassed(log: SearchLog, counted: Counted) -> Bypassed | None:
    reasons = Counter[str]()
    for each in log.bypasses:
        if each.experiment in counted.experiments:
            reasons[each.reason or "no reason was logged"] += each.count
    if (searches := reasons.total()) <= 0:
        return None
    return Bypassed(
        searches, searches / (searches + sum(counted.experiments.values())), dict(reasons.most_common())
    )


def _groups(counted: Counted, visits: Rows) -> Iterator[Group]:
    sessions, design, sold = counted.tally.sessions, counted.design, sales(counted)
    for at, (arm, totals) in enumerate(zip(design.arms, counted.tally.totals, strict=True)):
        rows, single = sessions.where(arm=at), arm.kind == "single"
        is_rival = design.control_arm not in (None, at)
        yield Group(
            arm.name,
            arm.kind,
            arm.rankers,
            rows.sessions,
            rows.total("searches"),
            totals.robots,
            totals.robot_searches,
            totals.fallbacks,
            engagement(rows, sessions.where(arm=design.beside(at)), is_rival) if single else None,
            dwell.survival(arm.name, visits.where(arm=at), dwell.schedule(visits)) if single else None,
            sold[at],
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
            team_sales(counted, at),
        )
