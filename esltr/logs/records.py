"""Events from any file as one table, in which the impressions of a page are one row."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from esltr.logs.database import Database, Table, appending, identifier, literal, row, stored
from esltr.logs.names import EVENTS
from esltr.logs.runs import ROWS_A_BATCH, run_starts
from esltr.logs.searchlog import SearchLog

EVENT_COLUMNS = {
    "type": "event_type",  # search, impression, click, other, or the type of a conversion
    "search": "UBIGINT",  # a hash of the id, which a reader gives as text
    "session": "VARCHAR",
    "time": "TIMESTAMP",
    **dict.fromkeys(("query", "params", "group", "source", "order", "doc", "team"), "VARCHAR"),
    "hits": "VARCHAR[]",  # where a search or an impression lists its results
    "ranks": "FLOAT[]",
    "teams": "VARCHAR[]",
    "rank": "FLOAT",
    "value": "DOUBLE",  # a click's dwell, or a conversion's amount
}
"""What a reader selects for each event."""

_LISTS = {"hits": "doc", "ranks": "rank", "teams": "team"}
"""The lists of a run of impressions, and what each impression adds to them."""
_LEFT_OUT = {"others": "events of other types", "incomplete": "events without a document"}
_OF_ITS_LISTS = """len(hits)::INTEGER AS length,
    if(ranks <> list_sort(ranks), list_unique(ranks) = len(ranks), false) AS jumbled"""
"""To ask a stored list for these would read all of it."""
_USABLE = """CASE WHEN type = 'other' THEN nextval('others') < 0
    WHEN type <> 'search' AND doc IS NULL AND hits IS NULL THEN nextval('incomplete') < 0 ELSE true END"""
"""Sequences count the rows left out, which saves a second scan. DuckDB streams no SELECT that uses one."""


@dataclass(frozen=True)
class Events:
    select: str
    """Of the EVENT_COLUMNS."""
    one_by_one: bool = True
    """Whether an impression may be of one `doc`, and have no `hits`."""
    absent: Collection[str] = ()
    """Columns that tell nothing."""

    @property
    def typed(self) -> str:
        typed = ", ".join(f'"{name}"::{kind} AS "{name}"' for name, kind in EVENT_COLUMNS.items())
        hashed = "if(search IS NULL, NULL, hash(search)) AS search"
        return f"SELECT {typed} FROM (SELECT * REPLACE ({hashed}) FROM ({self.select}))"

    def batches(self, db: Database) -> Iterator[pa.RecordBatch]:
        """DuckDB takes long to write a column of nulls, and Arrow no time."""
        present = ", ".join(f'"{name}"' for name in EVENT_COLUMNS if name not in self.absent)
        for batch in db.sql(f"SELECT {present} FROM ({self.typed})").to_arrow_reader(ROWS_A_BATCH):
            nulls = pa.nulls(len(batch))
            yield pa.record_batch(
                {name: nulls if name in self.absent else batch[name] for name in EVENT_COLUMNS}
            )


@dataclass(frozen=True)
class Records:
    """The EVENT_COLUMNS but `team`, and the `line` that puts the events in order.

    `length` counts an event's hits. They are `jumbled` if each has a rank of its own, in another order.
    """

    stored: Table
    absent: Collection[str]
    """Columns that no file has. They are not stored, since even nulls take time to write and to read."""

    @property
    def rows(self) -> Table:
        nulls = "".join(f', NULL::{EVENT_COLUMNS[name]} AS "{name}"' for name in self.absent)
        return f"(SELECT rowid AS line, *{nulls} FROM {self.stored})"


def stored_records(log: SearchLog, files: Sequence[Events]) -> Records:
    """A row for each event, in the order of the files.

    Impressions that follow each other down one page are one row, with `hits`, `ranks` and `teams`. A search
    may list its own `hits`.
    """
    db, types = log.db, {*EVENTS, *log.format.events, "other"}
    db.execute(f"CREATE TYPE event_type AS ENUM ({', '.join(map(literal, sorted(types)))})")
    for counter in _LEFT_OUT:
        db.execute(f"CREATE SEQUENCE {counter}")
    # A run of single impressions makes a list that the file itself lacks.
    absent = [
        name
        for name in EVENT_COLUMNS
        if all(name in each.absent and _LISTS.get(name, name) in each.absent for each in files)
    ]
    kept = f"* EXCLUDE ({', '.join(map(identifier, {*absent, 'team'}))}), {_OF_ITS_LISTS}"
    records = stored(db, f"SELECT {kept} FROM ({files[0].typed}) LIMIT 0")
    for events in files:
        if events.one_by_one:
            with appending(db, records) as append:
                for batch in events.batches(db):
                    append(_with_runs(batch), kept, _USABLE)
        else:
            db.execute(f"INSERT INTO {records} SELECT {kept} FROM ({events.typed}) WHERE {_USABLE}")
    for counter, rule in _LEFT_OUT.items():
        log.remove(rule, "rows", row(db, f"SELECT nextval('{counter}') - 1")[0])
    return Records(records, absent)


def _with_runs(events: pa.RecordBatch) -> pa.RecordBatch:
    """Single impressions are joined into runs. Every other event is a run of its own."""
    alone = pc.and_(events["doc"].is_valid(), events["hits"].is_null())
    types = events["type"]
    single = pc.and_(pc.equal(types.dictionary, "impression").take(types.indices), alone)
    if not single.true_count:
        return events
    starts = run_starts(_pages(events, single), events["rank"].to_numpy(zero_copy_only=False))
    offsets, first = np.append(starts, len(events)).astype(np.int32), events.take(starts)
    columns = dict(zip(first.column_names, first.columns, strict=True))
    for name, part in _LISTS.items():
        if events[part].null_count < len(events):
            given = np.logical_or.reduceat(events[part].is_valid().to_numpy(zero_copy_only=False), starts)
            is_run = pc.and_(single.take(starts), pa.array(given))
            runs = pa.ListArray.from_arrays(offsets, events[part], mask=pc.invert(is_run))
            listed = first[name].null_count < len(first)
            columns[name] = pc.if_else(is_run, runs.cast(first[name].type), first[name]) if listed else runs
    return pa.record_batch(columns)


def _pages(events: pa.RecordBatch, single: pa.Array) -> NDArray[np.uint64]:
    """A number for each event, which stays the same while single impressions may be of one page."""
    seconds = events["time"].cast(pa.int64()).fill_null(0).to_numpy() // 10**6
    second = pa.array(seconds, mask=events["search"].is_valid().to_numpy(zero_copy_only=False))
    same = pc.and_(single[1:], single[:-1])
    for column in (events["search"], events["session"], events["query"], second):
        if column.null_count < len(column):
            above, below = column[:-1], column[1:]
            both_null = pc.and_(above.is_null(), below.is_null())
            same = pc.and_(same, pc.or_(pc.equal(above, below).fill_null(False), both_null))
    return np.cumsum(np.append(False, pc.invert(same)), dtype=np.uint64)
