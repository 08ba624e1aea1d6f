"""What the cluster has already been asked, kept for as long as the index's era lasts."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from esltr.core.tables import write_table

FORMAT = 2
SAVE_SECONDS = 1
"""About the most work that a killed process can lose."""


@dataclass(frozen=True)
class Cache:
    """Small Parquet files, each written whole, with a `key` column and a column for each thing asked."""

    folder: Path
    fingerprint: str
    """The index's era."""
    _own: dict[Path, pa.Table] = field(default_factory=dict)
    """What this process has added, which it keeps whatever becomes of the files."""

    @classmethod
    def open(cls, root: Path, fingerprint: str) -> Cache:
        """The cache for this state of the index. Those for other states are deleted."""
        folder = root / f"v{FORMAT}-{fingerprint}"
        for stale in set(root.glob("v*-*")) - {folder}:
            shutil.rmtree(stale, ignore_errors=True)
        return cls(folder, fingerprint)

    @contextmanager
    def adding[Item](self, table_of: Callable[[list[Item]], pa.Table]) -> Iterator[Callable[[Item], None]]:
        """Give it answers as they come. They are saved every so often, and however the block ends."""
        waiting, due = list[Item](), time.monotonic() + SAVE_SECONDS

        def save() -> None:
            if waiting:
                path = self.folder / f"{os.urandom(8).hex()}.parquet"
                self._own[path] = table_of(waiting)
                with suppress(FileNotFoundError):  # the folder was deleted meanwhile
                    write_table(path, self._own[path])
                waiting.clear()

        def add(answer: Item) -> None:
            nonlocal due
            waiting.append(answer)
            if time.monotonic() >= due:
                save()
                due = time.monotonic() + SAVE_SECONDS

        try:
            yield add
        finally:
            save()

    def find(self, keys: pa.Array, columns: Collection[str]) -> Iterator[tuple[pa.Array, pa.Table]]:
        """Stored rows of these columns, each table with the positions in `keys` that it answers."""
        by_columns = defaultdict(list)
        for table in (*self._own.values(), *self._stored(columns)):
            if held := tuple(name for name in table.column_names if name in columns):
                by_columns[held].append(table.select(["key", *held]))
        for tables in by_columns.values():
            stored = pa.concat_tables(tables)
            found = pc.index_in(keys, stored["key"].combine_chunks())
            yield pc.indices_nonzero(found.is_valid()), stored.drop_columns("key").take(found.drop_null())

    def _stored(self, columns: Collection[str]) -> Iterator[pa.Table]:
        """A file that cannot be read is deleted, so what it held is asked for again."""
        for path in set(self.folder.glob("[!.]*.parquet")) - self._own.keys():
            try:
                with pq.ParquetFile(path, page_checksum_verification=True) as file:
                    yield file.read(["key", *(name for name in file.schema_arrow.names if name in columns)])
            except pa.ArrowException, OSError, ValueError:
                path.unlink(missing_ok=True)


def keys_of(table: pa.Table, *columns: str) -> pa.Array:
    """One text for each row's values in these columns."""
    texts = [table[column].combine_chunks().cast(pa.large_string()) for column in columns]
    return pc.binary_join_element_wise(*texts, pa.scalar("\x1f\x00", pa.large_string()))
