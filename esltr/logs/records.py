"""Events from any file as one table, in which the impressions of a page are one row."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esltr.logs.database import Table, stored
from esltr.logs.runs import ROWS_A_BATCH, run_starts
from esltr.logs.searchlog import SearchLog

EVENT_COLUMNS = {
    "type": "VARCHAR",  # search, impression, click, other, or the type of a conversion
    "search": "VARCHAR",
    "session": "VARCHAR",
    "time": "TIMESTAMP",
    **dict.fromkeys(("query", "params", "group", "source", "order", "doc", "team"), "VARCHAR"),
    "listed": "VARCHAR[]",  # the hits, where a search lists its own
    "rank": "FLOAT",
    "value": "DOUBLE",  # a click's dwell, or a conversion's amount
}
"""What a reader selects for each event."""

_RECORD = """type VARCHAR, search UBIGINT, session VARCHAR, time TIMESTAMP, query VARCHAR, params VARCHAR,
    "group" VARCHAR, source VARCHAR, "order" VARCHAR, doc VARCHAR, rank FLOAT, value DOUBLE, line BIGINT,
    hits VARCHAR[], ranks FLOAT[], teams VARCHAR[]"""
_COPIED = (
    "type",
    "search",
    "session",
    "time",
    "query",
    "params",
    "group",
    "source",
    "order",
    "doc",
    "rank",
    "value",
)


def stored_records(log: SearchLog, selects: Iterable[str]) -> Table:
    """A row for each event, with its `line` and a hash as its `search`.

    Impressions that follow each other down one page are one row, with `hits`, `ranks` and `teams`. A search
    may list its own `hits`.
    """
    records = stored(log.db, f"SELECT unnest(NULL::STRUCT({_RECORD})) LIMIT 0")
    writer, lines = log.db.cursor(), 0
    typed = ", ".join(f'"{name}"::{kind} AS "{name}"' for name, kind in EVENT_COLUMNS.items())
    for select in selects:
        events = f"""SELECT * REPLACE (if(search IS NULL, NULL, hash(search)) AS search),
            hash(search, session, query, if(search IS NULL, date_trunc('second', time), NULL)) AS page
            FROM (SELECT {typed} FROM ({select}))"""
        for batch in log.db.sql(events).to_arrow_reader(ROWS_A_BATCH):
            used = _usable(log, batch)
            if len(used):
                writer.from_arrow(_records(used, lines)).insert_into(records)
            lines += len(used)
    return records


def _usable(log: SearchLog, events: pa.RecordBatch) -> pa.RecordBatch:
    other = pc.equal(events["type"], "other")
    kept = pc.or_(pc.equal(events["type"], "search"), pc.and_not(events["doc"].is_valid(), other))
    log.remove("events of other types", "rows", other.true_count)
    log.remove("events without a document", "rows", kept.false_count - other.true_count)
    return events.filter(kept) if kept.false_count else events


def _records(events: pa.RecordBatch, line: int) -> pa.RecordBatch:
    shown = pc.equal(events["type"], "impression").to_numpy(zero_copy_only=False)
    page = np.where(shown, events["page"].to_numpy(), np.arange(len(events), dtype=np.uint64))
    starts = run_starts(page, events["rank"].to_numpy(zero_copy_only=False))
    offsets, alone = np.append(starts, len(events)).astype(np.int32), pa.array(~shown[starts])
    drafted = np.logical_or.reduceat(events["team"].is_valid().to_numpy(zero_copy_only=False), starts)
    hits = pa.ListArray.from_arrays(offsets, events["doc"], type=events["listed"].type)
    return pa.record_batch(
        {
            **{name: events[name].take(starts) for name in _COPIED},
            "line": starts + line,
            "hits": pc.if_else(alone, events["listed"].take(starts), hits),
            "ranks": pa.ListArray.from_arrays(offsets, events["rank"], mask=alone),
            "teams": pa.ListArray.from_arrays(
                offsets, events["team"], mask=pa.array(~(drafted & shown[starts]))
            ),
        }
    )
