"""What each file of a log holds, which decides its reader."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from esltr.core.errors import InputError
from esltr.core.settings.labels import Column, LogFormat, listed_names
from esltr.logs.lines import check_json_lines
from esltr.logs.names import event_types, own_name, own_paths, sampled_events
from esltr.logs.sources import SAMPLE_LINES, Source, inspect, plain
from esltr.logs.ubi import is_ubi

GATEWAY, UBI, SEARCHES, RESULTS, STREAM = "the gateway's log", "UBI", "whole searches", "results", "events"
"""Any other kind of file holds events of one type, and is named for that type."""

_WORDS = {
    "click": "click",
    "impression": "impression",
    "cart": "add_to_cart",
    **dict.fromkeys(("order", "purchase", "transaction"), "purchase"),
}


def sources_of(files: Iterable[Path], format: LogFormat, rows: int = SAMPLE_LINES) -> dict[Path, Source]:
    """The shape of each file that is not empty."""
    shapes = {file: inspect(file, lambda row: _is_header(row, format), rows) for file in files}
    return {file: source for file, source in shapes.items() if source}


def kinds_of(sources: Mapping[Path, Source], format: LogFormat) -> dict[Path, str]:
    """Searches that have hits and no clicks are whole, unless other files may have their clicks."""
    kinds = {
        file: kind_of(file, source, format) or _refuse(file, source, format)
        for file, source in sources.items()
    }
    if {"click", STREAM} & set(kinds.values()):
        whole = [file for file in kinds if kinds[file] == SEARCHES]
        kinds |= {file: "search" for file in whole if not own_name(sources[file], format, "clicks")}
    return kinds


def kind_of(file: Path, source: Source, format: LogFormat) -> str | None:
    def has(*columns: Column) -> bool:
        return all(own_name(source, format, column) for column in columns)

    if source.kind == "gateway":
        return GATEWAY
    stream = _is_stream(source, format)
    if has("query", "doc", "clicked") and (has("rank") or not has("hits")):
        return RESULTS
    if has("query", "hits") and (has("clicks") or not stream):
        return SEARCHES
    if is_ubi(source):
        return UBI
    if stream:
        return STREAM
    return _type_of_rows(file, source, format) if _is_header(source, format) else None


def _is_header(source: Source, format: LogFormat) -> bool:
    columns = {
        column
        for column in ("query", "doc", "hits", "search", "session")
        if own_paths(source, format, column)
    }
    return len(columns) > 1 and bool(columns & {"query", "doc"})


def _is_stream(source: Source, format: LogFormat) -> bool:
    """Whether a column says what each row is. Its first rows must show that: `type` may be a product's."""
    known, paths = event_types(format), own_paths(source, format, "type")
    surely = any(path in format.names_of("type") or plain(path) in ("eventname", "event") for path in paths)
    return surely or any(plain(name) in known for name in sampled_events(source, format))


def _type_of_rows(file: Path, source: Source, format: LogFormat) -> str | None:
    """By the file's columns, its name or its folder's name."""
    if not own_paths(source, format, "doc"):
        return "search"
    own = {plain(name): type for type, names in format.events.items() for name in listed_names(names)}
    words = [(word, type) for word, type in (*own.items(), *_WORDS.items()) if type != "search"]
    by_name, by_folder = (
        next((type for word, type in words if word in plain(path.name)), None)
        for path in (file, file.resolve().parent)
    )
    return by_name or ("purchase" if own_paths(source, format, "order") else by_folder)


def _refuse(file: Path, source: Source, format: LogFormat) -> str:
    if source.kind == "json":
        check_json_lines(file)
    if _is_header(source, format):
        raise InputError(
            "there is no column `clicked`. Give the log's name for it as log_format.columns.clicked. If each "
            "row is an impression, a click or a purchase, say which, as in "
            f"log_format.events.click: {file.name.split('.')[0]}",
            file,
        )
    raise InputError(
        "a click log needs the columns `query` and `hits`, or `query`, `doc`, `rank` and `clicked`, or "
        f"events with a `search` or a `session`. This has {', '.join(source.names)[:300]}. Give its own "
        "names in log_format.columns, which `esltr check` proposes",
        file,
    )
