"""Files as tables: which files a pattern names, what columns each has, and the SQL that scans them."""

import codecs
import csv
import glob
import gzip
import re
import shutil
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedIOBase
from itertools import islice
from os import PathLike
from pathlib import Path
from tempfile import mkstemp

import duckdb
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from esltr.core.errors import InputError
from esltr.logs.database import cause_of, identifier, literal, literals

MAX_LINE_BYTES = 2 * 2**20
SAMPLE_LINES = 200
ENDINGS = (".jsonl", ".ndjson", ".json", ".parquet", ".csv", ".tsv")


def find_files(patterns: Iterable[str | PathLike[str]], root: Path = Path()) -> list[Path]:
    """The files that these names, folders and globs stand for, each once. Each must name at least one."""
    files: dict[Path, Path] = {}
    for pattern in patterns:
        path = root / Path(pattern).expanduser()
        if path.is_dir():
            found = [file for file in path.glob("[!.]*") if file.name.removesuffix(".gz").endswith(ENDINGS)]
        elif path.exists():
            found = [path]
        else:
            names = glob.glob(str(Path(pattern).expanduser()), root_dir=root, recursive=True)  # noqa: PTH207
            found = [root / name for name in names if (root / name).is_file()]
        if not found:
            raise InputError("no click log there. Check the name, or `clicks` in esltr.yaml", path)
        files |= {file.resolve(): file for file in sorted(found)}
    return list(files.values())


def plain(name: str) -> str:
    """A column's name without its case, spaces and punctuation: `Doc ID` and `doc_id` are one name."""
    return re.sub(r"[\W_]", "", name).casefold()


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    """The file's bytes after any byte-order mark, unzipped if its name ends in `.gz`."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if file.read(3) != codecs.BOM_UTF8:
                file.seek(0)
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"this gzip file is damaged: {error}", path) from None


def lines_of(path: Path) -> Iterator[str]:
    with opened(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise InputError(f"this line is over the limit of {MAX_LINE_BYTES >> 20} MiB", path, number)
            try:
                yield line.decode()
            except UnicodeDecodeError:
                raise InputError("this is not UTF-8 text. Save the file as UTF-8", path, number) from None


def check_json_lines(path: Path) -> None:
    """Raise an error at the first line that is not a JSON object. DuckDB's own line numbers drift."""
    for number, line in enumerate(lines_of(path), 1):
        if line.strip() and _object(line) is None:
            start = line.strip()[:60]
            raise InputError(f"this line is not one whole JSON object: {start}", path, number)


@dataclass(frozen=True)
class Source:
    """The shape of a file. Files of equal shape are scanned together."""

    kind: str  # "json", "parquet" or "csv"
    names: tuple[str, ...]
    separator: str = ""
    skip: int = 0
    sample: Sequence[Mapping[str, object]] = field(default=(), compare=False)

    def find(self, *spellings: str) -> str | None:
        """The file's own name for the first of these columns that it has."""
        for spelling in spellings:
            if found := [name for name in self.names if plain(name) == plain(spelling)]:
                return spelling if spelling in found else found[0]
        return None

    def scan(self, files: Sequence[Path], columns: Mapping[str, str], scratch: Path) -> str:
        """SQL for a table with these columns, each of the type given. Those of a CSV file are all text."""
        if self.kind == "json":
            return scan_json(files, columns, scratch)
        if self.kind == "parquet":
            casts = [f"{identifier(name)}::{kind} AS {identifier(name)}" for name, kind in columns.items()]
            return f"(SELECT {', '.join(casts)} FROM read_parquet({_paths(files)}, hive_partitioning=false))"
        every = ", ".join(f"c{place}: 'VARCHAR'" for place in range(len(self.names)))
        cells = {name: f"c{self.names.index(name)}" for name in columns}
        chosen = ", ".join(f"{cell} AS {identifier(name)}" for name, cell in cells.items())
        blank = " AND ".join(f"coalesce({cell}, '') = ''" for cell in cells.values())
        header = " AND ".join(f"{cell} IS NOT DISTINCT FROM {literal(name)}" for name, cell in cells.items())
        return f"""(SELECT {chosen} FROM read_csv({_paths(files)}, auto_detect=false, header=false,
            skip={self.skip}, delim={literal(self.separator)}, quote='"', escape='"', columns={{{every}}},
            max_line_size={MAX_LINE_BYTES}, hive_partitioning=false)
            WHERE NOT ({blank}) AND NOT ({header}))"""


def scan_json(files: Sequence[Path], columns: Mapping[str, str], scratch: Path, lenient: bool = False) -> str:
    """SQL for these keys of JSON Lines. If `lenient`, a broken line is a row of nulls."""
    types = ", ".join(f"{identifier(name)}: {literal(kind)}" for name, kind in columns.items())
    return f"""read_json({_paths(_unmarked(file, scratch) for file in files)}, format='newline_delimited',
        columns={{{types}}}, maximum_object_size={MAX_LINE_BYTES}, ignore_errors={lenient},
        hive_partitioning=false)"""


def inspect(path: Path, is_header: Callable[[Source], bool]) -> Source | None:
    """The shape of a file, or None if it is empty. A table's header is its first row that `is_header`."""
    if path.suffix.lower() == ".parquet":
        try:
            return Source("parquet", tuple(pq.read_schema(path).names))
        except pa.ArrowInvalid:
            raise InputError("this is not a whole Parquet file", path) from None
    lines = list(islice(lines_of(path), SAMPLE_LINES))
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        return None
    if first.startswith("{"):
        sample = [record for record in map(_object, lines) if record is not None]
        return Source("json", tuple(sorted({key for record in sample for key in record})), sample=sample)
    if first.startswith("[") and first[1:].lstrip()[:1] in ("", "{"):
        raise InputError("this is one JSON array. Write one object a line, as `jq -c '.[]'` does", path)
    rows = [
        Source("csv", tuple(next(csv.reader([line[:100_000]], delimiter=separator), ())), separator, number)
        for number, line in enumerate("".join(lines).splitlines()[:SAMPLE_LINES], 1)
        for separator in ",\t;|"
    ]
    return next(filter(is_header, rows), max(rows[:40], key=lambda row: len(row.names)))


@contextmanager
def located(sources: Mapping[Path, Source]) -> Iterator[None]:
    """Give the file and line of a fault that a scan meets inside this block. A scan counts no lines."""
    try:
        yield
    except (duckdb.Error, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        cause = cause_of(error)
        texts = {file: source for file, source in sources.items() if source.kind != "parquet"}
        if refused := re.search(r': ((?:the column|a search|the search) .*?("(?:[^"\\]|\\.)*").*)', cause):
            cell = re.compile(rf'(^|[\s,;|:"\[]){re.escape(orjson.loads(refused[2]))}($|[\s,;|"\]}}])')
            for file, source in texts.items():
                for number, line in enumerate(lines_of(file), 1):
                    if cause.startswith(str(next(f for f in texts if texts[f] == source))) and (
                        number > source.skip and cell.search(line)
                    ):
                        raise InputError(refused[1], file, number) from None
        elif re.search("JSON|maximum_object_size|unicode|line size|GZIP", cause, re.IGNORECASE):
            for file, source in texts.items():
                check_json_lines(file) if source.kind == "json" else deque(lines_of(file), 0)
        if isinstance(error, OSError):  # Arrow's name for any fault of a stream
            raise KeyboardInterrupt if "INTERRUPT" in str(error) else InputError(cause) from None
        raise


def _object(line: str) -> dict[str, object] | None:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        return None
    return record if isinstance(record, dict) else None


def _paths(files: Iterable[Path]) -> str:
    return literals(glob.escape(str(file.resolve())) for file in files)


def _unmarked(path: Path, scratch: Path) -> Path:
    """DuckDB's JSON reader stops at a byte-order mark, so it gets a copy without one."""
    with opened(path) as file:
        if file.tell() == 0:
            return path
        handle, copy = mkstemp(".jsonl", dir=scratch)
        with open(handle, "wb") as written:  # noqa: PTH123
            shutil.copyfileobj(file, written)
    return Path(copy)
