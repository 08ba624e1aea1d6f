"""Finished days of the gateway's log never change, so the tables that are made from them are saved.

They are Parquet files in a hidden folder beside the log, which itself is never changed. Each is named for all
that it was made from, and is written whole or not at all. A day's folder also has a record of its log files.
"""

import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import duckdb
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from esltr.core.errors import InputError
from esltr.core.files import Json, digest, replacing, to_json
from esltr.core.progress import task
from esltr.core.workspace import read_record, stamps, write_record
from esltr.logs.database import Database, Table, apart
from esltr.logs.lines import opened
from esltr.logs.sources import paths_sql

FOLDER, FORMAT = ".compacted", 2
"""Raise the format with any change to how the gateway's lines are read, so that days are saved anew."""
FEWEST_BYTES = 2_000_000
"""A smaller day is read as quickly from the log itself."""
HUGE_BYTES = 1_000_000_000
IN_USE_SECONDS = 6 * 3600
"""For so long after its last use, another command may still be reading a file."""
ROWS_A_GROUP = 100_000

_RECORD = "logs.json"
_DAY = re.compile(rb'"time": ?"(\d{4}-\d\d-\d\d)')


@dataclass(frozen=True)
class Day:
    """A finished day, with the table that was last made from it."""

    logs: Sequence[Path]
    stamps: Sequence[Json]
    scratch: Path
    origin: str
    """A digest of all else that the table depends on."""
    file: Path = Path()

    @property
    def rows(self) -> Table:
        return rows_of([self])

    @property
    def note(self) -> Any:
        return orjson.loads(pq.read_metadata(self.file).metadata[b"note"])

    def given(self, *inputs: object) -> Self:
        """The same table, where what is made from it also depends on these."""
        return replace(self, origin=digest(self.origin, *inputs))


type Write = Callable[[Database, Day, Path], None]
type Select = Callable[[Table], str]
"""Gives a SELECT that reads this table and no other."""


def made(db: Database, days: Sequence[Day], name: str, write: Write) -> list[Day]:
    """The days, each with the table that `write` makes of it, unless that was saved before.

    Where the log's folder cannot be written, the table lasts only as long as the command.
    """

    def make(day: Day) -> Day:
        home = day.logs[0].parent
        record = {
            "logs": [os.path.relpath(log.parent.resolve() / log.name, home.resolve()) for log in day.logs],
            "stamps": day.stamps,
        }
        file = home / FOLDER / digest(record) / f"{name}-{day.origin}.parquet"
        try:
            if not _is_whole(file):
                (home / FOLDER).mkdir(0o700, exist_ok=True)
                (home / FOLDER / ".gitignore").write_text("*\n")
                write_record(file.with_name(_RECORD), record)
                with task("Compacting a finished day"), replacing(file) as draft, apart(db) as own:
                    write(own, day, draft)
        except OSError:
            with apart(db) as own:
                write(own, day, file := day.scratch / digest(file))
        with suppress(OSError):
            os.utime(file)
        return replace(day.given(name), file=file)

    # One day's queries leave the cores idle for a fifth of the time, but two huge days may not fit in memory.
    with ThreadPoolExecutor(1 if any(_size(day.logs) > HUGE_BYTES for day in days) else 2) as threads:
        return list(threads.map(make, days))


def selected(db: Database, days: Sequence[Day], name: str, select: Select) -> list[Day]:
    """The days, each with what a SELECT makes of its table."""
    days = [day.given(select("rows")) for day in days]
    return made(db, days, name, lambda own, day, file: save(own, select(day.rows), file))


def finished_days(files: Sequence[Path], scratch: Path) -> tuple[list[Day], list[Path]]:
    """The finished days among these log files, and the files that are in none of them.

    A day has the files of all folders, since one session may reach several gateways.
    """
    days, today = defaultdict[str, list[Path]](list), f"{datetime.now(UTC):%F}"
    for file in sorted(files):
        with opened(file) as content:
            found = _DAY.search(content.read(500))
        days[found[1].decode() if found else today].append(file)
    for folder in {file.parent for file in files}:
        forget_unused(folder)
    # Another release may read a line otherwise, and another DuckDB may hash a key otherwise.
    finished, rest, code = [], [], (FORMAT, version("esltr"), duckdb.__version__)
    for day, own in days.items():
        if day < today and _size(own) >= FEWEST_BYTES:
            finished.append(Day(own, stamps(own), scratch, digest(code)))
        else:
            rest += own
    return finished, rest


def rows_of(days: Iterable[Day]) -> Table:
    return f"read_parquet({paths_sql(day.file for day in days)}, hive_partitioning=false)"


def save(db: Database, select: str, file: Path, note: object = None) -> None:
    """Write a query's rows, with a `note` in the file's metadata. Arrow's writer is quicker than DuckDB's."""
    rows = db.sql(select).to_arrow_reader(ROWS_A_GROUP)
    options = {"compression": "lz4", "write_statistics": False, "dictionary_pagesize_limit": 4096}
    with pq.ParquetWriter(file, rows.schema, **options) as written:
        written.add_key_value_metadata({"note": to_json(note)})
        for batch in rows:
            written.write_batch(batch)


def forget_unused(logs: Path) -> None:
    """Delete this folder's days of which a log file is gone or changed, and the others' outdated tables."""
    for day in (logs / FOLDER).glob("*/"):
        with suppress(OSError):
            if _is_current(day, logs):
                _forget_outdated(day)
            else:
                shutil.rmtree(day)


def _is_current(day: Path, logs: Path) -> bool:
    with suppress(OSError, InputError):
        record = read_record(day / _RECORD)
        return (
            record is not None and stamps(logs.resolve() / log for log in record["logs"]) == record["stamps"]
        )
    return False


def _forget_outdated(day: Path) -> None:
    """Of each table, keep the one used last and any that may be in use. A half written one has no name."""
    used, seen = {file: file.stat().st_mtime for file in day.glob("*.parquet")}, {""}
    for file in sorted(used, key=used.__getitem__, reverse=True):
        table = re.split("[.-]", file.name)[0]
        if table in seen and used[file] < time.time() - IN_USE_SECONDS:
            file.unlink()
        seen.add(table)


def _size(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def _is_whole(file: Path) -> bool:
    with suppress(OSError, pa.ArrowException):
        return bool(pq.read_metadata(file))
    return False
