"""The cleaning that labels and the report share: which searches of a log are not evidence.

A log is parsed only once. So its reader stores the TRAITS of each search beside whatever else it needs,
and `removals` works on those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from esltr.logs import robots
from esltr.logs.database import Database, Table, count, literal, repeated, row, stored
from esltr.logs.searchlog import REHEARSAL, SearchLog

FEWEST_MOMENTS = 10
"""Equal searches at so many different times, with no single one among them, are no coincidence."""

_CLICKED = "[event.doc FOR event IN events IF event.type = 'click']"

TRAITS = {
    "session": "if(session IS NULL, NULL, hash(session))",
    "time": "time",
    "rehearsal": f"starts_with(source, '{REHEARSAL}') IS true",
    "query_key": "hash(query)",
    # The query and what was clicked; null without a click. Only searches with a time are compared.
    "choice": f"if(time IS NOT NULL AND events[1].type = 'click', hash(query, {_CLICKED}), NULL)",
    "instant": f"""(events[1].type = 'click' AND events[1].time > time
        AND events[1].time < time + INTERVAL {robots.QUICKEST_CLICK_MS} MILLISECONDS) IS true""",
    # What the copies of one search have in common, and what a later copy may have more of.
    "identity": """if(time IS NULL, 0,
        hash(session, time, "group", query_key, params, hits[1], len(hits), choice))""",
    "detail": """if(time IS NULL OR len(events) = 0, 0,
        len(events) + coalesce(list_sum([event.value FOR event IN events]), 0))""",
}
"""Columns for `removals`, as SQL on a log's searches."""

SELECT_TRAITS = ", ".join(f"{sql} AS {name}" for name, sql in TRAITS.items())


@dataclass(frozen=True)
class Rule:
    name: str
    """Its line in the ledger."""
    select: Callable[[Table], str]
    """Gives a SELECT of the `row` of each search to remove, from those that the earlier rules left."""
    robot: bool = False


def removals(log: SearchLog, searches: Table, max_session_searches: int | None) -> Table:
    """The searches to leave out, of these that have the TRAITS and each their own `row`.

    Beside its `row`, each has the rule that `removed` it, and whether that rule is about a `robot`. They also
    go into the log's ledger. Without `max_session_searches`, copies and robots stay.
    """
    found = stored(log.db, f"SELECT row, '' AS removed, true AS robot FROM {searches} LIMIT 0")
    for rule in _rules(log, max_session_searches):
        kept = f"(FROM {searches} ANTI JOIN {found} USING (row))" if count(log.db, found) else searches
        rows = f"SELECT row, {literal(rule.name)}, {rule.robot} FROM ({rule.select(kept)})"
        log.remove(rule.name, "searches", row(log.db, f"INSERT INTO {found} {rows}")[0])
    return found


def _rules(log: SearchLog, most: int | None) -> list[Rule]:
    db = log.db

    def sessions_with(sign: Callable[[Table], str], searches: Table) -> str:
        signs = stored(db, sign(searches))
        return robots.whole_sessions(searches, signs) if count(db, signs) else f"FROM {signs}"

    always = [
        Rule(
            "days outside since and until", lambda kept: f"SELECT row FROM {kept} WHERE {log.on_other_days}"
        ),
        Rule("rehearsals", _rehearsals),
    ]
    if not most:
        return always
    return [
        *always,
        Rule("repeated events", partial(_copies, db)),
        Rule(f"sessions of more than {most} searches", partial(robots.long_sessions, db, most=most), True),
        Rule("sessions that click faster than a person", partial(sessions_with, robots.instant_clicks), True),
        Rule(
            "bursts of sessions that all click alike",
            partial(sessions_with, partial(robots.bursts, db)),
            True,
        ),
    ]


def _rehearsals(searches: Table) -> str:
    """Rehearsals count only in a log that has nothing else, such as the demo's."""
    return f"SELECT row FROM {searches} WHERE rehearsal AND EXISTS (FROM {searches} WHERE NOT rehearsal)"


def _copies(db: Database, searches: Table) -> str:
    """All but the fullest of a search's copies. A tracker may send a search again as its dwell grows.

    Equal searches are copies if they share a session, or a time that is finer than a second. Otherwise two
    people may have done the same. Then they are copies only if all searches of that hour are repeated.
    """
    timed = f"(SELECT *, date_trunc('hour', time) AS hour FROM {searches} WHERE time IS NOT NULL)"
    twice = repeated(db, f"SELECT identity FROM {searches} WHERE identity <> 0")
    if not count(db, twice):
        return "SELECT 0 AS row LIMIT 0"
    equal = stored(
        db, f"SELECT identity, count(*) AS times FROM {timed} WHERE identity IN (FROM {twice}) GROUP BY ALL"
    )
    return f"""
        WITH doubtful AS (
            SELECT identity, time, hour, coalesce(times, 1) AS times
            FROM {timed} LEFT JOIN {equal} USING (identity)
            WHERE session IS NULL AND time = date_trunc('second', time)),
        hours AS (SELECT hour, min(times) AS exports FROM doubtful GROUP BY hour),
        moments AS (
            SELECT count(DISTINCT time) FROM doubtful SEMI JOIN (FROM hours WHERE exports > 1) USING (hour))
        SELECT row FROM {timed} JOIN {equal} USING (identity) LEFT JOIN hours USING (hour)
        QUALIFY row_number() OVER (PARTITION BY identity ORDER BY detail DESC, row) > CASE
            WHEN session IS NOT NULL OR time > date_trunc('second', time) THEN 1
            WHEN (FROM moments) >= {FEWEST_MOMENTS} THEN ceil(times / exports) ELSE times END"""
