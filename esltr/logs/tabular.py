"""Logs that are one table: a row for each search, or a row for each result shown."""

import re
from collections.abc import Sequence
from pathlib import Path

from esltr.core.errors import InputError
from esltr.core.progress import note
from esltr.core.settings.labels import Column
from esltr.logs.cells import place, seconds_sql, time_sql
from esltr.logs.conversion_cells import CONVERSION_COLUMNS, conversions_in, conversions_of_result
from esltr.logs.database import count, identifier, row
from esltr.logs.names import own_name
from esltr.logs.rebuilding import with_rebuilt_pages
from esltr.logs.runs import gather
from esltr.logs.searchlog import SearchLog, checked, event, select_searches
from esltr.logs.sources import Source

_SHARED: tuple[Column, ...] = ("query", "dwell", "session", "time", "group", "source")
_LISTS = ("hits", "clicks", "dwell", "teams")
_FAULTS = {
    "len(dwell) NOT IN (0, len(clicks))": "'not one dwell for each click. Write null where it is unknown'",
    """CASE WHEN len(clicks) = len(hits) THEN len(hits) > 2
        AND list_has_all(['0', '1', 'false', 'true'], clicks) AND NOT list_has_all(hits, clicks) END""": (
        "'flags as its clicks. Write the ids of the clicked documents'"
    ),
}


def read_searches(log: SearchLog, source: Source, files: Sequence[Path], where: str) -> str:
    """A SELECT of the searches in files with a row for each."""
    hits = own_name(source, log.format, "hits") or ""
    for record in source.sample:
        if isinstance(listed := record.get(hits), list) and any(isinstance(h, dict | list) for h in listed):
            raise InputError(f"`{hits}` should be a list of document ids, not of objects", where)
    if source.kind != "json":
        _require(log, source, where, "clicks")
    wanted: tuple[Column, ...] = (*_SHARED, "search", "hits", "clicks", "teams", "conversions")
    scan, cells = _scan(log, source, files, where, wanted, _LISTS)
    if source.kind == "csv":
        for name in cells.keys() & _LISTS:
            cells[name] = f"as_list({cells[name]}, {place(where, name)})"
        if "teams" in cells:
            cells["teams"] = f"nullif({cells['teams']}, [])"
    if any(re.search(r"\d\.0\b", str(record.get(hits))) for record in source.sample):
        cells |= {name: f"[without_point(doc) FOR doc IN {cells[name]}]" for name in ("hits", "clicks")}
    dwell = cells.get("dwell", "NULL::VARCHAR[]")
    cells["dwell"] = (
        f"list_transform({dwell}, lambda cell: {seconds_sql('cell', log.format.dwell_unit, where)})"
    )
    columns = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in cells.items())
    rows = checked(f"(SELECT {columns} FROM {scan} AS raw)", where, _FAULTS)
    clicks = f"""list_transform(clicks, lambda doc, place: {event("'click'", "doc", "dwell[place]")})"""
    given = {name: f"raw.{identifier(name)}" for name in cells}
    if "conversions" in given:
        conversions = conversions_in("conversions", where)
        clicks = f"if(conversions IS NULL, {clicks}, list_concat({clicks}, {conversions}))"
    if "search" in given:
        given["id"] = "if(search IS NULL, NULL, hash(search))"
    return select_searches(rows, where, events=clicks, **given)


def read_results(log: SearchLog, source: Source, files: Sequence[Path], where: str) -> str:
    """A SELECT of the searches in files with a row for each result."""
    _require(log, source, where, "rank", "clicked")
    db = log.db
    wanted: tuple[Column, ...] = (*_SHARED, "search", "doc", "rank", "clicked", "team")
    scan, cells = _scan(log, source, files, where, (*wanted, *CONVERSION_COLUMNS), ())
    cells["converted"] = conversions_of_result(cells, where)
    cells["doc"] = f"as_id({cells['doc']}, {place(where, 'doc')})"
    cells["rank"] = f"as_number({cells['rank']}, {place(where, 'rank')})::FLOAT"
    cells["clicked"] = f"as_flag({cells['clicked']}, {place(where, 'clicked')})"
    cells["dwell"] = seconds_sql(cells.get("dwell", "NULL::VARCHAR"), log.format.dwell_unit, where)
    cells.setdefault("time", "NULL::TIMESTAMP")
    chosen = [
        f"{cells.get(name, 'NULL::VARCHAR')} AS {identifier(name)}"
        for name in (*wanted, "params", "converted")
    ]
    table = gather(log, f"(SELECT {', '.join(chosen)} FROM {scan} AS raw)")
    total, first = row(db, f"SELECT count(*), least(1, min(ranks[1])) FROM {table}")
    gaps = count(db, f"{table} WHERE ranks[-1] - {first} + 1 > len(ranks)")
    if gaps and not count(db, f"{table} WHERE len(chosen) < len(hits)"):
        table = with_rebuilt_pages(log, table, where)
    elif 2 * gaps > total:
        raise InputError(
            "most searches have gaps in their ranks. The log needs a row for each result shown, clicked or "
            "not, and a `search` column that is the same on all the rows of one search",
            where,
        )
    names = ("id", "query", "hits", "events", "session", "source", "time", "group", "teams", "params", "line")
    return select_searches(table, where, **{name: f"raw.{identifier(name)}" for name in names})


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
    mapped = {name: log.format.names_of(name) or (name,) for name in (*wanted, *log.params)}
    params = {name: source.find(*mapped[name]) for name in log.params}
    for name, default in log.params.items():
        if not params[name] and default != "{{keywords}}":
            note(
                f"{where}: no column gives the parameter '{name}', so its searches have the default. "
                f"If the log has another name for it, give that as log_format.columns.{name}"
            )
    if source.kind == "json":  # a key may first appear below the lines that were sampled
        names |= {column: mapped[column][0] for column in wanted if not names[column]}
        params = {name: own or mapped[name][0] for name, own in params.items()}
    else:
        _require(
            log,
            source,
            where,
            *(column for column in wanted if column in log.format.columns.keys() - CONVERSION_COLUMNS),
        )
    types = {own: "VARCHAR[]" if name in lists else "VARCHAR" for name, own in names.items() if own}
    types |= {own: "VARCHAR" for own in params.values() if own}
    types |= {own: "JSON" for own in [names.get("conversions")] if own and source.kind == "parquet"}
    scan = source.scan(files, types, log.scratch)
    cells = {name: f"raw.{identifier(own)}" for name, own in names.items() if own}
    cells["params"] = log.params_sql({n: f"raw.{identifier(own)}" for n, own in params.items() if own})
    if source.kind == "csv":  # a space after the separator was not typed by the searcher
        cells["query"] = f"if(starts_with({cells['query']}, ' '), ltrim({cells['query']}), {cells['query']})"
    if "time" in cells:
        cells["time"] = time_sql(log.db, scan, cells["time"], log.format.time_format, where)
    for name in cells.keys() & {"session", "search", "group", "team"}:
        cells[name] = f"as_id({cells[name]}, {place(where, name)})"
    return scan, cells


def _require(log: SearchLog, source: Source, where: str, *columns: Column) -> None:
    for column in columns:
        if not own_name(source, log.format, column):
            raise InputError(
                f"there is no column `{(*log.format.names_of(column), column)[0]}`, only "
                f"{', '.join(source.names)}. Give the log's name for it as log_format.columns.{column}",
                where,
            )
