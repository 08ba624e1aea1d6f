"""The file and line of a fault that a scan meets. A scan counts no lines, or counts them wrongly."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb
import orjson

from esltr.core.errors import InputError
from esltr.logs.database import cause_of
from esltr.logs.lines import check_json_lines, check_rows, lines_of
from esltr.logs.sources import Source

_LISTS = {"hits", "clicks", "dwell", "teams", "query_response_hit_ids"}


class BrokenLineError(Exception):
    """A scan met a line that is not JSON, in files that were not searched for torn lines."""


@contextmanager
def located(sources: Mapping[Path, Source], trusted: bool = False) -> Iterator[None]:
    """Turn what a scan of these files raises inside this block into an error that names the place."""
    try:
        yield
    except (duckdb.Error, OSError, UnicodeDecodeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        # Arrow calls any fault of a stream an OSError, and DuckDB may cut its message inside a character.
        message = (
            error.object.decode(errors="ignore") if isinstance(error, UnicodeDecodeError) else str(error)
        )
        if "INTERRUPT" in message:
            raise KeyboardInterrupt from None
        cause = cause_of(message)
        if trusted and re.search("Malformed JSON|maximum_object_size", cause):
            raise BrokenLineError from None
        texts = {file: source for file, source in sources.items() if source.kind != "parquet"}
        if refused := re.search(r': ((?:the column|the search) .*?("(?:[^"\\]|\\.)*").*)', cause):
            _find_value(texts, cause, refused[1], orjson.loads(refused[2]))
        elif re.search("JSON|CSV|maximum_object_size|unicode|GZIP", cause, re.IGNORECASE):
            named = {file: source for file, source in texts.items() if str(file.resolve()) in message}
            for file, source in (named or texts).items():
                _check(file, source, cause)
        if isinstance(error, duckdb.Error):
            raise
        raise InputError(cause) from None


def _find_value(sources: Mapping[Path, Source], cause: str, message: str, value: str) -> None:
    cell = re.compile(rf'(^|[\s,;|:"\[]){re.escape(value)}($|[\s,;|"\]}}])')
    shapes = {source for file, source in sources.items() if cause.startswith(str(file))}
    for file, source in sources.items():
        for number, line in enumerate(lines_of(file) if source in shapes else (), 1):
            if number > source.skip and cell.search(line):
                raise InputError(message, file, number) from None


def _check(file: Path, source: Source, cause: str) -> None:
    if source.kind == "csv":
        check_rows(file, source.separator, source.skip, len(source.names))
        return
    lists = _LISTS | {key for row in source.sample for key, value in row.items() if isinstance(value, list)}
    check_json_lines(file, sorted(lists) if "Expected ARRAY" in cause else ())
