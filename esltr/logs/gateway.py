"""The gateway's log: a line for each page served, each click and each check-in."""

from collections.abc import Sequence
from pathlib import Path

import orjson

from esltr.core.errors import InputError
from esltr.logs.database import create_in_parts, identifier, literal, row
from esltr.logs.searchlog import COLUMNS, MAX_HITS, SearchLog, select_searches
from esltr.logs.sources import Source, scan_json

FORMAT = 1

_KEYS = {
    "esltr": "INTEGER",
    "type": "VARCHAR",
    "time": "TIMESTAMP",
    "search": "VARCHAR",
    "from": "INTEGER",
    "doc": "VARCHAR",
    "seconds": "DOUBLE",
    "params": "JSON",
    **{name: COLUMNS[name] for name in ("session", "query", "experiment", "group", "hits", "teams")},
    **{name: COLUMNS[name] for name in ("fallback", "latency")},
}

# Nearly every search has one line, which needs no joining. Of the others, each rank keeps what it first showed.
_JOINED = f"""
    WITH pages AS NOT MATERIALIZED (FROM part WHERE type = 'search'),
    several AS (SELECT search FROM pages GROUP BY search HAVING count(*) > 1 OR max("from") > 0),
    later AS (FROM pages SEMI JOIN several USING (search)),
    placed AS (
        SELECT search, rank, first((doc, team) ORDER BY time, doc) AS shown FROM (
            SELECT search, time, unnest(hits) AS doc, unnest(teams) AS team,
                "from" + generate_subscripts(hits, 1) AS rank FROM later)
        WHERE rank <= {MAX_HITS} GROUP BY ALL),
    filled AS (
        SELECT search, list(shown[1] ORDER BY rank) AS hits, list(shown[2] ORDER BY rank) AS teams
        FROM (SELECT search, unnest(generate_series(1, max(rank))) AS rank FROM placed GROUP BY search)
        LEFT JOIN placed USING (search, rank) GROUP BY search),
    served AS (
        SELECT search, session, query, params, experiment, "group", time, fallback, latency, hits, teams,
            1 AS pages, 0 AS reloads
        FROM pages ANTI JOIN several USING (search)
        UNION ALL BY NAME
        SELECT * EXCLUDE (drafted, hits, teams), coalesce(hits, []) AS hits, if(drafted, teams, NULL) AS teams
        FROM (
            SELECT search, min(session) AS session, first(query ORDER BY time) AS query, min(time) AS time,
                first(params ORDER BY time) AS params, first(experiment ORDER BY time) AS experiment,
                first("group" ORDER BY time) AS "group", min(fallback) AS fallback,
                flatten(list(latency ORDER BY time)) AS latency, count(teams) > 0 AS drafted,
                count(DISTINCT "from") AS pages, count(*) - pages AS reloads
            FROM later GROUP BY search) LEFT JOIN filled USING (search)),
    visits AS (
        SELECT search, doc, min(time) AS time, max(seconds) AS seconds,
            count(*) FILTER (type = 'click') AS times, count(*) FILTER (type = 'checkin') AS checkins
        FROM part WHERE type IN ('click', 'checkin') GROUP BY ALL),
    visited AS (
        SELECT search, list_sort(list((time, doc, seconds)) FILTER (times > 0)) AS visits,
            sum(times)::INTEGER AS click_lines, sum(checkins) FILTER (times = 0)::INTEGER AS stray_checkins
        FROM visits GROUP BY search)
    SELECT * EXCLUDE (visits), len(visits) AS visited, [v[2] FOR v IN kept] AS clicks, [v[3] FOR v IN kept] AS dwell
    FROM (SELECT *, [v FOR v IN visits IF list_contains(hits, v[2])] AS kept
        FROM served FULL JOIN visited USING (search))"""


def is_gateway_log(source: Source) -> bool:
    return source.kind == "json" and "esltr" in source.names


def read_gateway(log: SearchLog, files: Sequence[Path], where: str) -> str:
    """A SELECT of the searches, each with its pages joined and its clicks and their dwell beside it."""
    db = log.db
    described = dict.fromkeys(("name", "draft", "groups", "control", "ranker_order", "models"), "JSON")
    fields = ", ".join(f"'{name}', {identifier(name)}" for name in ("experiment", "time", *described))
    params = log.params_sql({name: f"params ->> {literal(name)}" for name in log.params})
    db.execute(f"""CREATE TABLE events AS
        SELECT * EXCLUDE ({", ".join(map(identifier, described))})
            REPLACE ({params} AS params, coalesce("from", 0) AS "from"),
            CASE WHEN type = 'experiment' THEN json_object({fields}) END AS described
        FROM {scan_json(files, _KEYS | described, log.scratch, lenient=True)}""")
    newest, timed = row(db, "SELECT max(esltr), bool_or(type = 'checkin') FROM events")
    if newest and newest > FORMAT:
        raise InputError(f"written in format {newest} by a newer esltr. Upgrade esltr", where)
    whole = "type = 'experiment' OR search IS NOT NULL AND if(type = 'search', hits, [doc])[1:1] IS NOT NULL"
    log.remove("torn lines", "rows", row(db, f"DELETE FROM events WHERE ({whole}) IS NOT true")[0])
    lines = "SELECT first(described ORDER BY time) FROM events WHERE type = 'experiment' GROUP BY experiment"
    log.experiments += [
        orjson.loads(line) for (line,) in db.execute(f"{lines} ORDER BY min(time)").fetchall()
    ]

    create_in_parts(db, "gateway", "events", "search", f"SELECT * EXCLUDE (kept) FROM ({_JOINED})")
    db.execute("DROP TABLE events")
    for rule, unit, amount in (
        ("reloads", "rows", "sum(reloads)"),
        ("repeated clicks", "clicks", "sum(click_lines - visited) FILTER (pages > 0)"),
        ("clicks on documents not shown", "clicks", "sum(visited - len(clicks)) FILTER (pages > 0)"),
        ("orphan clicks", "clicks", "sum(click_lines) FILTER (pages IS NULL)"),
        ("orphan check-ins", "rows", "sum(stray_checkins)"),
    ):
        log.remove(rule, unit, row(db, f"SELECT {amount} FROM gateway")[0])
    cells = {name: f"source.{identifier(name)}" for name in COLUMNS if name != "line"}
    if timed:
        cells["dwell"] = "[coalesce(seconds, 0) FOR seconds IN coalesce(source.dwell, [])]"
    return select_searches("(FROM gateway WHERE pages > 0)", where, **cells)
