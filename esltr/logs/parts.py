"""A table in parts that share no session, so that the sessions of a finished day are counted only once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from esltr.logs.database import Database, Table, stored, union
from esltr.logs.days import Day, made, rows_of, save


@dataclass(frozen=True)
class Parts:
    db: Database
    rest: Table
    """The rows that are in none of the `days`."""
    days: Sequence[Day] = ()
    view: Callable[[Table], Table] = str
    """What is done to the rows of each part as they are read."""

    @property
    def whole(self) -> Table:
        return self.view(union(self.rest, rows_of(self.days)) if self.days else self.rest)

    def summed(self, *counts: str) -> Table:
        """The whole, with one row for those that differ only in these columns, which are added up."""
        sums = ", ".join(f"sum({name})::BIGINT AS {name}" for name in counts)
        return f"(SELECT * REPLACE ({sums}) FROM {self.whole} GROUP BY ALL)"

    def viewed(self, select: str) -> Self:
        """The same parts, read through a SELECT from `part` that works row by row."""
        days = [day.given(select) for day in self.days]
        return replace(self, days=days, view=lambda rows: f"({self._on(rows, select)})")

    def joined(self, how: str, marks: Table, keys: str) -> Self:
        """The same parts, with a LEFT or ANTI join to a small table. A day depends only on its own marks."""
        own = {}
        if self.days:
            numbered = self.view(f"(SELECT *, file_index FROM {rows_of(self.days)})")
            found = f"""SELECT file_index, sum(hash(marks))::VARCHAR
                FROM {numbered} JOIN {marks} AS marks USING ({keys}) GROUP BY ALL"""
            own = dict(self.db.execute(found).fetchall())
        days = [day.given(how, own.get(at)) for at, day in enumerate(self.days)]
        return replace(
            self, days=days, view=lambda rows: f"(FROM {self.view(rows)} {how} JOIN {marks} USING ({keys}))"
        )

    def each(self, name: str, select: str) -> Parts:
        """What a SELECT from `part` makes of each part by itself. A day's result is saved under this name."""

        def write(db: Database, day: Day, file: Path) -> None:
            save(db, self._on(day.rows, select), file)

        days = made(self.db, [day.given(select) for day in self.days], name, write)
        return Parts(self.db, stored(self.db, self._on(self.rest, select)), days)

    def _on(self, rows: Table, select: str) -> str:
        return f"WITH part AS NOT MATERIALIZED (FROM {self.view(rows)}) {select}"
