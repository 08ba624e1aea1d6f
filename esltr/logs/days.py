"""Finished days of the gateway's log, each kept once more in a Parquet file that is quick to read.

The files lie in a hidden folder beside the log, which is never changed. Each is named for the log files that
it was made from, and is written whole or not at all.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from esltr.core.files import digest, replacing
from esltr.core.workspace import stamps
from esltr.logs.lines import opened

FOLDER, FORMAT = ".compacted", 1
FEWEST_BYTES = 2_000_000
"""A smaller day is read as quickly from the log itself."""

_DAY = re.compile(rb'"time": ?"(\d{4}-\d\d-\d\d)')


def compacted_days(
    files: Sequence[Path], settings: object, write: Callable[[Sequence[Path], Path], None]
) -> tuple[list[Path], list[Path]]:
    """The compacted days among these log files, and the log files that are in none of them.

    `write` compacts a day that is not yet. Where that cannot be done now, the day is read from the log.
    """
    days, today = defaultdict[tuple[Path, str], list[Path]](list), f"{datetime.now(UTC):%F}"
    for file in sorted(files):
        with opened(file) as content:
            found = _DAY.search(content.read(500))
        days[file.parent, found[1].decode() if found else today].append(file)
    parts, rest = [], []
    for (folder, day), own in days.items():
        part = folder / FOLDER / f"{own[0].name}.{digest(FORMAT, stamps(own), settings)}"
        if day < today and sum(file.stat().st_size for file in own) >= FEWEST_BYTES and not _is_whole(part):
            with suppress(OSError, duckdb.IOException):
                _add(part, partial(write, own))
        if _is_whole(part):
            parts.append(part)
        else:
            rest += own
    for folder in {folder for folder, _ in days}:
        forget_deleted(folder)
    return parts, rest


def forget_deleted(logs: Path) -> None:
    """Delete the days whose log is gone from this folder, and what a killed process left half written."""
    if (folder := logs / FOLDER).is_dir():
        with suppress(OSError), _lock(folder):
            for part in set(folder.iterdir()) - {folder / ".gitignore", folder / ".lock"}:
                if not (logs / part.stem).exists():
                    part.unlink()


def _add(part: Path, write: Callable[[Path], None]) -> None:
    part.parent.mkdir(0o700, exist_ok=True)
    (part.parent / ".gitignore").write_text("*\n")
    with _lock(part.parent), replacing(part) as draft:
        for earlier in (each for each in part.parent.iterdir() if each.stem == part.stem):
            earlier.unlink()
        write(draft)


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / ".lock", timeout=0)


def _is_whole(part: Path) -> bool:
    with suppress(OSError, pa.ArrowException):
        return bool(pq.read_metadata(part))
    return False
