"""A text file line by line, with the checks that name the line at fault."""

import codecs
import csv
import gzip
import json
import os
import re
import zlib
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from io import BufferedReader, TextIOWrapper
from itertools import islice
from pathlib import Path
from tempfile import mkstemp

import orjson

from esltr.core.errors import InputError
from esltr.core.files import Json

MAX_LINE_BYTES = 2 * 2**20

_BROKEN = "this line is not one whole JSON object: "
_SPACES = re.compile(rb"\n[ \t]+\r?(?:\n|\Z)")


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
                if not is_torn(line):  # which may be inside a letter
                    raise InputError("this is not UTF-8 text. Save the file as UTF-8", path, number) from None
                size = len(line)
            if size > MAX_LINE_BYTES:
                raise InputError(f"this line is over the limit of {MAX_LINE_BYTES >> 20} MiB", path, number)
            yield line


def readable(path: Path, scratch: Path, table: bool = False, torn: bool = False) -> Path:
    """The file, or a copy without what stops DuckDB: a byte-order mark, or a `table`'s mixed line ends.

    The file is gone through once, since DuckDB checks no gzip checksum, and holds all of an endless line in
    memory. In a file that may be `torn`, such a line is for the reader to skip.
    """
    size, ends, tidy = MAX_LINE_BYTES // 2, set[str](), True
    with opened(path) as file:
        marked = file.tell() > 0
        while block := file.read(size) if table else _line_ahead(file, size):
            if len(block) == size and b"\n" not in block and not torn:
                deque(lines_of(path), 0)
                torn = True  # every line is within the limit
            if table:
                block += file.readline(size)
                windows = block.count(b"\r\n") if b"\r" in block else 0
                unix = block.count(b"\n") > windows if windows else b"\n" in block
                ends |= {end for end, found in (("\r\n", windows), ("\n", unix)) if found}
                spaced = b" " in block or b"\t" in block
                tidy = tidy and not (spaced and _SPACES.search(b"\n" + block))
    if (tidy and len(ends) < 2) if table else not marked:
        return path
    handle, copy = mkstemp(dir=scratch)
    with open(handle, "wb") as written, opened(path) as file:  # noqa: PTH123
        written.writelines(line.rstrip(b"\r\n") * (not line.isspace()) + b"\n" for line in file)
    return Path(copy)


def _line_ahead(file: gzip.GzipFile | BufferedReader, size: int) -> bytes:
    """Skip so many bytes, and give at most as many of the line that is there."""
    file.seek(size, os.SEEK_CUR)
    return file.readline(size)


def object_in(line: str | bytes) -> Json | None:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        return None
    return record if isinstance(record, dict) else None


def is_torn(line: str) -> bool:
    """Whether a line starts as a JSON object does, or with the zeros that a crash leaves, and is not one."""
    if not line.startswith(('{"', "\0")) or object_in(line) is not None:
        return False
    try:
        json.loads(line)  # it takes what only orjson refuses, such as NaN
    except ValueError, RecursionError:
        return True
    return False


def check_json_lines(path: Path, lists: Collection[str] = ()) -> None:
    """Raise an error at the first line that is not a JSON object, or has no list for one of `lists`.

    A reader may have skipped a torn line, so any other fault comes before it.
    """
    torn: list[tuple[int, str]] = []
    for number, line in enumerate(lines_of(path), 1):
        if (record := object_in(line) if line.strip() else {}) is None:
            start = line.strip()[:60].encode(errors="replace").decode()
            if not is_torn(line):
                raise InputError(_BROKEN + start, path, number)
            torn.append((number, start))
        elif wrong := [key for key in lists if not isinstance(record.get(key), list | None)]:
            raise InputError(f"`{wrong[0]}` should be a list, in square brackets", path, number)
    if torn:
        (number, start), *others = torn
        more = f". Nor are {len(others):,} more lines: mend what writes them" if others[1:] else ""
        raise InputError(_BROKEN + start + more, path, number)


def check_rows(path: Path, separator: str, skip: int, width: int) -> None:
    """Raise an error at the first row below the header that is badly quoted, or has not `width` cells."""
    csv.field_size_limit(MAX_LINE_BYTES)
    rows, line = csv.reader(islice(lines_of(path), skip, None), delimiter=separator, strict=True), skip + 1
    try:
        for cells in rows:
            if any(cells[width:]) or (len(cells) < width and "".join(cells).strip()):
                raise InputError(
                    f"this row has {len(cells)} cells, and the header has {width}. A cell with "
                    f"{separator!r} in it needs double quotes", path, line,
                )  # fmt: skip
            line = skip + rows.line_num + 1
    except csv.Error:
        advice = 'Put a cell that has quotes in quotes, and double its own: "a ""b"" c"'
        raise InputError(f"a quote in this row does not end with its cell. {advice}", path, line) from None
