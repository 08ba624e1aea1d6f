"""The DuckDB database that holds a log while a command runs. It spills to disk past a memory limit."""

import glob
import itertools
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from esltr.core.errors import InputError
from esltr.logs.scratch import scratch_folder

Database = duckdb.DuckDBPyConnection
type Table = str
"""What may follow FROM: the name of a table or view, or a query in brackets."""

THREADS = min(os.cpu_count() or 1, 8)
MEMORY_MB = 1000 + 200 * THREADS
ROWS_A_PART, PARTS_IN_MEMORY = 2_000_000, 3
KEYS_A_PART = 20_000_000

_numbers = itertools.count()


@contextmanager
def database(near: Path | None = None) -> Iterator[tuple[Database, Path]]:
    """A database and a scratch folder, which is made in `near` or else in the system's place for such."""
    with scratch_folder(near) as scratch:
        config: dict[str, Any] = {
            "temp_directory": str(scratch / "spill"),
            "memory_limit": f"{MEMORY_MB}MB",
            "threads": THREADS,
            # Each join has its smaller table on the right. DuckDB's own guess may put the log there.
            "disabled_optimizers": "join_order,build_side_probe_side",
            "asof_loop_join_threshold": 0,  # it takes a table that it has not counted for a tiny one
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=config) as db:
            db.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
            try:
                yield db, scratch
            except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.IOException) as error:
                raise InputError(cause_of(error)) from None
            except duckdb.OutOfMemoryException as error:
                raise InputError(f"out of memory or of disk in {scratch}: {cause_of(error)}") from None
            except (duckdb.InterruptException, RuntimeError) as error:
                if "interrupted" in str(error).lower():
                    raise KeyboardInterrupt from None
                raise


@contextmanager
def in_any_order(db: Database) -> Iterator[None]:
    """Tables that are made in this block need not keep the order of their rows, which is quicker."""
    db.execute("SET preserve_insertion_order = false")
    yield
    db.execute("RESET preserve_insertion_order")


@contextmanager
def apart(db: Database) -> Iterator[Database]:
    """A connection for another thread. The tables that it makes are dropped at the end of the block."""
    with db.cursor() as own:
        schema = f"schema_{next(_numbers)}"
        own.execute(
            f"CREATE SCHEMA {schema}; SET search_path = '{schema},main'; SET enable_progress_bar = false"
        )
        try:
            yield own
        finally:
            own.execute(f"DROP SCHEMA {schema} CASCADE")


def make_room(db: Database, size: int) -> None:
    """Leave so many bytes of the database's memory, but at most a third, to the arrays fetched from it."""
    db.execute(f"SET memory_limit = '{MEMORY_MB - min(size // 10**6, MEMORY_MB // 3)}MB'")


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


def count_of(condition: str) -> str:
    """SQL for the number of rows that meet a condition, in half the memory that `count_if` takes."""
    return f"count(if({condition}, 1, NULL))"


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def literals(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]::VARCHAR[]"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def stored(db: Database, select: str) -> Table:
    """Run a query, and return the name of a new table that holds its rows."""
    table = f"table_{next(_numbers)}"
    db.execute(f"CREATE TABLE {table} AS {select}")
    return table


def union(*tables: Table) -> Table:
    return f"({' UNION ALL '.join(f'FROM {table}' for table in tables)})"


def repeated(db: Database, select: str, most: int = 1) -> Table:
    """A new table of each `key` that a query gives more than `most` times. The keys are hashes, never null.

    To sort them, some at a time, takes a fifth of the time that GROUP BY does.
    """
    parts, often = count(db, f"({select})") // KEYS_A_PART + 1, []
    for part in range(parts):
        own = f"FROM ({select}) AS keys(key) WHERE key % {parts} = {part}" if parts > 1 else select
        (keys,) = db.sql(own).fetchnumpy().values()
        keys.sort()
        often.append(np.unique(keys[most:][keys[most:] == keys[:-most]]))
    db.from_arrow(pa.table({"key": np.concatenate(often)})).create(table := f"table_{next(_numbers)}")
    return table


@contextmanager
def appending(db: Database, table: Table) -> Iterator[Callable[..., None]]:
    """Yield a function that adds a batch to the table, or a part of it, while `db` goes on reading.

    All batches are one transaction, which takes a quarter of the time of one for each.
    """
    with db.cursor() as writer:
        writer.begin()
        yield (
            lambda batch, columns="*", where="true": (
                writer.from_arrow(batch).filter(where).select(columns).insert_into(table)
            )
        )
        writer.commit()


def stored_in_parts(
    db: Database, source: Table, key: str, select: Callable[[Table], str], keys: int | None = None
) -> Table:
    """Like `stored`, but `select` is run on one part of `source` at a time. Equal keys are in one part.

    DuckDB cannot spill the lists that an aggregate builds, so this is what bounds their memory. Where that
    grows only with the number of `keys`, give about that number.
    """
    with TemporaryDirectory(
        dir=Path(row(db, "SELECT current_setting('temp_directory')")[0]).parent
    ) as folder:
        first, *others = map(select, _parts(db, source, key, keys or count(db, source), Path(folder)))
        table = stored(db, first)
        for other in others:
            db.execute(f"INSERT INTO {table} {other}")
    return table


def _parts(db: Database, source: Table, key: str, size: int, folder: Path) -> list[Table]:
    """A source of many parts does not fit in memory. It is read once, into a folder for each part."""
    parts = math.ceil(size / ROWS_A_PART)
    if parts <= PARTS_IN_MEMORY:
        return (
            [f"(FROM {source} WHERE hash({key}) % {parts} = {at})" for at in range(parts)]
            if parts > 1
            else [source]
        )
    db.execute(f"""COPY (SELECT *, hash({key}) % {parts} AS part FROM {source}) TO {literal(folder)}
        (FORMAT parquet, PARTITION_BY part, COMPRESSION lz4, DICTIONARY_SIZE_LIMIT 1000,
            ROW_GROUP_SIZE 30000)""")
    files = (literal(f"{glob.escape(str(part))}/*") for part in sorted(folder.iterdir()))
    return [f"read_parquet({each}, hive_partitioning=false)" for each in files]


def with_keys(lines: Table, keys: Table) -> Table:
    """The lines, with the `key` that `keys` has for their `line`, if any, in place of their `search`."""
    return f"""(SELECT * EXCLUDE (key) REPLACE (coalesce(key, search) AS search)
        FROM {lines} LEFT JOIN (SELECT line, key FROM {keys}) USING (line))"""


def drop(db: Database, *tables: Table) -> None:
    """Free the memory of tables that are no longer needed."""
    for table in tables:
        db.execute(f"DROP TABLE {table}")
