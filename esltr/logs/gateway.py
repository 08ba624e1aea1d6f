"""The gateway's log: a line for each page served, each click and each check-in."""

from collections.abc import Sequence
from pathlib import Path

import orjson

from esltr.core.errors import InputError
from esltr.logs.database import create_in_parts, identifier, literal, row
from esltr.logs.searchlog import COLUMNS, SearchLog, select_searches
from esltr.logs.served import SHAPE, join_pages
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
    **{name: COLUMNS[name] for name in ("weights", "fallback", "latency")},
}

_TYPE = "ENUM('experiment', 'search', 'click', 'checkin')"

_VISITS = """
    SELECT search, text AS doc, min(time) AS time, max(seconds) AS seconds,
        count(*) FILTER (type = 'click')::INTEGER AS times,
        count(*) FILTER (type = 'checkin')::INTEGER AS checkins
    FROM events WHERE type IN ('click', 'checkin') GROUP BY ALL"""

_CLICKED = "SELECT search, list_sort(list((time, doc, seconds))) AS visits FROM part GROUP BY search"

_JOINED = """
    SELECT *, [v[2] FOR v IN visits] AS clicks, [v[3] FOR v IN visits] AS dwell
    FROM served LEFT JOIN clicked USING (search)"""


def is_gateway_log(source: Source) -> bool:
    return source.kind == "json" and "esltr" in source.names


def read_gateway(log: SearchLog, files: Sequence[Path], where: str) -> str:
    """A SELECT of the searches, each with its pages joined and its clicks and their dwell beside it."""
    db = log.db
    described = dict.fromkeys(("name", "draft", "groups", "control", "ranker_order", "models"), "JSON")
    fields = ", ".join(f"'{name}', {identifier(name)}" for name in ("experiment", "time", *described))
    params = log.params_sql({name: f"params ->> {literal(name)}" for name in log.params})
    whole = """type = 'experiment'
        OR search IS NOT NULL AND if(type = 'search', hits IS NOT NULL, type IN ('click', 'checkin'))"""
    db.execute("SET preserve_insertion_order = false")  # lines have times, and keeping order is slow
    # A column of text takes 16 bytes even where it is null, so the kinds of line share one.
    db.execute(f"""CREATE TABLE events AS
        SELECT * EXCLUDE (query, doc, {", ".join(map(identifier, described))})
            REPLACE ({params} AS params, coalesce("from", 0) AS "from",
                hash(search) AS search, if({whole}, type, NULL)::{_TYPE} AS type),
            {SHAPE} AS shape,
            CASE type WHEN 'experiment' THEN json_object({fields})::VARCHAR
                WHEN 'search' THEN query ELSE doc END AS text
        FROM {scan_json(files, _KEYS | described, log.scratch, lenient=True)}""")
    newest, timed, torn = row(
        db, "SELECT max(esltr), bool_or(type = 'checkin'), count(*) FILTER (type IS NULL) FROM events"
    )
    if newest and newest > FORMAT:
        raise InputError(f"written in format {newest} by a newer esltr. Upgrade esltr", where)
    log.remove("torn lines", "rows", torn)
    lines = "SELECT first(text ORDER BY time) FROM events WHERE type = 'experiment' GROUP BY experiment"
    log.experiments += [
        orjson.loads(line) for (line,) in db.execute(f"{lines} ORDER BY min(time)").fetchall()
    ]

    join_pages(log)
    _gather_clicks(log)
    db.execute("RESET preserve_insertion_order")
    cells = {name: f"source.{identifier(name)}" for name in COLUMNS if name != "line"}
    if timed:
        cells["dwell"] = "[coalesce(seconds, 0) FOR seconds IN coalesce(source.dwell, [])]"
    return select_searches(f"({_JOINED})", where, **cells)


def _gather_clicks(log: SearchLog) -> None:
    """Make the table `clicked`, and count the events that add nothing."""
    db = log.db
    db.execute(f"CREATE TABLE visits AS {_VISITS}")
    create_in_parts(db, "clicked", "(FROM visits WHERE times > 0)", "search", _CLICKED)
    lines, visits = row(
        db,
        """SELECT coalesce(sum(times), 0), count(*) FROM visits
        SEMI JOIN (SELECT search FROM served) USING (search) WHERE times > 0""",
    )
    clicks, strays = row(db, "SELECT coalesce(sum(times), 0), sum(checkins) FILTER (times = 0) FROM visits")
    db.execute("DROP TABLE visits")
    log.remove("repeated clicks", "clicks", lines - visits)
    log.remove("orphan clicks", "clicks", clicks - lines)
    log.remove("orphan check-ins", "rows", strays)
