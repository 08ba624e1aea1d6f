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
    **{name: COLUMNS[name] for name in ("weights", "fallback", "latency")},
}

_TYPE = "ENUM('experiment', 'search', 'click', 'checkin')"

# Back and reload ask for a page again. Such a line adds nothing, unless only one of the two fell back.
_UNUSUAL = """
    WITH searched AS (
        SELECT search FROM events WHERE type = 'search'
        GROUP BY search HAVING count(*) > 1 OR max("from") > 0)
    SELECT events.rowid AS line, search, "from",
        row_number() OVER (PARTITION BY search, "from", size, fallback IS NULL ORDER BY time) > 1 AS again
    FROM events SEMI JOIN searched USING (search) WHERE type = 'search'"""

_SEVERAL = 'SELECT search FROM unusual WHERE NOT again GROUP BY search HAVING count(*) > 1 OR max("from") > 0'

# Most searches then have one line, and are not copied. In the others, each rank keeps what it first showed.
# A search of which any page fell back has no teams: its clicks may be from the control's page.
_REJOINED = f"""
    WITH gathered AS (
        SELECT search, min(session) AS session, arg_min(query, time) AS query, min(time) AS time,
            arg_min(params, time) AS params, arg_min(experiment, time) AS experiment,
            arg_min("group", time) AS "group", min(fallback) AS fallback, flatten(list(latency)) AS latency,
            count(teams) > 0 AND count(fallback) = 0 AS drafted, drafted AND count(weights) > 0 AS weighted,
            list_unique(list("from")) AS pages, count(*) - pages AS reloads,
            least(coalesce(max("from" + size) FILTER (size > 0), 0), {MAX_HITS}) AS depth,
            list_sort(list((time, "from", hits, list_resize(coalesce(teams, []), size),
                list_resize(coalesce(weights, []), size)))) AS lines
        FROM part GROUP BY search),
    ranked AS (
        SELECT *, flatten([range(line[2], line[2] + len(line[3])) FOR line IN lines]) AS ranks FROM gathered),
    placed AS (
        SELECT *, [coalesce(list_position(ranks, rank), 0) FOR rank IN range(depth)] AS places FROM ranked)
    SELECT * EXCLUDE (drafted, weighted, depth, lines, ranks, places),
        list_select(flatten([line[3] FOR line IN lines]), places) AS hits,
        if(drafted, list_select(flatten([line[4] FOR line IN lines]), places), NULL) AS teams,
        if(weighted, list_select(flatten([line[5] FOR line IN lines]), places), NULL) AS weights
    FROM placed"""

_SERVED = """
    SELECT search, session, query, params, experiment, "group", time, fallback, latency, hits, teams,
        weights, 1 AS pages
    FROM events ANTI JOIN several USING (search) WHERE type = 'search'
    UNION ALL BY NAME SELECT * EXCLUDE (reloads) FROM rejoined"""

_VISITS = """
    SELECT search, doc, min(time) AS time, max(seconds) AS seconds,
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
    db.execute(f"""CREATE TABLE events AS
        SELECT * EXCLUDE ({", ".join(map(identifier, described))})
            REPLACE ({params} AS params, coalesce("from", 0) AS "from",
                hash(search) AS search, if({whole}, type, NULL)::{_TYPE} AS type),
            len(hits)::INTEGER AS size,
            CASE WHEN type = 'experiment' THEN json_object({fields}) END AS described
        FROM {scan_json(files, _KEYS | described, log.scratch, lenient=True)}""")
    newest, timed, torn = row(
        db, "SELECT max(esltr), bool_or(type = 'checkin'), count(*) FILTER (type IS NULL) FROM events"
    )
    if newest and newest > FORMAT:
        raise InputError(f"written in format {newest} by a newer esltr. Upgrade esltr", where)
    log.remove("torn lines", "rows", torn)
    lines = "SELECT first(described ORDER BY time) FROM events WHERE type = 'experiment' GROUP BY experiment"
    log.experiments += [
        orjson.loads(line) for (line,) in db.execute(f"{lines} ORDER BY min(time)").fetchall()
    ]

    _join(log)
    db.execute("RESET preserve_insertion_order")
    cells = {name: f"source.{identifier(name)}" for name in COLUMNS if name != "line"}
    if timed:
        cells["dwell"] = "[coalesce(seconds, 0) FOR seconds IN coalesce(source.dwell, [])]"
    return select_searches(f"({_JOINED})", where, **cells)


def _join(log: SearchLog) -> None:
    """Make the view `served` and the table `clicked`, and count the lines that add nothing."""
    db = log.db
    db.execute(f"CREATE TABLE unusual AS {_UNUSUAL}; CREATE TABLE several AS {_SEVERAL}")
    (reloads,) = row(db, "DELETE FROM events WHERE rowid IN (SELECT line FROM unusual WHERE again)")
    db.execute("CREATE TABLE later AS FROM events SEMI JOIN several USING (search) WHERE type = 'search'")
    create_in_parts(db, "rejoined", "later", "search", _REJOINED)
    db.execute(f"DROP TABLE unusual; DROP TABLE later; CREATE VIEW served AS {_SERVED}")
    db.execute(f"CREATE TABLE visits AS {_VISITS}")
    create_in_parts(db, "clicked", "(FROM visits WHERE times > 0)", "search", _CLICKED)
    lines, visits = row(
        db,
        """SELECT coalesce(sum(times), 0), count(*) FROM visits
        SEMI JOIN (SELECT search FROM events WHERE type = 'search') USING (search) WHERE times > 0""",
    )
    clicks, strays = row(db, "SELECT coalesce(sum(times), 0), sum(checkins) FILTER (times = 0) FROM visits")
    db.execute("DROP TABLE visits")
    log.remove("reloads", "rows", reloads + row(db, "SELECT coalesce(sum(reloads), 0) FROM rejoined")[0])
    log.remove("repeated clicks", "clicks", lines - visits)
    log.remove("orphan clicks", "clicks", clicks - lines)
    log.remove("orphan check-ins", "rows", strays)
