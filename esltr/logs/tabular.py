"""Logs that are one table: a row for each search, or a row for each result shown."""

from collections.abc import Sequence
from pathlib import Path

from esltr.core.errors import InputError
from esltr.core.settings.labels import Column, LogFormat
from esltr.logs.cells import time_sql
from esltr.logs.database import count, create_in_parts, identifier, literal, row
from esltr.logs.searchlog import SearchLog, select_searches
from esltr.logs.sources import Source

SPELLINGS: dict[Column, tuple[str, ...]] = {
    "query": ("query", "query_text", "keywords", "user_query", "search_query", "search_term"),
    "hits": ("hits",),
    "clicks": ("clicks",),
    "teams": ("teams",),
    "dwell": ("dwell", "dwell_time", "dwell_seconds"),
    "session": ("session", "session_id", "sess_id"),
    "time": ("time", "timestamp", "datetime", "date"),
    "group": ("group",),
    "search": ("search", "search_id"),
    "doc": ("doc", "doc_id", "document", "document_id", "product_id", "item_id"),
    "rank": ("rank", "position"),
    "clicked": ("clicked", "click", "is_clicked", "clicks"),
    "team": ("team",),
}
_SHARED: tuple[Column, ...] = ("query", "dwell", "session", "time", "group")
_LISTS = ("hits", "clicks", "dwell", "teams")


def own_name(source: Source, format: LogFormat, column: Column) -> str | None:
    mapped = format.columns.get(column)
    return source.find(mapped) if mapped else source.find(*SPELLINGS[column])


def read_searches(log: SearchLog, source: Source, files: Sequence[Path], where: str) -> str:
    """A SELECT of the searches in files with a row for each."""
    hits = own_name(source, log.format, "hits") or ""
    for record in source.sample:
        if isinstance(listed := record.get(hits), list) and any(isinstance(h, dict | list) for h in listed):
            raise InputError(f"`{hits}` should be a list of document ids, not of objects", where)
    if source.kind != "json":
        _require(log, source, where, "clicks")
    scan, cells = _scan(log, source, files, where, (*_SHARED, "hits", "clicks", "teams"), _LISTS)
    if source.kind == "csv":
        for name in cells.keys() & _LISTS:
            cells[name] = f"as_list({cells[name]}, {_place(where, name)})"
        if "teams" in cells:
            cells["teams"] = f"nullif({cells['teams']}, [])"
    if dwell := cells.get("dwell"):
        cells[
            "dwell"
        ] = f"""CASE WHEN len({dwell}) > 0 AND len({dwell}) <> coalesce(len({cells["clicks"]}), 0)
            THEN refuse({cells["query"]}, {literal(f"{where}: a search")},
                ' as its query, and not one dwell for each click. Write null where it is unknown')
            ELSE list_transform({dwell}, lambda cell: {_seconds(log, "cell", where)}) END"""
    return select_searches(scan, where, **cells)


def read_results(log: SearchLog, source: Source, files: Sequence[Path], where: str, table: str) -> str:
    """A SELECT of the searches in files with a row for each result. They are gathered in `table`."""
    _require(log, source, where, "rank", "clicked")
    db = log.db
    wanted: tuple[Column, ...] = (*_SHARED, "search", "doc", "rank", "clicked", "team")
    scan, cells = _scan(log, source, files, where, wanted, ())
    cells["doc"] = f"as_id({cells['doc']}, {_place(where, 'doc')})"
    cells["rank"] = f"as_number({cells['rank']}, {_place(where, 'rank')})::FLOAT"
    cells["clicked"] = f"as_flag({cells['clicked']}, {_place(where, 'clicked')})"
    cells["dwell"] = _seconds(log, cells.get("dwell", "NULL::VARCHAR"), where)
    cells.setdefault("time", "NULL::TIMESTAMP")
    chosen = [f"{cells.get(name, 'NULL::VARCHAR')} AS {identifier(name)}" for name in (*wanted, "params")]
    db.execute(f"CREATE TABLE shown AS SELECT {', '.join(chosen)} FROM {scan} AS source")
    unplaced = row(db, "DELETE FROM shown WHERE doc IS NULL OR rank IS NULL")[0]
    log.remove("results without a document or a rank", "rows", unplaced)

    key = "search, session, query, CASE WHEN search IS NULL THEN time END"
    _gather(log, table, "(SELECT *, rowid AS line FROM shown)", key)
    # Without an id or a time, a rank that comes twice is the same query searched again.
    twice = "(ranks < len(hits) OR time IS NULL AND search IS NULL AND ranks < rows)"
    if count(db, f"{table} WHERE {twice}"):
        db.execute(f"""DROP TABLE {table}; CREATE TABLE runs AS
            SELECT *, sum(starts) OVER (PARTITION BY {key} ORDER BY line) AS run FROM (
                SELECT *, rowid AS line, coalesce(rank < lag(rank) OVER w OR rank = lag(rank) OVER w
                    AND (doc <> lag(doc) OVER w OR time IS NULL AND search IS NULL), true)::INTEGER AS starts
                FROM shown WINDOW w AS (PARTITION BY {key} ORDER BY rowid))""")
        _gather(log, table, "runs", f"{key}, run")
    first = min(1, row(db, "SELECT coalesce(min(rank), 1) FROM shown")[0])
    db.execute("DROP TABLE shown; DROP TABLE IF EXISTS runs")

    total, repeats = row(db, f"SELECT count(*), sum(rows - len(hits)) FROM {table}")
    log.remove("repeated events", "rows", repeats)
    if 2 * count(db, f"{table} WHERE deepest - {first} + 1 > ranks") > total:
        raise InputError(
            "most searches have gaps in their ranks. The log needs a row for each result shown, clicked or "
            "not, and a `search` column that is the same on all the rows of one search",
            where,
        )
    names = ("query", "hits", "clicks", "dwell", "session", "time", "group", "teams", "params", "line")
    return select_searches(table, where, **{name: f"source.{identifier(name)}" for name in names})


def _gather(log: SearchLog, table: str, rows: str, key: str) -> None:
    """One row for each `key`. Clicks are in the order of their rows' times, and then of rank."""
    select = f"""
        WITH gathered AS (
            SELECT query, session, any_value(search) AS search, min(time) AS time, min("group") AS "group",
                min(params) AS params, min(line) AS line, count(*) AS rows, max(rank) AS deepest,
                count(team) > 0 AS drafted,
                list_sort(list((rank, doc, team))) AS shown,
                list_sort(list((time, rank, doc, dwell)) FILTER (clicked)) AS chosen
            FROM part GROUP BY {key}),
        ranked AS (SELECT *, list_unique([r[1] FOR r IN shown]) AS ranks FROM gathered),
        once AS (SELECT * REPLACE (if(ranks = rows, shown, list_sort(list_distinct(shown))) AS shown)
            FROM ranked)
        SELECT * EXCLUDE (shown, chosen, drafted), [r[2] FOR r IN shown] AS hits,
            CASE WHEN drafted THEN [r[3] FOR r IN shown] END AS teams,
            [c[3] FOR c IN chosen] AS clicks, [c[4] FOR c IN chosen] AS dwell
        FROM once"""
    create_in_parts(log.db, table, rows, "query", select)


def _scan(
    log: SearchLog,
    source: Source,
    files: Sequence[Path],
    where: str,
    wanted: Sequence[Column],
    lists: Sequence[str],
) -> tuple[str, dict[str, str]]:
    """SQL for the files as a table, and for each wanted column that they have."""
    names: dict[str, str | None] = {column: own_name(source, log.format, column) for column in wanted}
    params = {name: source.find(name) for name in log.params}
    if source.kind == "json":  # a key may first appear below the lines that were sampled
        names |= {column: log.format.columns.get(column, column) for column in wanted if not names[column]}
        params = {name: own or name for name, own in params.items()}
    else:
        _require(log, source, where, *(column for column in wanted if column in log.format.columns))
    types = {own: "VARCHAR[]" if name in lists else "VARCHAR" for name, own in names.items() if own}
    types |= {own: "VARCHAR" for own in params.values() if own}
    for own in types:
        if source.names.count(own) > 1:
            raise InputError(f"two columns are named `{own}`. Rename or delete one", where)
    scan = source.scan(files, types, log.scratch)
    cells = {name: f"source.{identifier(own)}" for name, own in names.items() if own}
    cells["params"] = log.params_sql({n: f"source.{identifier(own)}" for n, own in params.items() if own})
    if "time" in cells:
        cells["time"] = time_sql(log.db, scan, cells["time"], log.format.time_format, where)
    for name in cells.keys() & {"session", "search", "group", "team"}:
        cells[name] = f"as_id({cells[name]}, {_place(where, name)})"
    return scan, cells


def _require(log: SearchLog, source: Source, where: str, *columns: Column) -> None:
    for column in columns:
        if not own_name(source, log.format, column):
            raise InputError(
                f"there is no column `{log.format.columns.get(column, column)}`, only "
                f"{', '.join(source.names)}. Give the log's name for it as log_format.columns.{column}",
                where,
            )


def _seconds(log: SearchLog, cell: str, where: str) -> str:
    """A negative dwell, which some trackers write for none, is unknown."""
    scale = 1000 if log.format.dwell_unit == "ms" else 1
    return f"nullif(greatest(as_number({cell}, {_place(where, 'dwell')}) / {scale}, -1e-9), -1e-9)"


def _place(where: str, column: str) -> str:
    return literal(f"{where}: the column {column}")
