"""A guess at the `log_format` of files whose names esltr does not know, for a person to confirm."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import orjson

from esltr.core.files import Json
from esltr.core.settings.labels import LogFormat, listed_names
from esltr.logs.kinds import GATEWAY, RESULTS, SEARCHES, STREAM, UBI, kind_of, sources_of
from esltr.logs.names import SPELLINGS, event_types, own_paths, sampled_events
from esltr.logs.paths import paths_in, values_at
from esltr.logs.sources import SAMPLE_LINES, Source, plain

ROWS = 30_000
"""Of all files together. Purchases are rare, so it takes many rows to see one."""

_ID = r"(id|no|nr|number|ref|key|uuid|code)"
_COLUMNS = {
    "search": rf"(search|query|request|req|q)_?{_ID}$",
    "session": rf"(sess|session|visit)(_?{_ID})?$|(visitor|cookie|anonymous|client|user)_?{_ID}$",
    "order": rf"(order|transaction|txn|invoice)_?{_ID}$",
    "time": r"time|date|tstamp|(^|_)(ts|at)$",
    "type": r"(event|action|kind)(_?(name|type))?$",
    "query": r"query|term|keyword|phrase|search(_?text)?$|(^|_)(q|kw)$",
    "hits": r"(results|hits|shown)(_?ids)?$",
    "price": r"price",
    "quantity": r"quantity|qty|units$",
    "value": r"revenue|amount|line_?total|subtotal",
    "rank": r"rank$|position|slot|(^|_)(pos|index)$",
    "doc": rf"sku|asin$|(product|item|article|doc|document|listing|result)s?(_?{_ID})?$",
    "clicked": r"click(ed)?$|opened$|selected$|tapped$",
    "group": r"(^|_)(arm|bucket|cohort|group)$|(ab|test|experiment)_?variant",
    "team": r"(^|_)team$",
}
"""What the words of a name look like. A name goes to the first column that it fits."""
_OF_UBI = ("query_response_hit_ids", "event_attributes.object.object_id")
_EVENTS = {
    "add_to_cart": r"(add|put).*(cart|basket|bag)|(cart|basket|bag).*add",
    "purchase": r"purchase|bought|(order|checkout).*(complete|placed|paid)|^(order|sale|transaction)s?$",
    "click": r"click|(select|open|tap).*(result|product|item)|(result|product|item).*(select|open|tap)",
    "impression": r"impression|(results?|list).*(view|shown|seen)|(view|show).*(results?|list)",
    "search": r"search|query",
}


def proposed_format(files: Sequence[Path], format: LogFormat) -> Json:
    """The `columns` and `events` of the format, with the guesses added. It is empty if there are none."""
    sources = {
        file: source
        for file, source in sources_of(files, format, max(ROWS // max(len(files), 1), SAMPLE_LINES)).items()
        if kind_of(file, source, format) not in (GATEWAY, UBI)
    }
    columns = _merged(
        format.columns, [each for file in sources for each in _columns(file, sources[file], format)]
    )
    named = LogFormat.model_validate(format.model_dump() | {"columns": columns})
    events = _merged(
        format.events, [each for file in sources for each in _events(file, sources[file], named)]
    )
    if (columns, events) == (_merged(format.columns, []), _merged(format.events, [])):
        return {}
    return {key: names for key, names in (("columns", columns), ("events", events)) if names}


def sampled_ids(files: Sequence[Path], format: LogFormat) -> list[str]:
    """Some ids of documents, from the first rows of the files."""
    found = [
        doc
        for source in sources_of(files, format).values()
        for path in (*own_paths(source, format, "doc"), *own_paths(source, format, "hits"), *_OF_UBI)
        for value in values_at(list(source.sample), path)
        for doc in _opened(value)
    ]
    return list(dict.fromkeys(map(str, found)))


def _opened(cell: object) -> list[object]:
    """In CSV a list is text."""
    try:
        return values_at(orjson.loads(cell), "") if isinstance(cell, str) and cell.startswith("[") else [cell]
    except orjson.JSONDecodeError:
        return []


def _columns(file: Path, source: Source, format: LogFormat) -> Iterator[tuple[str, str]]:
    """A stream's events may each keep one column at another path, so there a column may get several."""
    known = {column: own_paths(source, format, column) for column in SPELLINGS}
    taken = {part for paths in known.values() for path in paths for part in path.split(" + ")}
    found = {column for column, paths in known.items() if paths}
    if kind_of(file, source, format) in (SEARCHES, RESULTS):
        found |= _COLUMNS.keys() - {"session", "time", "group"}
    if "price" in found:  # an amount beside a price is likely the whole order's
        found.add("value")
    paths = dict.fromkeys(path for row in source.sample for path in paths_in(row))
    flat = [
        name for name in source.names if not any(path.startswith((f"{name}.", f"{name}[")) for path in paths)
    ]
    guesses = defaultdict[str, list[str]](list)
    for path in dict.fromkeys((*flat, *paths)):
        words = "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", path))).lower()
        column = next((column for column, fits in _COLUMNS.items() if re.search(fits, words)), None)
        if column and column not in found and path not in taken:
            guesses[column].append(path)
    for column, fitting in guesses.items():
        # A visit is better than a visitor, and a time of day than a date.
        fitting.sort(key=lambda path: not re.search(r"sess|visit(?!or)|time|stamp", path.lower()))
        nested = [
            path for path in fitting if path not in flat and column in ("doc", "rank", "price", "quantity")
        ]
        yield from ((column, path) for path in nested or fitting[:1])


def _events(file: Path, source: Source, format: LogFormat) -> Iterator[tuple[str, str]]:
    def has(column: str) -> bool:
        return bool(own_paths(source, format, column))

    kind, known = kind_of(file, source, format), event_types(format)
    if kind == STREAM:
        for name in sampled_events(source, format):
            type = next((type for type, fits in _EVENTS.items() if re.search(fits, name.lower())), None)
            if type and plain(name) not in known:
                yield type, name
    elif not kind and has("doc") and (has("search") or has("session")):
        ranks = [
            rank
            for path in own_paths(source, format, "rank")
            for rank in values_at(list(source.sample), path)
        ]
        listed = len(ranks) > 2 and [str(rank) for rank in ranks[:3]] in (list("012"), list("123"))
        type = "impression" if listed else "purchase" if has("price") or has("value") else "click"
        yield type, re.split(r"[-_ ]*[\d.]", file.name)[0] or file.resolve().parent.name


def _merged(given: Mapping[str, str | tuple[str, ...]], guesses: Sequence[tuple[str, str]]) -> Json:
    names = defaultdict[str, dict[str, None]](dict)
    known = [(key, name) for key, each in given.items() for name in listed_names(each)]
    for key, name in (*known, *guesses):
        names[key][name] = None
    return {key: list(each) if len(each) > 1 else next(iter(each)) for key, each in names.items() if each}
