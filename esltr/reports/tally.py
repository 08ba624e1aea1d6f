"""The searches of a test as the counts that the statistics take."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from esltr.core.settings.report import ReportSettings
from esltr.logs.database import Database, row
from esltr.logs.parts import Parts
from esltr.logs.searchlog import SearchLog
from esltr.reports import sessions
from esltr.reports.facts import assign, is_among
from esltr.reports.sessions import fetch_rows
from esltr.stats.counts import ArmTotals, Design, Orphans, Rows, Span, Tally
from esltr.stats.days import days_of_test
from esltr.stats.disturbances import disturbances, is_disturbed
from esltr.stats.split import robots_are_hiding

DISTURBED = "hours with untracked or unusual clicks"


def tally(
    log: SearchLog,
    facts: Parts,
    design: Design,
    experiments: Sequence[str | None],
    settings: ReportSettings,
    now: datetime,
) -> tuple[Tally, Parts]:
    """Return the counts of these experiments' searches, and the searches that the report describes."""
    db, searches = log.db, assign(facts, experiments, design)
    by_session = sessions.make_sessions(searches, design, settings, now)
    conversions = sessions.conversion_types(searches)
    people = sessions.one_by_one(searches, len(design.arms), settings.goal, list(conversions))
    disturbed = disturbances(design, people)
    kept, kept_sessions = sessions.kept(disturbed, searches, by_session)
    assigned, straddling = _first_groups(by_session)
    judged, hiding = [], robots_are_hiding(design, assigned)
    for arm, rows in enumerate(people):
        left_out = is_disturbed(rows["hour"], arm, disturbed)
        log.remove(DISTURBED, "sessions", int(left_out.sum()))
        log.remove(DISTURBED, "searches", int(rows["searches"][left_out].sum()))
        judged.append(rows.filter(rows["finished"] & ~left_out))
        if hiding and design.arms[arm].kind == "single":  # so that all such groups have the same burden
            silent = sessions.as_if_unclicked(db, arm, settings.max_session_searches, rows)
            judged[arm] = Rows.joined(
                [judged[arm], silent.filter(~is_disturbed(silent["hour"], arm, disturbed))]
            )
    robots = facts.each(
        "robots",
        "SELECT removed, count(DISTINCT session) AS sessions FROM part WHERE robot GROUP BY ALL",
    )
    for rule, count in db.execute(f"FROM {robots.summed('sessions')} ORDER BY ALL").fetchall():
        log.remove(rule, "sessions", count)
    rehearsals, unnamed = row(db, "SELECT sum(rehearsals), sum(unnamed) FILTER (NOT robot) FROM by_session")
    counts = Tally(
        sessions=sessions.patterns(kept_sessions),
        judged=judged,
        assigned=assigned,
        timings=_timings(searches, design),
        totals=_totals(searches, len(design.arms)),
        orphans=_orphans(people, *_lost_clicks(log, experiments)),
        disturbances=disturbed,
        span=_span(db),
        simulated=rehearsals or 0,
        straddling=straddling,
        unnamed=unnamed or 0,
        conversions=conversions,
    )
    return counts, kept


def _first_groups(by_session: Parts) -> tuple[Rows, int]:
    """Return the sessions by their first group, and how many were in several groups."""
    db = by_session.db
    again = by_session.each(
        "again",
        """SELECT session, arm, robot FROM part
        SEMI JOIN (SELECT session FROM part GROUP BY session HAVING count(*) > 1) USING (session)
        QUALIFY row_number() OVER (PARTITION BY session ORDER BY robot, first, hash(session, arm)) > 1""",
    ).whole
    firsts = f"""SELECT arm, period, count(*) AS sessions, count(*) FILTER (robot) AS robots
        FROM by_session ANTI JOIN {again} USING (session, arm, robot) GROUP BY ALL"""
    return fetch_rows(db, firsts), row(db, f"SELECT count(DISTINCT session) FROM {again} WHERE NOT robot")[0]


def _totals(searches: Parts, arms: int) -> list[ArmTotals]:
    db = searches.db
    fallbacks = searches.each(
        "fallbacks",
        """SELECT arm, fallback, count(*) AS times FROM part
        WHERE fallback IS NOT NULL AND NOT robot GROUP BY ALL""",
    )
    causes = f"""SELECT arm, first(fallback ORDER BY times DESC, fallback) FROM {fallbacks.summed("times")}
        GROUP BY arm"""
    commonest = dict(db.execute(causes).fetchall())
    found = db.execute("""
        SELECT arm, sum(if(robot, 0, searches)), sum(if(robot, 0, fallbacks)), sum(unclicked_credits),
            count(*) FILTER (robot), sum(if(robot, searches, 0))
        FROM by_session GROUP BY arm""").fetchall()
    totals = {
        arm: ArmTotals(searches, fell, commonest.get(arm), *rest) for arm, searches, fell, *rest in found
    }
    return [totals.get(arm, ArmTotals()) for arm in range(arms)]


def _timings(searches: Parts, design: Design) -> dict[tuple[int, str], Rows]:
    """Make histograms in tenths of a millisecond. An interleaved search counts if both rankers were timed."""
    timings = searches.each(
        "timings",
        f"""SELECT arm, timed.ranker, round(timed.ms, 1) AS ms, count(*) AS requests
        FROM (SELECT arm, unnest(latency) AS timed FROM part
            WHERE NOT robot AND latency IS NOT NULL
                AND (len(latency) > 1 OR arm NOT IN {[-1, *design.of_kind("interleaved")]}))
        WHERE isfinite(timed.ms) AND timed.ranker IS NOT NULL GROUP BY ALL""",
    )
    found = searches.db.execute(f"""SELECT arm, ranker, list(ms ORDER BY ms), list(requests ORDER BY ms)
        FROM {timings.summed("requests")} GROUP BY arm, ranker""").fetchall()
    return {
        (arm, ranker): Rows({"ms": np.array(ms), "requests": np.array(counts)})
        for arm, ranker, ms, counts in found
    }


def _lost_clicks(log: SearchLog, experiments: Sequence[str | None]) -> tuple[int, int]:
    """Count the searches that are known only by their clicks, and those clicks.

    Each belongs to the experiment that had begun last by then, and to the first if none had.
    """
    if not log.orphans:
        return 0, 0
    orphans = " UNION ALL ".join(f"FROM {table}" for table in log.orphans)
    searches, clicks = row(
        log.db,
        f"""WITH begun AS (
            SELECT experiment, if(rank() OVER (ORDER BY min(first)) = 1, '-infinity', min(first)) AS start
            FROM kinds GROUP BY experiment)
        SELECT count(*), coalesce(sum(clicks), 0)
        FROM (SELECT min(time) AS time, sum(clicks) AS clicks FROM ({orphans}) GROUP BY search) AS lost
        ASOF JOIN begun ON coalesce(lost.time, 'infinity'::TIMESTAMP) >= start
        WHERE {is_among(experiments)}""",
    )
    return searches, clicks


def _orphans(people: Sequence[Rows], lost_searches: int, lost_clicks: int) -> Orphans:
    """A lost search has no session, so it counts for the part of one that a clicked search usually is."""
    clicks, strays, clicked = (
        np.concatenate([[], *(rows[name] for rows in people)]) for name in ("clicks", "strays", "clicked")
    )
    lost = lost_searches * (np.count_nonzero(clicked) / clicked.sum() if clicked.any() else 1)
    votes = lost + (strays / np.maximum(clicks + strays, 1)).sum()
    orphans = lost_clicks + int(strays.sum())
    share = float(votes / (lost + np.count_nonzero(clicks + strays) or 1))
    return Orphans(orphans, orphans + int(clicks.sum()), float(lost + np.count_nonzero(strays)), share)


def _span(db: Database) -> Span | None:
    found = db.execute("""SELECT first::DATE, count(*), min(first), max(last) FROM by_session
        WHERE first BETWEEN '0001-01-01' AND '9999-01-01' AND NOT robot GROUP BY 1""").fetchall()
    days = set(days_of_test({day: size for day, size, *_ in found}))
    spans = [span for day, _, *span in found if day in days]
    return (min(first for first, _ in spans), max(last for _, last in spans)) if spans else None
