"""The log as counts. It is parsed once; sessions that did the same things become one weighted row."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from esltr.core.settings.report import ReportSettings
from esltr.logs.database import Database, literal, literals, row
from esltr.logs.searchlog import SearchLog
from esltr.stats.counts import HEAVIEST_SESSION, NO_DAY, POSITIONS, ArmTotals, Design, Rows, Seen, Span, Tally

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


def read_facts(log: SearchLog, page_size: int | None) -> None:
    """Make `facts`: for each search, the little that a report needs.

    `one` is the team of the first credited hit, and `lead` its clicks less those of the `other`.
    `weighted_lead` is the same with the gateway's weights, where the search has them.
    """
    log.db.execute(f"""SET preserve_insertion_order = false;
        CREATE TABLE facts AS
        WITH placed AS (
            SELECT *, [list_position(hits, doc) FOR doc IN clicks] AS ranks,
                [team FOR team IN teams[:len(hits)] IF team <> ''] AS credits FROM searches),
        drafted AS (
            SELECT *, credits[1] AS one, [team FOR team IN credits IF team <> credits[1]] AS others,
                [rank FOR rank IN ranks IF rank IS NOT NULL] AS shown,
                [nullif(teams[rank], '') = credits[1] FOR rank IN ranks] AS for_one FROM placed),
        counted AS (
            SELECT *, len([won FOR won IN for_one IF won]) AS ones,
                len([won FOR won IN for_one IF NOT won]) AS rivals,
                list_transform(dwell, lambda seconds, click:
                    {{'seconds': if(ranks[click] > 0, seconds, NULL), 'one': for_one[click]}}) AS visits
            FROM drafted)
        SELECT if(session IS NULL, NULL, hash(session)) AS session, time, experiment, "group", one,
            others[1] AS other, len([team FOR team IN others IF team <> others[1]]) > 0 AS crowded,
            coalesce(len(hits), 0) = 0 AS empty,
            if(len(shown) > 0, least(shown[1], {len(POSITIONS)}), NULL)::TINYINT AS first_rank,
            if(pages IS NULL, len(hits) > {page_size or "NULL"}, pages > 1 OR hits[1] IS NULL) AS paged,
            if(ones + rivals > 0, ones - rivals, NULL)::INTEGER AS lead,
            list_sum(list_transform(for_one, lambda won, click:
                (2 * won::INTEGER - 1) * weights[ranks[click]]))::INTEGER AS weighted_lead,
            if(ones + rivals > 0, query, NULL) AS query, len(credits) > ones + rivals AS unclicked_credit,
            len(shown)::INTEGER AS clicks, (len(ranks) - len(shown))::INTEGER AS strays,
            fallback, latency, visits
        FROM counted""")
    log.remove("clicks on documents not shown", "clicks", row(log.db, "SELECT sum(strays) FROM facts")[0])
    log.release("facts")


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
        SELECT * REPLACE (coalesce(session, hash(rowid)) AS session), session IS NULL AS unnamed
        FROM facts WHERE {among if others else "true"} AND crowded IS NOT true""")
    return log.db.execute('SELECT DISTINCT "group", one, other FROM chosen').fetchall()


def tally(
    log: SearchLog, design: Design, settings: ReportSettings, now: datetime, simulated: Sequence[Span]
) -> Tally:
    """Count the `chosen` searches, and make the view `kept` of those that no robot made."""
    db = log.db
    _assign(db, design)
    db.execute(f"""CREATE TABLE long_sessions AS
        SELECT session, count(*) > {settings.max_session_searches} AS robot,
            min(arm) < max(arm) AS straddles,
            max(time) - min(time) AS length FROM assigned GROUP BY session HAVING count(*) > 1""")
    db.execute("CREATE TABLE robots AS SELECT session FROM long_sessions WHERE robot")
    straddling, longest = row(
        db, "SELECT count(*) FILTER (straddles), max(length) FROM long_sessions WHERE NOT robot"
    )
    during = " OR ".join(f"time BETWEEN '{start}' AND '{end}'" for start, end in simulated) or "false"
    first, last, simulations, unnamed = row(
        db, f"SELECT min(time), max(time), count(*) FILTER ({during}), count(*) FILTER (unnamed) FROM chosen"
    )
    quiet = min(timedelta(minutes=settings.session_minutes), QUIET_SESSIONS * (longest or timedelta()))
    # A log dated ahead of this clock is judged by its own. A simulator's sessions end when it does.
    db.execute(f"""DROP TABLE long_sessions;
        CREATE TABLE going_on AS
            SELECT DISTINCT session FROM chosen
            WHERE time > '{max(now, last or now) - quiet}' AND NOT ({during});
        CREATE VIEW kept AS
            SELECT *, session NOT IN (FROM going_on) AS finished
            FROM assigned ANTI JOIN robots USING (session)""")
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
    rule = f"sessions of more than {settings.max_session_searches} searches"
    log.remove(rule, "sessions", row(db, "SELECT count(*) FROM robots")[0])
    log.remove(rule, "searches", sum(each.robot_searches for each in totals))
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
            count(DISTINCT robots.session), count(robots.session)
        FROM assigned LEFT JOIN robots USING (session) GROUP BY arm""").fetchall()
    totals = {arm: ArmTotals(*counts) for arm, *counts in found}
    return [totals.get(arm, ArmTotals()) for arm in range(arms)]
