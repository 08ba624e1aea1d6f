"""Files with a row for each event: one stream with a `type` column, or a file for each type."""

from collections.abc import Sequence
from pathlib import Path

from esltr.core.settings.labels import Column
from esltr.logs.cells import place, seconds_sql, time_sql
from esltr.logs.database import Table, identifier, literal, literals
from esltr.logs.names import SPELLINGS, event_types, own_paths
from esltr.logs.paths import from_json_sql, path_sql, root_of, shapes_of, type_sql
from esltr.logs.searchlog import SearchLog
from esltr.logs.sources import Source

_OF_AN_EVENT: tuple[Column, ...] = ("type", "search", "session", "time", "query", "group", "source", "order")
_OF_AN_ITEM: tuple[Column, ...] = ("doc", "rank", "team", "dwell", "value", "price", "quantity")


def select_events(log: SearchLog, source: Source, files: Sequence[Path], where: str, type: str | None) -> str:
    """A SELECT of the columns that `records.py` takes. Without a `type`, each row names its own."""
    paths = {column: _paths(log, source, column) for column in (*_OF_AN_EVENT, *_OF_AN_ITEM, "hits")}
    paths["type"] = [] if type else paths["type"]
    params = {name: _paths(log, source, name) for name in log.params}
    hits = paths.pop("hits")[:1]
    scan = _scan(log, source, files, [*(p for each in (paths | params).values() for p in each), *hits], hits)

    cells = {column: _first(paths[column]) for column in _OF_AN_EVENT}
    cells["type"] = literal(type) if type else type_of(log, cells["type"])
    cells["time"] = time_sql(log.db, scan, cells["time"], log.format.time_format, where)
    for column in ("search", "session", "group", "order"):
        cells[column] = f"as_id({cells[column]}, {place(where, column)})"
    listed = path_sql(hits[0]) if hits else "NULL::VARCHAR[]"
    if hits and source.kind == "csv" and "[]" not in hits[0]:
        listed = f"if({listed} IS NULL, NULL, as_list({listed}, {place(where, 'hits')}))"
    given = [f'{sql} AS "{column}"' for column, sql in cells.items()]
    given += [f"{log.params_sql({name: _first(each) for name, each in params.items()})} AS params"]

    # An event with a list of items becomes a row for each. Its `place` in the list keeps one that has none.
    items, item = [], dict[str, str]()
    for column in _OF_AN_ITEM:
        names = [f"{column}_{at}" for at in range(len(paths[column]))]
        for name, path in zip(names, paths[column], strict=True):
            items.append(f"{'unnest' * ('[]' in path)}({path_sql(path)}) AS {name}")
        item[column] = f"coalesce({''.join(f'{name}, ' for name in names)}NULL::VARCHAR)"
    lists = [path_sql(path) for path in paths["doc"] if "[]" in path]
    places = (
        f"unnest(range(1, greatest(1, {', '.join(f'len({each})' for each in lists)}) + 1))"
        if lists
        else "NULL"
    )

    def number(column: Column) -> str:
        return f"as_number({item[column]}, {place(where, column)})"

    doc, team = (f"as_id({item[column]}, {place(where, column)})" for column in ("doc", "team"))
    return f"""
        SELECT type, search, session, time, query, "group", source, "order", params,
            if(type = 'search', listed, NULL) AS listed, {team} AS team,
            if(type IN ('search', 'other'), NULL, {doc}) AS doc,
            CASE type WHEN 'click' THEN {number("rank")}
                WHEN 'impression' THEN coalesce({number("rank")}, if(search IS NULL, place, NULL))
                END AS rank,
            CASE WHEN type = 'click' THEN {seconds_sql(item["dwell"], log.format.dwell_unit, where)}
                WHEN type NOT IN ('search', 'impression', 'other')
                THEN coalesce({number("value")}, {number("price")} * coalesce({number("quantity")}, 1))
                END AS value
        FROM (SELECT {", ".join([*given, *items])}, {listed} AS listed, {places} AS place
            FROM {scan} AS raw)
        WHERE type NOT IN ('search', 'other') OR coalesce(place, 1) = 1"""


def type_of(log: SearchLog, name: str) -> str:
    """SQL for what the name of an event means, which is `other` for an event that esltr does not use."""
    types = event_types(log.format)
    plain = f"regexp_replace(lower({name}), '[^\\pL\\pN]', '', 'g')"
    usual = " ".join(
        f"WHEN {literal(each)} THEN {literal(type)}" for each, type in types.items() if each == type
    )
    meant = f"({literals(types.values())})[list_position({literals(types)}, {plain})]"
    return f"CASE {name} {usual} ELSE coalesce({meant}, 'other') END"


def _paths(log: SearchLog, source: Source, column: str) -> list[str]:
    """In JSON Lines, the keys of a rare event may first come below the lines that were sampled."""
    found = own_paths(source, log.format, column)
    if source.kind != "json" or column in ("type", "time"):
        return found
    later = log.format.names_of(column) or SPELLINGS.get(column, (column,))
    return list(dict.fromkeys([*found, *(path for path in later if not source.find(root_of(path)))]))


def _first(paths: Sequence[str]) -> str:
    """SQL for the first of these paths that has a value. Of a list, that is its first item's."""
    cells = [f"nullif(nullif({path_sql(path)}{'[1]' * ('[]' in path)}, ''), '(not set)')" for path in paths]
    return f"coalesce({''.join(f'{cell}, ' for cell in cells)}NULL::VARCHAR)"


def _scan(log: SearchLog, source: Source, files: Sequence[Path], paths: list[str], lists: list[str]) -> Table:
    """The files as a table in which `path_sql` finds these paths. Those of `lists` end in a list of ids."""
    ends = [f"{path}[]" if "[]" not in path and source.kind != "csv" else path for path in lists]
    shapes = shapes_of([*(path for path in paths if path not in lists), *ends])
    if source.kind == "json":
        return source.scan(files, {name: type_sql(shape) for name, shape in shapes.items()}, log.scratch)
    types = {name: "VARCHAR" if shape == "VARCHAR" else "JSON" for name, shape in shapes.items()}
    cells = [
        f"{cell if shape == 'VARCHAR' else from_json_sql(f'{cell}::VARCHAR', shape)} AS {cell}"
        for name, shape in shapes.items()
        for cell in [identifier(name)]
    ]
    return f"(SELECT {', '.join(cells)} FROM {source.scan(files, types, log.scratch)})"
