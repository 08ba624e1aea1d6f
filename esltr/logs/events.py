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

    cells: dict[str, str] = {column: _first(paths[column]) for column in _OF_AN_EVENT}
    cells["type"] = literal(type) if type else type_of(log, cells["type"])
    cells["query"] = f"ltrim({cells['query']})"  # a space after a separator was not typed by the searcher
    cells["time"] = time_sql(log.db, scan, cells["time"], log.format.time_format, where)
    cells["params"] = log.params_sql({name: _first(each) for name, each in params.items()})
    for name in ("search", "session", "group", "order"):
        cells[name] = f"as_id({cells[name]}, {place(where, name)})"
    cells["hits"] = path_sql(hits[0]) if hits else "NULL::VARCHAR[]"
    if hits and source.kind == "csv" and "[]" not in hits[0]:
        cells["hits"] = f"if({cells['hits']} IS NULL, NULL, as_list({cells['hits']}, {place(where, 'hits')}))"
    for column in _OF_AN_ITEM:
        lists = [f"nullif({path_sql(path)}, [])" for path in paths[column] if "[]" in path]
        cells[f"{column}_list"] = f"coalesce({''.join(f'{each}, ' for each in lists)}NULL::VARCHAR[])"
        cells[column] = _first([path for path in paths[column] if "[]" not in path])
    columns = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in cells.items())
    events = f"(SELECT {columns} FROM {scan} AS raw)"
    return _items(log, events, where, nested=any("[]" in path for path in paths["doc"]))


def _items(log: SearchLog, events: Table, where: str, nested: bool) -> str:
    """A row for each item of a click or a conversion. An impression's list of items stays one row.

    Items without a rank have their place in the list, unless a search id shows whose page it is.
    """

    def item(column: str, number: str = "number") -> str:
        cell = f"coalesce({column}_list[{number}], {column})" if nested else column
        return f"as_{'id' if column in ('doc', 'team') else 'number'}({cell}, {place(where, column)})"

    def each(sql: str) -> str:
        return f"if(listing, [{sql} FOR place_ IN range(1, len(doc_list) + 1)], NULL)" if nested else "NULL"

    listing = "type = 'impression' AND doc_list IS NOT NULL" if nested else "false"
    count = f"if({listing} OR type IN ('search', 'other'), 1, greatest(len(doc_list), 1))"
    dwell = seconds_sql(
        "coalesce(dwell_list[number], dwell)" if nested else "dwell", log.format.dwell_unit, where
    )
    return f"""
        SELECT type, search, session, time, query, "group", source, "order", params,
            if(type = 'search', hits, {each(item("doc", "place_"))}) AS hits,
            {each(f"coalesce({item('rank', 'place_')}, if(search IS NULL, place_, NULL))")} AS ranks,
            if(team_list IS NULL, NULL, {each(item("team", "place_"))}) AS teams, {item("team")} AS team,
            if(listing OR type IN ('search', 'other'), NULL, {item("doc")}) AS doc,
            if(type IN ('click', 'impression'), {item("rank")}, NULL) AS rank,
            CASE WHEN type = 'click' THEN {dwell} WHEN type NOT IN ('search', 'impression', 'other')
                THEN coalesce({item("value")}, {item("price")} * coalesce({item("quantity")}, 1)) END AS value
        FROM (SELECT *, {listing} AS listing, {f"unnest(range(1, {count} + 1))" if nested else 1} AS number
            FROM {events})"""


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
