"""Many searches on one index: in batches, from several threads, and no faster than the cluster allows."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain

from esltr.cluster.client import Cluster
from esltr.core.errors import ClusterError
from esltr.core.files import Json
from esltr.core.settings.training import LoggingSettings

type Send = Callable[[Json, Mapping[str, str]], Json | None]

HITS_IN_FLIGHT = 100_000
"""Bounds the memory that replies take, since the local scorer gets a whole window for each search."""
_WANTED = (
    "error",
    "status",
    "timed_out",
    "_shards.failed",
    "_shards.failures",
    *(
        f"hits.hits.{key}"
        for key in ("_id", "_seq_no", "_score", "_source", "sort", "matched_queries", "fields")
    ),
)
_TOO_LONG = ("too_many_nested_clauses", "too_many_clauses", "maxClauseCount", "too many clauses")


class Searches:
    def __init__(self, cluster: Cluster, index: str, settings: LoggingSettings):
        self.cluster, self.index, self.settings = cluster, index, settings
        self._next_turn = 0.0
        self._turns = threading.Lock()

    @contextmanager
    def each[Item, Result](
        self,
        items: Sequence[Item],
        request: Callable[[Item], Json],
        read: Callable[[Item, Json | None], Result],
        url_params: Mapping[str, str],
    ) -> Iterator[Iterator[Result]]:
        """What `read` makes of the reply to each item's request, in order. Searches end with the block.

        A reply is None where the text has more words than the cluster takes. Both functions run on the
        threads, so the cluster is kept busy meanwhile, and no reply is held for long.
        """
        together = items and not self.one_by_one(url_params)
        size = self._batch_size(len(items), request(items[0])["size"]) if together else 1

        def send(start: int) -> list[Result]:
            batch = items[start : start + size]
            bodies = [request(item) for item in batch]
            replies = self._together(bodies, url_params) if together else None
            return list(map(read, batch, replies or (self.one(body, url_params) for body in bodies)))

        pool = ThreadPoolExecutor(self.settings.threads)
        try:
            yield chain.from_iterable(pool.map(send, range(0, len(items), size)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def one_by_one(self, url_params: Mapping[str, str]) -> bool:
        """Whether `_msearch` would refuse a ranker's or a logger's parameters."""
        return bool(url_params) and self.cluster.server.engine == "opensearch"

    def one(self, body: Json, url_params: Mapping[str, str]) -> Json | None:
        return self.in_turn()(body, url_params)

    def in_turn(self) -> Send:
        """Wait for one search's turn, and give the means to send its requests at once, so as to time them."""
        self._pace(1)
        return self._search

    def _batch_size(self, searches: int, hits: int) -> int:
        rate, threads = self.settings.rate, self.settings.threads
        limits = self.settings.batch, math.ceil(searches / threads), HITS_IN_FLIGHT / threads / max(1, hits)
        return max(1, int(min(*limits, rate / 10 if rate else math.inf)))

    def _search(self, body: Json, url_params: Mapping[str, str]) -> Json | None:
        try:
            return self.cluster.search(self.index, body, {**url_params, "filter_path": ",".join(_WANTED)})
        except ClusterError as error:
            if _too_long(error):
                return None
            raise

    def _together(self, batch: Sequence[Json], url_params: Mapping[str, str]) -> list[Json | None] | None:
        """The replies from one `_msearch`; None if any of the searches is too long."""
        self._pace(len(batch))
        wanted = ",".join(f"responses.{key}" for key in _WANTED)
        try:
            return list(self.cluster.msearch(self.index, batch, {**url_params, "filter_path": wanted}))
        except ClusterError as error:
            if _too_long(error):
                return None
            raise

    def _pace(self, searches: int) -> None:
        if self.settings.rate:
            with self._turns:
                now = time.monotonic()
                turn = max(now, self._next_turn)
                self._next_turn = turn + searches / self.settings.rate
            time.sleep(turn - now)


def _too_long(error: ClusterError) -> bool:
    return any(sign in str(error) for sign in _TOO_LONG)
