"""From a row for each result to a row for each search.

A search's rows nearly always lie together with rising ranks. Such a run becomes lists as it is read, which
takes a fraction of the time of grouping rows. Only the searches that have several runs are grouped.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from esltr.logs.database import Table, appending, row, stored, stored_in_parts
from esltr.logs.searchlog import SearchLog, event

ROWS_A_BATCH = 200_000
_NEVER = np.iinfo(np.int64).max

_RUN = """key UBIGINT, id UBIGINT, query VARCHAR, session VARCHAR, source VARCHAR, "group" VARCHAR,
    params VARCHAR, named BOOLEAN, time TIMESTAMP, line BIGINT, ranks FLOAT[], hits VARCHAR[],
    teams VARCHAR[],
    chosen STRUCT(time TIMESTAMP, rank FLOAT, doc VARCHAR, dwell DOUBLE, clicked BOOLEAN,
        converted STRUCT(type VARCHAR, value DOUBLE)[])[]"""
_OF_A_SEARCH = ("key", "id", "query", "session", "source", "group", "params", "named")


def gather(log: SearchLog, results: Table) -> Table:
    """A row for each search of these results, with its `ranks`.

    Clicks are in the order of their rows' times, and then of rank.
    """
    db, runs = log.db, _stored_runs(log, results)
    split = stored(db, f"SELECT key FROM {runs} GROUP BY key HAVING count(*) > 1")
    merged = stored_in_parts(db, f"(FROM {runs} SEMI JOIN {split} USING (key))", "key", _merged)
    log.remove("repeated events", "rows", row(db, f"SELECT sum(rows - len(hits)) FROM {merged}")[0])
    clicks = f"""[{event("'click'", "c.doc", "c.dwell")} FOR c IN list_sort(chosen) IF c.clicked]"""
    conversions = f"flatten([[{event('e.type', 'c.doc', 'e.value')} FOR e IN c.converted] FOR c IN chosen])"
    return f"""(SELECT *, list_concat({clicks}, {conversions}) AS events
        FROM (FROM {runs} ANTI JOIN {split} USING (key) UNION ALL BY NAME FROM {merged}))"""


def _stored_runs(log: SearchLog, results: Table) -> Table:
    """A run has the query of its first row. Runs of one id and other queries are other searches."""
    runs = stored(log.db, f"SELECT unnest(NULL::STRUCT({_RUN})) LIMIT 0")
    lines = 0
    keyed = f"""SELECT * EXCLUDE (search), search IS NOT NULL AS named, if(named, hash(search), NULL) AS id,
        hash(session, if(named, hash(search), hash(query, time))) AS key FROM {results}"""
    with appending(log.db, runs) as append:
        for batch in log.db.sql(keyed).to_arrow_reader(ROWS_A_BATCH):
            unplaced = batch["doc"].null_count or batch["rank"].null_count
            kept = (
                batch.filter(pc.and_(batch["doc"].is_valid(), batch["rank"].is_valid()))
                if unplaced
                else batch
            )
            log.remove("results without a document or a rank", "rows", len(batch) - len(kept))
            if len(kept):
                append(_runs(kept, lines), "* REPLACE (hash(key, trim(query)) AS key)")
            lines += len(kept)
    return runs


def _merged(runs: Table) -> str:
    """The runs of each search, as one row."""
    return f"""
        SELECT * EXCLUDE (shown, drafted), [r[1] FOR r IN shown] AS ranks, [r[2] FOR r IN shown] AS hits,
            CASE WHEN drafted THEN [r[3] FOR r IN shown] END AS teams
        FROM (
            SELECT min(id) AS id, any_value(query) AS query,
                any_value(session) AS session, min(source) AS source,
                min("group") AS "group", min(params) AS params, min(time) AS time, min(line) AS line,
                sum(len(hits)) AS rows, list_distinct(flatten(list(chosen))) AS chosen,
                count(teams) > 0 AS drafted,
                list_sort(list_distinct(flatten(list(list_zip(ranks, hits, teams))))) AS shown
            FROM ({_numbered(runs)}) GROUP BY key, number)"""


def _numbered(runs: Table) -> str:
    """The runs, each with the `number` of its search among those of one key.

    A rank that comes twice is a row logged twice, unless it has another document or nothing names the search.
    Then the query was searched again, and a search ends where the ranks start again.
    """
    return f"""
        WITH again AS (
            SELECT key FROM (
                SELECT key, named OR session IS NOT NULL AND time IS NOT NULL AS known,
                    unnest(ranks) AS rank, unnest(hits) AS doc FROM {runs})
            GROUP BY key, rank HAVING count(*) > 1 AND (min(doc) <> max(doc) OR NOT bool_and(known))),
        marked AS (
            SELECT *, (ranks[1] < lag(ranks[-1]) OVER w OR ranks[1] = lag(ranks[-1]) OVER w
                AND (hits[1] <> lag(hits[-1]) OVER w OR time IS NULL AND NOT named)) IS true AS starts
            FROM {runs} SEMI JOIN again USING (key) WINDOW w AS (PARTITION BY key ORDER BY line))
        SELECT * EXCLUDE (starts), sum(starts::INTEGER) OVER (PARTITION BY key ORDER BY line) AS number
        FROM marked UNION ALL SELECT *, 0 FROM {runs} ANTI JOIN again USING (key)"""


def run_starts(key: NDArray[np.uint64], rank: NDArray[np.float32]) -> NDArray[np.int64]:
    """The rows at which the key changes, or the rank does not rise."""
    return np.flatnonzero(np.append(True, (key[1:] != key[:-1]) | (rank[1:] <= rank[:-1])))


def _runs(rows: pa.RecordBatch, line: int) -> pa.RecordBatch:
    starts = run_starts(rows["key"].to_numpy(), rows["rank"].to_numpy())
    offsets = np.append(starts, len(rows)).astype(np.int32)
    time = np.minimum.reduceat(rows["time"].cast(pa.int64()).fill_null(_NEVER).to_numpy(), starts)
    drafted = np.logical_or.reduceat(rows["team"].is_valid().to_numpy(zero_copy_only=False), starts)
    clicks = np.flatnonzero(pc.or_(rows["clicked"], rows["converted"].is_valid()))
    chosen = (
        rows.select(["time", "rank", "doc", "dwell", "clicked", "converted"]).take(clicks).to_struct_array()
    )
    return pa.record_batch(
        {
            **{name: rows[name].take(starts) for name in _OF_A_SEARCH},
            "time": pa.array(time, pa.timestamp("us"), mask=time == _NEVER),
            "line": starts + line,
            "ranks": pa.ListArray.from_arrays(offsets, rows["rank"]),
            "hits": pa.ListArray.from_arrays(offsets, rows["doc"]),
            "teams": pa.ListArray.from_arrays(offsets, rows["team"], mask=pa.array(~drafted)),
            "chosen": pa.ListArray.from_arrays(np.searchsorted(clicks, offsets).astype(np.int32), chosen),
        }
    )
