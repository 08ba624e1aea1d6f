"""The gateway's log: a line for each page served, each click, each check-in and each conversion."""

from collections.abc import Sequence
from pathlib import Path

import orjson

from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.logs.checkins import with_dwell
from esltr.logs.database import Table, drop, identifier, literal, row, stored, stored_in_parts
from esltr.logs.lines import readable
from esltr.logs.searchlog import COLUMNS, Bypass, SearchLog, event, select_searches
from esltr.logs.served import join_pages
from esltr.logs.simulations import marked, simulated_sql
from esltr.logs.sources import scan_json

FORMAT = 2

_OF_A_PAGE = ("session", "source", "experiment", "group", "hits", "teams", "weights", "fallback", "latency")
_OF_AN_EXPERIMENT = ("name", "draft", "groups", "sample", "control", "ranker_order", "models")
_KEYS = {
    "esltr": "INTEGER",
    "time": "TIMESTAMP",
    "from": "INTEGER",
    "seconds": "DOUBLE",
    "value": "DOUBLE",
    "count": "BIGINT",
    **dict.fromkeys(("type", "search", "query", "doc", "order", "reason"), "VARCHAR"),
    **dict.fromkeys(("params", *_OF_AN_EXPERIMENT), "JSON"),
    **{name: COLUMNS[name] for name in _OF_A_PAGE},
}


def read_lines(log: SearchLog, lines: Table, files: Sequence[Path], where: str) -> str:
    """A SELECT of the searches in this table of lines. What else the lines tell goes to the log."""
    newest, torn = row(log.db, f"SELECT max(esltr), count(*) FILTER (kind IS NULL) FROM {lines}")
    if newest and newest > FORMAT:
        raise InputError(f"written in format {newest} by a newer esltr. Upgrade esltr", where)
    log.remove("torn lines", "rows", torn)
    _read_experiments(log, lines)
    return select_served(log, f"(SELECT rowid AS line, * FROM {lines})", files, where)


def select_served(log: SearchLog, lines: Table, files: Sequence[Path], where: str) -> str:
    """A SELECT of the searches, each with its pages joined and its events beside it."""
    log.conversions.append(f"""(
        SELECT text ->> 0 AS type, search, session, time, text ->> 1 AS doc, number AS value, "order"
        FROM {lines} WHERE kind = 'conversion')""")
    searches, events = join_pages(
        log,
        f"(SELECT text AS query, * FROM {lines} WHERE kind = 'search')",
        f"""(SELECT line, esltr, search, kind AS type, time, text AS doc, number FROM {lines}
            WHERE kind IN ('click', 'checkin'))""",
    )
    clicks = _clicks(log, searches, events, simulated_sql(files))
    cells = {name: f"raw.{identifier(name)}" for name in COLUMNS if name not in ("id", "line")}
    joined = f"(FROM {searches} LEFT JOIN {clicks} USING (search))"
    return marked(select_searches(joined, where, id="raw.search", **cells), files)


def select_lines(log: SearchLog, files: Sequence[Path]) -> str:
    """A SELECT of all lines. The `kind` of a torn one is null.

    A column takes memory even where it is null, so the types of line share `text` and `number`. With `shape`,
    reloads are found without reading their lists again.
    """
    if not files:
        files = [log.scratch / "empty.jsonl"]
        files[0].touch()
    described = ", ".join(f"'{key}', {identifier(key)}" for key in ("experiment", "time", *_OF_AN_EXPERIMENT))
    params = log.params_sql({name: f"params ->> {literal(name)}" for name in log.params})
    return f"""
        SELECT esltr, time, if(search IS NULL, NULL, hash(search)) AS search, coalesce("from", 0) AS "from",
            {params} AS params,
            {", ".join(map(identifier, _OF_A_PAGE))}, hash(hits, teams, fallback IS NULL) AS shape,
            CASE WHEN type IN ('experiment', 'bypass') THEN type
                WHEN type = 'search' THEN if(search IS NOT NULL AND hits IS NOT NULL, type, NULL)
                WHEN type IN ('click', 'checkin') THEN if(search IS NOT NULL, type, NULL)
                WHEN type IS NOT NULL AND doc IS NOT NULL THEN 'conversion'
                END::ENUM('experiment', 'bypass', 'search', 'click', 'checkin', 'conversion') AS kind,
            CASE type WHEN 'search' THEN query WHEN 'bypass' THEN reason
                WHEN 'experiment' THEN json_object({described})::VARCHAR
                ELSE if(kind = 'conversion', json_array(type, doc)::VARCHAR, doc) END AS text,
            coalesce(seconds, count, value) AS number, "order"
        FROM {scan_json((readable(file, log.scratch, torn=True) for file in files), _KEYS, lenient=True)}"""


def _read_experiments(log: SearchLog, lines: Table) -> None:
    """Add the experiments, their periods and the searches that bypassed them to the log."""
    latest: dict[str, Json] = {}
    described = f"SELECT text FROM {lines} WHERE kind = 'experiment' ORDER BY time, text"
    for (text,) in log.db.execute(described).fetchall():
        line = orjson.loads(text)
        before = latest.get(line["experiment"])
        if not before:
            log.experiments.append(line)
        if not before or any(line[key] != before[key] for key in ("groups", "sample")):
            log.periods.append(line)
        latest[line["experiment"]] = line
    bypasses = f"""SELECT experiment, text, coalesce(sum(number), 0)::BIGINT
        FROM (SELECT DISTINCT time, experiment, text, number FROM {lines} WHERE kind = 'bypass')
        GROUP BY ALL ORDER BY ALL"""
    log.bypasses += [Bypass(*each) for each in log.db.execute(bypasses).fetchall()]


def _clicks(log: SearchLog, searches: Table, events: Table, simulated: str) -> Table:
    """The `events` of each `search` that has a click. The lines that add nothing are counted."""
    db = log.db
    visits = stored(
        db,
        f"""SELECT search, doc, min(time) AS time, max(number) AS seconds, min(esltr) AS format,
            count(*) FILTER (type = 'click')::INTEGER AS clicks,
            count(*) FILTER (type = 'checkin')::INTEGER AS checkins
        FROM {events} GROUP BY ALL""",
    )
    clicked = f"(FROM {visits} WHERE clicks > 0)"
    log.add_orphans(f"SELECT search, time, 1 AS clicks FROM {clicked} ANTI JOIN {searches} USING (search)")
    repeats, strays = row(
        db, f"SELECT sum(clicks - 1) FILTER (clicks > 1), sum(checkins) FILTER (clicks = 0) FROM {visits}"
    )
    log.remove("repeated clicks", "clicks", repeats)
    log.remove("orphan check-ins", "rows", strays)
    dwells = with_dwell(f"(SELECT *, {simulated} AS simulated FROM {clicked})")
    timed = stored(db, f"SELECT search, time, doc, dwell FROM {dwells}")
    drop(db, visits)
    click = event("'click'", "visit[2]", "visit[3]", "visit[1]")
    listed = f"[{click} FOR visit IN list_sort(list((time, doc, dwell)))]"
    clicks = stored_in_parts(
        db, timed, "search", lambda part: f"SELECT search, {listed} AS events FROM {part} GROUP BY search"
    )
    drop(db, timed)
    return clicks
