"""The DuckDB database that holds a log while a command runs. It spills to disk past a memory limit."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from esltr.core.errors import InputError

Database = duckdb.DuckDBPyConnection

THREADS = min(os.cpu_count() or 1, 8)
MEMORY_MB = 1000 + 200 * THREADS
ROWS_A_PART = 2_000_000


@contextmanager
def database(near: Path | None = None) -> Iterator[tuple[Database, Path]]:
    """A database and a scratch folder, which is made in `near` or else in the system's place for such."""
    if near:
        near.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".esltr-", dir=near) as scratch:
        config: dict[str, Any] = {
            "temp_directory": str(Path(scratch, "spill")),
            "memory_limit": f"{MEMORY_MB}MB",
            "threads": THREADS,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=config) as db:
            db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            try:
                yield db, Path(scratch)
            except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.IOException) as error:
                raise InputError(cause_of(error)) from None
            except duckdb.OutOfMemoryException as error:
                raise InputError(f"out of memory or of disk in {scratch}: {cause_of(error)}") from None
            except (duckdb.InterruptException, RuntimeError) as error:
                if "interrupted" in str(error).lower():
                    raise KeyboardInterrupt from None
                raise


def cause_of(error: Exception | str) -> str:
    """DuckDB's message without its class, and without advice on options that the user cannot set."""
    message = re.sub(r"^[\w ]+ Error: ", "", str(error))
    message = re.split(r"\n\n|\nPossible |\nTry |\n  file = ", message)[0]
    return ". ".join(line.strip(" .")[:400] for line in message.splitlines())


def row(db: Database, sql: str) -> tuple[Any, ...]:
    """The only row of a query."""
    (found,) = db.execute(sql).fetchall()
    return found


def count(db: Database, rows: str) -> int:
    """The number of rows in a table, with a WHERE clause if it has one."""
    return int(row(db, f"SELECT count(*) FROM {rows}")[0])


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def literals(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]::VARCHAR[]"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def create_in_parts(db: Database, table: str, source: str, key: str, select: str) -> None:
    """Create `table` from `select`, which reads `part`: each time some whole keys of the table `source`.

    DuckDB cannot spill the lists that an aggregate builds, so this is what bounds their memory.
    """
    parts = max(1, math.ceil(count(db, source) / ROWS_A_PART))
    for number in range(parts):
        chosen = f"WHERE hash({key}) % {parts} = {number}" if parts > 1 else ""
        db.execute(f"CREATE OR REPLACE VIEW part AS FROM {source} {chosen}")
        db.execute(f"INSERT INTO {table} {select}" if number else f"CREATE TABLE {table} AS {select}")
