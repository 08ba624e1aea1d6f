"""Files as tables: which files a pattern names, what columns each has, and the SQL that scans them."""

import csv
import glob
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from esltr.core.errors import InputError
from esltr.logs.database import identifier, literal, literals
from esltr.logs.lines import MAX_LINE_BYTES, is_torn, lines_of, object_in, opened, readable

SAMPLE_LINES = 200
GATEWAY_START, GATEWAY_LINES = b'{"esltr":', 10
"""How the gateway starts each line, and in how many of a file's first lines that is looked for."""
LOG_NAME = re.compile(r"[^.].*\.((jsonl?|ndjson|parquet|csv|tsv)([.-][\d-]+)?|gz)", re.IGNORECASE)
"""The files of a folder that are logs. Rotation adds a number or a date to a name."""


def find_files(patterns: Iterable[str | PathLike[str]], root: Path = Path()) -> list[Path]:
    """The files that these names, folders and globs stand for, each once. Each must name at least one."""
    files: dict[Path, Path] = {}
    for pattern in patterns:
        path = root / Path(pattern).expanduser()
        if path.is_dir():
            found = [file for file in path.iterdir() if LOG_NAME.fullmatch(file.name)]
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


@dataclass(frozen=True)
class Source:
    """The shape of a file. Files of equal shape are scanned together."""

    kind: str  # "json", "parquet", "csv" or "gateway"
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

    def scan(
        self, files: Sequence[Path], columns: Mapping[str, str], scratch: Path, pad: bool = False
    ) -> str:
        """SQL for a table with these columns, each of the type given.

        Those of a CSV file are all text. With `pad`, its rows may stop short of the last columns.
        JSON Lines must be `readable` already.
        """
        if twice := [name for name in columns if self.names.count(name) > 1]:
            raise InputError(f"two columns are named `{twice[0]}`. Rename or delete one", files[0])
        if self.kind == "json":
            return scan_json(files, columns)
        if self.kind == "parquet":
            casts = [f"{identifier(name)}::{kind} AS {identifier(name)}" for name, kind in columns.items()]
            return (
                f"(SELECT {', '.join(casts)} FROM read_parquet({paths_sql(files)}, hive_partitioning=false))"
            )
        files = [readable(file, scratch, table=True) for file in files]
        every = ", ".join(f"c{place}: 'VARCHAR'" for place in range(len(self.names)))
        cells = {name: f"c{self.names.index(name)}" for name in columns}
        chosen = ", ".join(f"{cell} AS {identifier(name)}" for name, cell in cells.items())
        # Nearly every row passes on its first cell, and DuckDB cuts an OR short where it does not a NOT.
        filled = " OR ".join(f"{cell} <> ''" for cell in cells.values())
        no_header = " OR ".join(f"{cell} IS DISTINCT FROM {literal(name)}" for name, cell in cells.items())
        return f"""(SELECT {chosen} FROM read_csv({paths_sql(files)}, auto_detect=false, header=false,
            skip={self.skip}, delim={literal(self.separator)}, quote='"', escape='"', columns={{{every}}},
            max_line_size={MAX_LINE_BYTES}, null_padding={pad}, parallel={not pad}, hive_partitioning=false)
            WHERE ({filled}) AND ({no_header}))"""


def scan_json(files: Iterable[Path], columns: Mapping[str, str], lenient: bool = False) -> str:
    """SQL for these keys of `readable` JSON Lines. If `lenient`, a broken line is a row of nulls."""
    types = ", ".join(f"{identifier(name)}: {literal(kind)}" for name, kind in columns.items())
    return f"""read_json({paths_sql(files)}, format='newline_delimited',
        columns={{{types}}}, maximum_object_size={MAX_LINE_BYTES}, ignore_errors={lenient},
        hive_partitioning=false)"""


def inspect(path: Path, is_header: Callable[[Source], bool], rows: int = SAMPLE_LINES) -> Source | None:
    """The shape of a file, or None if it is empty. Its `sample` is from so many first `rows`.

    A table's header is its first row that `is_header`.
    """
    if path.suffix.lower() == ".parquet":
        try:
            with pq.ParquetFile(path) as table:
                first_rows = [row for batch in islice(table.iter_batches(rows), 1) for row in _rows_of(batch)]
                return Source("parquet", tuple(table.schema_arrow.names), sample=first_rows)
        except pa.ArrowInvalid:
            raise InputError("this is not a whole Parquet file", path) from None
    if _is_the_gateway_s(path):
        return Source("gateway", ())
    lines = list(islice(lines_of(path), rows))
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        return None
    if is_torn(first) and not "".join(lines[1:]).strip():
        return Source("gateway", ())  # whose reader takes any torn line, and counts it
    sample = [record for record in map(object_in, lines) if record is not None]
    if first.startswith("[") and first[1:].lstrip()[:1] in ("", "{"):
        raise InputError("this is one JSON array. Write one object a line, as `jq -c '.[]'` does", path)
    if first.startswith("{") or len(sample) >= sum(1 for line in lines if line.strip()) / 2:
        if lines[1:] and lines[0].endswith("\r"):
            raise InputError("the lines end in a carriage return alone. JSON Lines needs line feeds", path)
        return Source("json", tuple(sorted({key for record in sample for key in record})), sample=sample)
    headers = [
        Source("csv", tuple(next(csv.reader([line[:100_000]], delimiter=separator), ())), separator, number)
        for number, line in enumerate(lines[:SAMPLE_LINES], 1)
        for separator in ",\t;|"
    ]
    found = next(filter(is_header, headers), max(headers[:40], key=lambda row: len(row.names)))
    cells = csv.reader((line[:100_000] for line in lines[found.skip :]), delimiter=found.separator)
    with suppress(csv.Error):  # the scan tells of such faults, with their line
        return replace(found, sample=[dict(zip(found.names, row, strict=False)) for row in cells])
    return found


def _rows_of(batch: pa.RecordBatch) -> list[dict[str, object]]:
    """Without the times, which Python cannot hold to the nanosecond."""
    rows: list[dict[str, object]] = batch.select(
        [at for at, column in enumerate(batch.schema) if not pa.types.is_temporal(column.type)]
    ).to_pylist()
    return rows


def _is_the_gateway_s(path: Path) -> bool:
    """A full disk may have cut any of its lines at any byte, so they are not decoded as text."""
    with opened(path) as file:
        lines = list(islice(iter(lambda: file.readline(MAX_LINE_BYTES), b""), GATEWAY_LINES))
    written = [line.strip(b"\0\r\n") for line in lines if line.strip()]
    return bool(written) and (
        all(GATEWAY_START.startswith(line) for line in written)
        or any(line.startswith(GATEWAY_START) or "esltr" in (object_in(line) or ()) for line in written)
    )


def paths_sql(files: Iterable[Path]) -> str:
    return literals(glob.escape(str(file.resolve())) for file in files)
