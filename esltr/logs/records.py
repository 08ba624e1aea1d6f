"""Events from any file as one table, in which the impressions of a page are one row."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esltr.logs.database import Table, appending, stored
from esltr.logs.runs import ROWS_A_BATCH, run_starts
from esltr.logs.searchlog import SearchLog

EVENT_COLUMNS = {
    "type": "VARCHAR",  # search, impression, click, other, or the type of a conversion
    "search": "VARCHAR",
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
    typed = ", ".join(f'"{name}"::{kind} AS "{name}"' for name, kind in EVENT_COLUMNS.items())
    events = (
        f"""SELECT * REPLACE (if(search IS NULL, NULL, hash(search)) AS search),
            type = 'other' AS other,
            NOT other AND (type = 'search' OR doc IS NOT NULL OR hits IS NOT NULL) AS usable,
            if(type = 'impression' AND hits IS NULL,
                hash(search, session, query, if(search IS NULL, epoch_ms(time) // 1000, NULL)), NULL) AS page
        FROM (SELECT {typed} FROM ({select}))"""
        for select in selects
    )
    lines = 0
    with appending(log.db, records) as append:
        for batch in (batch for each in events for batch in log.db.sql(each).to_arrow_reader(ROWS_A_BATCH)):
            if len(used := _usable(log, batch)):
                append(_records(used, lines))
            lines += len(used)
    return records


def _usable(log: SearchLog, events: pa.RecordBatch) -> pa.RecordBatch:
    others, unusable = events["other"].true_count, events["usable"].false_count
    log.remove("events of other types", "rows", others)
    log.remove("events without a document", "rows", unusable - others)
    return events.filter(events["usable"]) if unusable else events


def _records(events: pa.RecordBatch, line: int) -> pa.RecordBatch:
    """Only an impression of one result has a `page`. Every other event is a run of its own."""
    page = pc.coalesce(events["page"], pa.array(np.arange(len(events), dtype=np.uint64)))
    starts = run_starts(page.to_numpy(), events["rank"].to_numpy(zero_copy_only=False))
    offsets, first = np.append(starts, len(events)).astype(np.int32), events.take(starts)
    drafted = np.logical_or.reduceat(events["team"].is_valid().to_numpy(zero_copy_only=False), starts)
    columns = {**{name: first[name] for name in _COPIED}, "line": starts + line}
    for name, part in ("hits", "doc"), ("ranks", "rank"), ("teams", "team"):
        is_run = pc.and_(first["page"].is_valid(), pa.array(drafted | (name != "teams")))
        runs = pa.ListArray.from_arrays(offsets, events[part], type=first[name].type, mask=pc.invert(is_run))
        columns[name] = pc.if_else(is_run, runs, first[name]) if first[name].null_count < len(first) else runs
    return pa.record_batch(columns)
