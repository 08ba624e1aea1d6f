"""Files with a row for each event: one stream with a `type` column, or a file for each type."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from esltr.core.settings.labels import Column
from esltr.logs.cells import place, seconds_sql, time_sql
from esltr.logs.database import Table, identifier, literal, literals
from esltr.logs.names import EVENTS, SPELLINGS, event_types, own_paths, sampled_events
from esltr.logs.paths import from_json_sql, path_sql, root_of, shapes_of, type_sql
from esltr.logs.records import Events
from esltr.logs.searchlog import SearchLog
from esltr.logs.sources import Source, plain

_OF_AN_EVENT: tuple[Column, ...] = ("type", "search", "session", "time", "query", "group", "source", "order")
_OF_AN_ITEM: tuple[Column, ...] = ("doc", "rank", "team", "dwell", "value", "price", "quantity")


def select_events(
    log: SearchLog, source: Source, files: Sequence[Path], where: str, type: str | None
) -> Events:
    """Without a `type`, each row names its own."""
    paths = {column: _paths(log, source, column) for column in (*_OF_AN_EVENT, *_OF_AN_ITEM, "hits")}
    paths["type"] = [] if type else paths["type"]
    params = {name: _paths(log, source, name) for name in log.params}
    hits = paths.pop("hits")[:1]
    scan = _scan(log, source, files, [*(p for each in (paths | params).values() for p in each), *hits], hits)

    # DuckDB repeats an expression wherever a macro names it, so each step has a SELECT of its own.
    every = [path for each in (paths | params).values() for path in each]
    found = {path: f"path_{number}" for number, path in enumerate(dict.fromkeys(every))}

    def first(paths: Sequence[str]) -> str:
        return _first({path: found[path] for path in paths})

    texts: dict[str, str] = {column: first(paths[column]) for column in _OF_AN_EVENT}
    texts["params"] = log.params_sql({name: first(each) for name, each in params.items()})
    for column in _OF_AN_ITEM:
        # The last of the lists is taken as it is, since to choose a list copies it.
        *others, last = [found[path] for path in paths[column] if "[]" in path] or ["NULL::VARCHAR[]"]
        filled = " ".join(f"WHEN len({each}) > 0 THEN {each}" for each in others)
        texts[f"{column}_list"] = f"CASE {filled} ELSE {last} END" if others else last
        texts[column] = first([path for path in paths[column] if "[]" not in path])
    values = {name: path_sql(path) for path, name in found.items()}
    values["hits"] = path_sql(hits[0]) if hits else "NULL::VARCHAR[]"
    rows = _select(texts | {"hits": "hits"}, _select(values, scan))

    cells = {name: f"raw.{identifier(name)}" for name in (*texts, "hits")}
    usual = dict.fromkeys(chain(sampled_events(source, log.format), *EVENTS.values()))
    cells["type"] = literal(type) if type else type_of(log, "raw.type", usual)
    cells["query"] = "ltrim(raw.query)"  # a space after a separator was not typed by the searcher
    cells["time"] = time_sql(log.db, rows, "raw.time", log.format.time_format, where)
    for name in ("search", "session", "group", "order"):
        cells[name] = f"as_id({cells[name]}, {place(where, name)})"
    if hits and source.kind == "csv" and "[]" not in hits[0]:
        cells["hits"] = f"if(raw.hits IS NULL, NULL, as_list(raw.hits, {place(where, 'hits')}))"
    listed = ["[]" in path for path in paths["doc"]]
    select = _items(log, _select(cells, rows), where, nested=any(listed))
    absent = {
        column for column in ("search", "query", "group", "source", "order", "team") if not paths[column]
    }
    absent |= {"value"} if type == "impression" else set()
    absent |= set() if log.params else {"params"}
    absent |= set() if hits or any(listed) else {"hits", "ranks", "teams"}
    return Events(select, type in (None, "impression") and not all(listed), absent)


def _select(cells: Mapping[str, str], rows: Table) -> Table:
    columns = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in cells.items())
    return f"(SELECT {columns} FROM {rows} AS raw)"


def _items(log: SearchLog, events: Table, where: str, nested: bool) -> str:
    """A row for each item of a click or a conversion. An impression's list of items stays one row.

    Items without a rank have their place in the list, unless a search id shows whose page it is.
    """

    def read(column: str, cell: str) -> str:
        return f"as_{'id' if column in ('doc', 'team') else 'number'}({cell}, {place(where, column)})"

    def item(column: str) -> str:
        return read(column, column)

    def each(column: str, otherwise: str = "NULL") -> str:
        cells = "doc_list" if column == "doc" else f"list_resize(coalesce({column}_list, []), len(doc_list))"
        value = f"coalesce({read(column, 'cell')}, {otherwise})"
        return (
            f"if(listing, list_transform({cells}, lambda cell, number: {value}), NULL)" if nested else "NULL"
        )

    if nested:
        count = "if(listing OR type IN ('search', 'other'), 1, greatest(len(doc_list), 1))"
        own = ", ".join(f"coalesce({column}_list[nth], {column}) AS {column}" for column in _OF_AN_ITEM)
        events = f"""(SELECT * REPLACE ({own}) FROM (SELECT *, unnest(range(1, {count} + 1)) AS nth
            FROM (SELECT *, (type = 'impression' AND len(doc_list) > 0) IS true AS listing FROM {events})))"""
    else:
        events = f"(SELECT *, false AS listing FROM {events})"
    return f"""
        SELECT type, search, session, time, query, "group", source, "order", params,
            if(type = 'search', hits, {each("doc")}) AS hits,
            {each("rank", "if(search IS NULL, number, NULL)")} AS ranks,
            if(len(team_list) > 0, {each("team")}, NULL) AS teams, {item("team")} AS team,
            if(listing OR type IN ('search', 'other'), NULL, {item("doc")}) AS doc,
            if(type IN ('click', 'impression'), {item("rank")}, NULL) AS rank,
            CASE WHEN type = 'click' THEN {seconds_sql("dwell", log.format.dwell_unit, where)}
                WHEN type NOT IN ('search', 'impression', 'other')
                THEN coalesce({item("value")}, {item("price")} * coalesce({item("quantity")}, 1)) END AS value
        FROM {events}"""


def type_of(log: SearchLog, name: str, usual: Iterable[str] = ("click", "impression")) -> str:
    """SQL for what the name of an event means, which is `other` for an event that esltr does not use.

    The `usual` names are known without the time that it takes to make them plain.
    """
    types = event_types(log.format)
    known = " ".join(
        f"WHEN {literal(each)} THEN {literal(types.get(plain(each), 'other'))}" for each in usual
    )
    bare = f"regexp_replace(lower({name}), '[^\\pL\\pN]', '', 'g')"
    meant = f"({literals(types.values())})[list_position({literals(types)}, {bare})]"
    return f"CASE {name} {known} ELSE coalesce({meant}, 'other') END"


def _paths(log: SearchLog, source: Source, column: str) -> list[str]:
    """In JSON Lines, the keys of a rare event may first come below the lines that were sampled."""
    found = own_paths(source, log.format, column)
    if source.kind != "json" or column in ("type", "time"):
        return found
    # A table's export, which keeps all that varies in a list of keys and values, has no such surprises.
    fixed = any(re.search(r"\[\w", path) for path in own_paths(source, log.format, "query"))
    later = log.format.names_of(column) or (() if fixed else SPELLINGS.get(column, (column,)))
    return list(dict.fromkeys([*found, *(path for path in later if not source.find(root_of(path)))]))


def _first(cells: Mapping[str, str]) -> str:
    """SQL for the first of these paths' cells that has a value. Of a list, that is its first item's."""
    values = (cell + "[1]" * ("[]" in path) for path, cell in cells.items())
    # Text from '!' on cannot be blank, which saves trimming nearly every cell.
    filled = " ".join(
        f"WHEN ({value} >= '!' OR trim({value}) <> '') AND {value} <> '(not set)' THEN {value}"
        for value in values
    )
    return f"CASE {filled} END" if cells else "NULL::VARCHAR"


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
