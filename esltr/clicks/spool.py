"""A log on disk, cut so that any worker can read a shard of whole query groups in bounded memory."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from esltr.clicks.arrays import Ints, encoded, lengths_of, packed
from esltr.clicks.sessions import VISIT, late_span, marks_of
from esltr.core.progress import task
from esltr.core.queries import keys_of
from esltr.core.words import check_language
from esltr.logs.cleaning import SELECT_TRAITS, removals
from esltr.logs.database import appending, drop, literals, stored
from esltr.logs.searchlog import SearchLog

BUCKETS = 4096
SEARCHES_A_BATCH, BYTES_A_FILE = 8192, 24_000_000
HITS_A_SHARD = 2_500_000
HITS_A_SAMPLE = 500_000
SHARDS = 100
"""Small shards are quicker to work on, but each opens every file. So only a huge log gets more than these."""

_KIND = "(CASE e.type WHEN 'click' THEN 0 WHEN 'purchase' THEN 2 ELSE 1 END)::TINYINT"
_SPOOLED = ("query", "params", "hits", "length", "events", "session", "time", "shuffled", "page")


@dataclass(frozen=True)
class Shard:
    folder: Path
    pieces: Sequence[tuple[int, int, int]]
    """Each is a file's number, a first row and a count of rows."""
    late: tuple[float, float]
    """When the last fifth of the log's searches begins, and when the log ends, in microseconds."""

    def chunks(self) -> Iterator[tuple[pa.RecordBatch, NDArray[np.uint8]]]:
        """The searches, some at a time, with their session marks."""
        waiting, hits = [], 0
        for number, (file, start, rows) in enumerate(self.pieces, 1):
            with pa.memory_map(str(self.folder / f"{file}.arrow")) as mapped:
                waiting.append(pa.ipc.open_file(mapped).get_batch(0)[start : start + rows])
            hits += waiting[-1]["length"].to_numpy().sum()
            if hits >= HITS_A_SHARD or number == len(self.pieces):
                chunk, waiting, hits = pa.concat_batches(waiting), [], 0
                yield chunk, np.load(self.folder / "marks.npy", mmap_mode="r")[chunk["row"].to_numpy()]


@dataclass(frozen=True)
class Spool:
    """Files of searches, each sorted by bucket. All spellings of a query fall in one bucket."""

    folder: Path
    bounds: Ints
    """For each file, the row at which each bucket starts, and then the file's length."""
    hits: Ints
    """For each bucket."""
    late: tuple[float, float]

    @property
    def searches(self) -> int:
        return int(self.bounds[:, -1].sum())

    def shards(self) -> list[Shard]:
        size = min(max(int(self.hits.sum()) // SHARDS, HITS_A_SAMPLE), HITS_A_SHARD)
        _, starts = np.unique((np.cumsum(self.hits) - self.hits) // size, return_index=True)
        found = [self._shard([span]) for span in pairwise([*starts.tolist(), BUCKETS])]
        return [shard for shard in found if shard.pieces]

    def sample(self) -> Shard:
        """All of a small log. Of a large one, some query groups drawn at random, passing over the largest."""
        if self.hits.sum() <= HITS_A_SAMPLE:
            return self._shard([(0, BUCKETS)])
        small = self.hits <= max(HITS_A_SAMPLE / 10, np.median(self.hits[self.hits > 0]))
        hits = self.hits * small
        chosen = small & (np.cumsum(hits) - hits < HITS_A_SAMPLE)
        return self._shard(
            np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist()
        )

    def _shard(self, spans: Sequence[Sequence[int]]) -> Shard:
        pieces = [
            (file, int(bounds[first]), int(bounds[end] - bounds[first]))
            for file, bounds in enumerate(self.bounds)
            for first, end in spans
        ]
        return Shard(self.folder, [piece for piece in pieces if piece[2]], self.late)


def write_spool(log: SearchLog, language: str, max_session_searches: int | None) -> Spool:
    """Scan the log, once. Without `max_session_searches`, its copies and robots are not removed."""
    check_language(language)
    shuffled = f"""(list_contains({literals(log.shuffle_groups)}, "group") AND fallback IS NULL) IS true"""
    select = f"""SELECT {SELECT_TRAITS}, line, coalesce(query, '') AS query, params, hits,
            [{{kind: {_KIND}, rank: coalesce(e.rank, 0), value: e.value}} FOR e IN events] AS events,
            list_contains([e.type = 'click' AND e.rank > 0 FOR e IN events], true) AS clicked,
            {shuffled} AS shuffled, hash(query, params, hits, shuffled) AS page
        FROM {log.searches()}"""
    visits = stored(
        log.db, f"SELECT {', '.join(VISIT)} FROM (SELECT *, 0::UINTEGER AS key FROM ({select})) LIMIT 0"
    )
    bounds, hits, searches = [], np.zeros(BUCKETS, np.int64), 0
    with task("Reading the log") as advance, appending(log.db, visits) as append:
        for file, batch in enumerate(_gathered(log.db.sql(select).to_arrow_reader(SEARCHES_A_BATCH))):
            key = _hashed_keys(batch["query"], language)
            append(batch.append_column("key", pa.array(key)).select(VISIT))
            bucket = (key % BUCKETS).astype(np.uint16)
            order = np.argsort(bucket, kind="stable")
            bounds.append(np.searchsorted(bucket[order], np.arange(BUCKETS + 1)))
            hits += np.bincount(bucket, batch["length"].to_numpy(), BUCKETS).astype(np.int64)
            spooled = batch.select(_SPOOLED).take(order).append_column("row", pa.array(searches + order))
            with pa.ipc.new_file(log.scratch / f"{file}.arrow", spooled.schema) as written:
                written.write_batch(spooled)
            searches += len(batch)
            advance(len(batch))
    with task("Cleaning the log"):
        log.release(visits)
        numbered = f"(SELECT rowid AS row, * FROM {visits})"
        judged = f"(FROM {numbered} LEFT JOIN {removals(log, numbered, max_session_searches)} USING (row))"
        np.save(log.scratch / "marks.npy", marks_of(log, visits, judged))
        late = late_span(log, judged)
        drop(log.db, visits)
    return Spool(log.scratch.resolve(), np.array(bounds, np.int64).reshape(-1, BUCKETS + 1), hits, late)


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A file's worth of searches at a time, with `hits` packed and their number as `length`."""
    waiting, size = [], 0
    for batch in batches:
        hits, rest = batch["hits"], batch.drop_columns("hits")
        waiting.append(rest.append_column("hits", packed(hits)).append_column("length", lengths_of(hits)))
        size += waiting[-1].get_total_buffer_size()
        if size >= BYTES_A_FILE:
            yield pa.concat_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_batches(waiting)


def _hashed_keys(queries: pa.Array, language: str) -> NDArray[np.uint32]:
    """For each query, a number that all of its spellings have."""
    number, distinct = encoded(queries)
    keys = keys_of(distinct, language).cast(pa.binary()).to_pylist()
    return np.fromiter(map(zlib.crc32, keys), np.uint32, len(keys))[number]
