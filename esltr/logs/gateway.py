"""The gateway's log: a line for each page served, each click, each check-in and each conversion."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from itertools import chain
from pathlib import Path

import orjson

from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.core.progress import task
from esltr.logs.checkins import with_dwell
from esltr.logs.conversions import with_conversions
from esltr.logs.database import Database, Table, drop, identifier, literal, row, stored, stored_in_parts
from esltr.logs.days import Day, Select, finished_days, made, rows_of, save
from esltr.logs.lines import readable
from esltr.logs.searchlog import COLUMNS, Bypass, SearchLog, event, select_searches
from esltr.logs.served import join_pages
from esltr.logs.sharing import shared_lines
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


def read_gateway(log: SearchLog, files: Sequence[Path], where: str, others: Sequence[str]) -> str:
    """A SELECT of the searches that are not saved with a finished day. Those that are go to `log.finished`.

    `others` are the SELECTs of the log's other searches.
    """
    days, rest = finished_days(files, log.scratch)
    lines = stored(log.db, _lines(log, rest or [_empty(log)]))
    if days:
        with task("Compacting finished days"):
            days = made(
                log.db,
                [day.given(log.params) for day in days],
                "lines",
                lambda db, day, file: save(db, _lines(log, day.logs), file),
            )
        keyed = [f'(SELECT id AS search, session, NULL::VARCHAR AS "order" FROM ({each}))' for each in others]
        shared = shared_lines(log.db, days, [lines, *log.conversions, *keyed])
        log.db.execute(f"INSERT INTO {lines} FROM {rows_of(shared)}")
        alone = partial(_alone, log, files, where)
        log.saved = partial(alone, days, 1)
        log.reopened = alone(shared, -1, "reopened", lambda rows: f"SELECT id FROM {rows}")
    newest, torn = row(log.db, f"SELECT max(esltr), count(*) FILTER (kind IS NULL) FROM {lines}")
    if newest and newest > FORMAT:
        raise InputError(f"written in format {newest} by a newer esltr. Upgrade esltr", where)
    log.remove("torn lines", "rows", torn)
    _read_experiments(log, lines)
    return _searches(files, where, log, f"(SELECT rowid AS line, * FROM {lines})")


def _searches(files: Sequence[Path], where: str, log: SearchLog, lines: Table) -> str:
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


def _alone(
    log: SearchLog,
    files: Sequence[Path],
    where: str,
    days: Sequence[Day],
    sign: int,
    name: str,
    select: Select,
) -> list[Day]:
    """What a SELECT makes of each day's searches, as if the log had no other lines.

    What that reading leaves out is added to the ledger, or with a `sign` of -1 taken from it.
    """

    def write(db: Database, day: Day, file: Path) -> None:
        own = SearchLog(db, log.scratch, log.format, log.params)
        lines = f"(SELECT file_row_number AS line, * FROM {day.rows} WHERE esltr = {FORMAT})"
        searches = with_conversions(own, f"({_searches(files, where, own, lines)})")
        save(db, select(searches), file, [astuple(line) for line in own.ledger])

    settings = select("searches"), log.format.conversion_hours, simulated_sql(files)
    days = made(log.db, [day.given(settings) for day in days], name, write)
    ledger = Counter({(line.rule, line.unit): 0 for line in log.removed})
    for rule, unit, count in chain.from_iterable(day.note for day in days):
        ledger[rule, unit] += sign * count
    log.enter(ledger)
    return days


def _empty(log: SearchLog) -> Path:
    (file := log.scratch / "empty.jsonl").touch()
    return file


def _lines(log: SearchLog, files: Sequence[Path]) -> str:
    """A SELECT of all lines. The `kind` of a torn one is null.

    A column takes memory even where it is null, so the types of line share `text` and `number`. With `shape`,
    reloads are found without reading their lists again.
    """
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
