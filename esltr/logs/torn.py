"""Torn lines of JSON Lines, which a crash or a full disk leaves. They are skipped and counted."""

from pathlib import Path
from tempfile import mkstemp

from esltr.logs.database import count
from esltr.logs.lines import MAX_LINE_BYTES, is_torn, opened, readable
from esltr.logs.searchlog import SearchLog
from esltr.logs.sources import paths_sql

FEW, RARE = 3, 0.01
"""More torn lines than this number and this share come from how a file is written. It is then refused."""


def without_torn_lines(log: SearchLog, file: Path) -> Path:
    """The file as DuckDB can read it, or a copy of that in which the torn lines are empty."""
    file = readable(file, log.scratch)
    objects = f"""read_ndjson_objects({paths_sql([file])}, ignore_errors=true,
        maximum_object_size={MAX_LINE_BYTES}, hive_partitioning=false)"""
    if not count(log.db, f"{objects} WHERE json IS NULL"):
        return file
    (handle, copy), torn, lines = mkstemp(dir=log.scratch), 0, 0
    with open(handle, "wb") as written, opened(file) as original:  # noqa: PTH123
        for line in original:
            skipped = is_torn(line.decode(errors="replace"))
            written.write(b"\n" if skipped else line)
            torn, lines = torn + skipped, lines + 1
    if torn > max(FEW, RARE * lines):
        return file
    log.remove("torn lines", "rows", torn)
    return Path(copy)
