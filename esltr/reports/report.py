"""From a counted log to everything that the report says."""

from collections.abc import Iterator
from datetime import UTC
from itertools import chain
from pathlib import Path

from esltr.core.progress import task
from esltr.core.settings.report import ReportSettings
from esltr.logs.database import Database, row
from esltr.logs.searchlog import SearchLog
from esltr.reports import details, dwell
from esltr.reports.notes import cautions, missing, upsets
from esltr.reports.results import Comparison, Group, ReportResult
from esltr.stats import health
from esltr.stats.counts import Counted, Rows
from esltr.stats.decision import Decision, by_click_through, by_preference
from esltr.stats.engagement import click_through, engagement
from esltr.stats.preference import DaysWon, daily, preferences
from esltr.stats.scores import Scores
from esltr.stats.verdict import Verdict, verdict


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
    notes = chain(
        upsets(comparisons, found), cautions(counted, groups, found), missing(counted, groups, comparisons)
    )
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
        list(notes) if searches else [],
        settings,
        dict(design.models),
    )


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
    pairs = [at for at, arm in enumerate(arms) if arm.kind == "interleaved" and arm.is_pair]
    for at in pairs:
        scores, (a, b) = Scores.of(counted.tally.credited.where(arm=at, finished=True)), arms[at].rankers
        yield by_preference(
            a, b, arms[at].name, scores, settings.alpha / len(pairs), settings.margin, counted.days
        )
    if pairs or base is None:
        return
    finished = counted.tally.sessions.where(finished=True)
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
