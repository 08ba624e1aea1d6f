"""The log as counts. It is parsed once; sessions that did the same things become one weighted row."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from esltr.core.settings.report import ReportSettings
from esltr.logs.cleaning import SELECT_TRAITS, cleaned
from esltr.logs.database import Database, literal, literals, row, stored
from esltr.logs.searchlog import SearchLog
from esltr.stats.counts import HEAVIEST_SESSION, NO_DAY, POSITIONS, ArmTotals, Design, Rows, Seen, Tally

QUIET_SESSIONS = 10
"""A session is also finished after a silence this many times as long as the log's longest session."""
_SESSION = {
    "searches": "count(*)",
    "empty": "count(*) FILTER (empty)",
    **{name: f"count(*) FILTER (first_rank = {rank})" for rank, name in enumerate(POSITIONS, 1)},
    "pageable": "count(paged) FILTER (NOT empty)",
    "paged": "count(*) FILTER (paged AND NOT empty)",
    "outcome": "coalesce(sign(sum(lead)), 0)",
    "wins_a": "count(*) FILTER (lead > 0)",
    "wins_b": "count(*) FILTER (lead < 0)",
    "ties": "count(*) FILTER (lead = 0)",
    "first_pick": "coalesce(sign(sum(side)), 0)",
}

# `least` passes over a null, so without weights every session has the full one: Chapelle's own statistic.
_CREDITED = f"""
    SELECT arm, finished, coalesce(sign(weighted_lead), outcome) AS outcome,
        greatest(1, least(abs(weighted_lead), {HEAVIEST_SESSION})) AS weight,
        sum(sessions)::BIGINT AS sessions
    FROM patterns WHERE wins_a + wins_b + ties > 0 GROUP BY ALL ORDER BY ALL"""


def fetch_rows(db: Database, sql: str) -> Rows:
    return Rows({name: np.asarray(column, np.int64) for name, column in db.sql(sql).fetchnumpy().items()})


def read_facts(log: SearchLog, settings: ReportSettings) -> None:
    """Make the view `facts`: for each search, the little that a report needs.

    Rehearsals and copies are gone. Robots' searches are there, marked as `robot`, to be counted by group.
    `one` is the team of the first credited hit, and `lead` its clicks less those of the `other`.
    `weighted_lead` is the same with the gateway's weights, where the search has them.
    """
    log.db.execute("SET preserve_insertion_order = false")
    searches = stored(
        log.db,
        f"""WITH placed AS (
            SELECT *, [event FOR event IN events IF event.type = 'click' AND event.rank > 0] AS clicked,
                [team FOR team IN teams[:len(hits)] IF team <> ''] AS credits FROM searches),
        drafted AS (
            SELECT *, credits[1] AS one, [team FOR team IN credits IF team <> credits[1]] AS others,
                [{{seconds: click.value, one: nullif(teams[click.rank], '') = credits[1]}}
                    FOR click IN clicked] AS visits FROM placed),
        counted AS (
            SELECT *, len([1 FOR visit IN visits IF visit.one]) AS ones,
                len([1 FOR visit IN visits IF NOT visit.one]) AS rivals FROM drafted)
        SELECT {SELECT_TRAITS}, experiment, "group", one,
            others[1] AS other, len([team FOR team IN others IF team <> others[1]]) > 0 AS crowded,
            coalesce(len(hits), 0) = 0 AS empty,
            if(len(clicked) > 0, least(clicked[1].rank, {len(POSITIONS)}), NULL)::TINYINT AS first_rank,
            if(pages IS NULL, len(hits) > {settings.page_size or "NULL"}, pages > 1 OR hits[1] IS NULL)
                AS paged,
            if(ones + rivals > 0, ones - rivals, NULL)::INTEGER AS lead,
            list_sum(list_transform(clicked, lambda click, place:
                (2 * visits[place].one::INTEGER - 1) * weights[click.rank]))::INTEGER AS weighted_lead,
            if(ones + rivals > 0, query, NULL) AS query, len(credits) > ones + rivals AS unclicked_credit,
            len(clicked)::INTEGER AS clicks,
            len([1 FOR event IN events IF event.type = 'click' AND event.rank IS NULL])::INTEGER AS strays,
            fallback, latency, visits
        FROM counted""",
    )
    log.release(searches)
    marked = cleaned(log, searches, settings.max_session_searches)
    log.db.execute(f"CREATE VIEW facts AS FROM {marked} WHERE removed IS NULL OR robot")
    log.remove("clicks on documents not shown", "clicks", row(log.db, "SELECT sum(strays) FROM facts")[0])


def experiments_in(db: Database) -> dict[str | None, int]:
    """The searches under each fingerprint, the one that was served last at the end."""
    found = "SELECT experiment, count(*) FROM facts GROUP BY ALL ORDER BY max(time) NULLS FIRST, 1"
    return dict(db.execute(found).fetchall())


def choose(log: SearchLog, experiments: Sequence[str | None]) -> list[Seen]:
    """Make `chosen`, the facts of these experiments, and give the kinds of search in it."""
    among = f"list_contains({literals(each or '' for each in experiments)}, coalesce(experiment, ''))"
    others, crowded = row(
        log.db, f"SELECT count(*) FILTER (NOT {among}), count(*) FILTER ({among} AND crowded) FROM facts"
    )
    log.remove("other experiments", "searches", others)
    log.remove("more than two teams", "searches", crowded)
    log.db.execute(f"""CREATE VIEW chosen AS
        SELECT * REPLACE (coalesce(session, hash(row)) AS session), session IS NULL AS unnamed
        FROM facts WHERE {among if others else "true"} AND crowded IS NOT true""")
    return log.db.execute('SELECT DISTINCT "group", one, other FROM chosen').fetchall()


def tally(log: SearchLog, design: Design, settings: ReportSettings, now: datetime) -> Tally:
    """Count the `chosen` searches, and make the view `kept` of those that no robot made."""
    db = log.db
    _assign(db, design)
    straddling, longest = row(
        db,
        """SELECT count(*) FILTER (straddles), max(length) FROM (
            SELECT min(arm) < max(arm) AS straddles, max(time) - min(time) AS length
            FROM assigned WHERE NOT robot GROUP BY session)""",
    )
    first, last, simulations, unnamed = row(
        db, "SELECT min(time), max(time), count(*) FILTER (rehearsal), count(*) FILTER (unnamed) FROM chosen"
    )
    quiet = min(timedelta(minutes=settings.session_minutes), QUIET_SESSIONS * (longest or timedelta()))
    # A log dated ahead of this clock is judged by its own. A simulator's sessions end when it does.
    db.execute(f"""CREATE TABLE going_on AS
            SELECT DISTINCT session FROM chosen
            WHERE time > '{max(now, last or now) - quiet}' AND NOT rehearsal;
        CREATE VIEW kept AS
            SELECT *, session NOT IN (FROM going_on) AS finished FROM assigned WHERE NOT robot""")
    counts = ", ".join(f'({sql})::INTEGER AS "{name}"' for name, sql in _SESSION.items())
    db.execute(f"""CREATE TABLE patterns AS
        SELECT *, count(*) AS sessions FROM (
            SELECT arm, finished, coalesce(min(time)::DATE - DATE '1970-01-01', {NO_DAY}) AS day, {counts},
                sum(weighted_lead)::INTEGER AS weighted_lead
            FROM kept GROUP BY session, arm, finished) GROUP BY ALL""")
    sessions = fetch_rows(
        db,
        """SELECT * EXCLUDE (weighted_lead, sessions), sum(sessions)::BIGINT AS sessions FROM patterns
        GROUP BY ALL ORDER BY ALL""",
    )
    credited = fetch_rows(db, _CREDITED)
    totals = _totals(db, len(design.arms))
    robots = "SELECT removed, count(DISTINCT session) FROM facts WHERE robot GROUP BY ALL ORDER BY ALL"
    log.enter({(rule, "sessions"): count for rule, count in db.execute(robots).fetchall()})
    return Tally(sessions, credited, totals, first and (first, last), simulations, straddling, unnamed)


def _assign(db: Database, design: Design) -> None:
    """Make `assigned`. `side` is 1 where `a` has the first credited hit, and `lead` is `a`'s in clicks."""
    db.execute('CREATE TABLE kinds ("group" TEXT, one TEXT, other TEXT, arm INTEGER, side TINYINT)')
    for seen, number in design.arm_of.items():
        arm = design.arms[number]
        side = dict(zip(arm.rankers, (1, -1), strict=True)).get(seen[1] or "") if arm.is_pair else None
        cells = ("NULL" if cell is None else literal(cell) for cell in (*seen, number, side))
        db.execute(f"INSERT INTO kinds VALUES ({', '.join(cells)})")
    same = (f'chosen."{name}" IS NOT DISTINCT FROM kinds."{name}"' for name in ("group", "one", "other"))
    db.execute(f"""CREATE VIEW assigned AS
        SELECT chosen.* REPLACE (lead * side AS lead, weighted_lead * side AS weighted_lead), arm, side
        FROM chosen JOIN kinds ON {" AND ".join(same)}""")


def _totals(db: Database, arms: int) -> list[ArmTotals]:
    found = db.execute("""
        SELECT arm, count(*), count(fallback), mode(fallback), count(*) FILTER (unclicked_credit),
            count(DISTINCT session) FILTER (robot), count(*) FILTER (robot)
        FROM assigned GROUP BY arm""").fetchall()
    totals = {arm: ArmTotals(*counts) for arm, *counts in found}
    return [totals.get(arm, ArmTotals()) for arm in range(arms)]
