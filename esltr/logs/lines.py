"""A text file line by line, with the checks that name the line at fault."""

import codecs
import csv
import gzip
import zlib
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from io import BufferedReader, TextIOWrapper
from itertools import islice
from pathlib import Path

import orjson

from esltr.core.errors import InputError
from esltr.core.files import Json

MAX_LINE_BYTES = 2 * 2**20


@contextmanager
def opened(path: Path) -> Iterator[gzip.GzipFile | BufferedReader]:
    """The file's bytes after any byte-order mark, unzipped if its name ends in `.gz`."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if file.read(3) != codecs.BOM_UTF8:
                file.seek(0)
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"this gzip file is damaged: {error}", path) from None


def lines_of(path: Path) -> Iterator[str]:
    with opened(path) as file, TextIOWrapper(file, "utf-8", "surrogateescape", newline="") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES + 1), ""), 1):
            try:
                size = len(line.encode())
            except UnicodeEncodeError:
                raise InputError("this is not UTF-8 text. Save the file as UTF-8", path, number) from None
            if size > MAX_LINE_BYTES:
                raise InputError(f"this line is over the limit of {MAX_LINE_BYTES >> 20} MiB", path, number)
            yield line


def check_line_lengths(path: Path) -> None:
    """DuckDB's CSV reader would hold all of an endless line in memory, and may then pass over it."""
    with opened(path) as file:
        size = MAX_LINE_BYTES // 2
        if any(len(block) == size and b"\n" not in block for block in iter(lambda: file.read(size), b"")):
            deque(lines_of(path), 0)


def object_in(line: str | bytes) -> Json | None:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        return None
    return record if isinstance(record, dict) else None


def check_json_lines(path: Path, lists: Collection[str] = ()) -> None:
    """Raise an error at the first line that is not a JSON object, or has no list for one of `lists`."""
    for number, line in enumerate(lines_of(path), 1):
        if (record := object_in(line) if line.strip() else {}) is None:
            raise InputError(f"this line is not one whole JSON object: {line.strip()[:60]}", path, number)
        for key in lists:
            if not isinstance(record.get(key), list | None):
                raise InputError(f"`{key}` should be a list, in square brackets", path, number)


def check_rows(path: Path, separator: str, skip: int, width: int) -> None:
    """Raise an error at the first row below the header that is badly quoted, or has not `width` cells."""
    csv.field_size_limit(MAX_LINE_BYTES)
    rows, line = csv.reader(islice(lines_of(path), skip, None), delimiter=separator, strict=True), skip + 1
    try:
        for cells in rows:
            if len(cells) == 1 < width and cells[0].isspace():
                raise InputError("this line has only spaces. Delete them", path, line)
            if any(cells[width:]) or 0 < len(cells) < width:
                raise InputError(
                    f"this row has {len(cells)} cells, and the header has {width}. A cell with "
                    f"{separator!r} in it needs double quotes", path, line,
                )  # fmt: skip
            line = skip + rows.line_num + 1
    except csv.Error:
        advice = 'Put a cell that has quotes in quotes, and double its own: "a ""b"" c"'
        raise InputError(f"a quote in this row does not end with its cell. {advice}", path, line) from None


def check_line_ends(path: Path) -> None:
    first = None
    for number, line in enumerate(lines_of(path), 1):
        end = line[len(line.rstrip("\r\n")) :]
        if end and end != (first := first or end):
            raise InputError("the file mixes Windows and Unix line ends. Save it with one kind", path, number)
