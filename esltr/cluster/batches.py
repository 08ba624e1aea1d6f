"""Many searches on one index: in batches, from several threads, and no faster than the cluster allows."""

import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from esltr.cluster.client import Cluster
from esltr.core.errors import ClusterError
from esltr.core.files import Json
from esltr.core.progress import Advance
from esltr.core.settings.training import LoggingSettings

_WANTED = (
    "error",
    "status",
    "timed_out",
    "_shards.failed",
    "_shards.failures",
    *(f"hits.hits.{key}" for key in ("_id", "_score", "_source", "sort", "matched_queries", "fields")),
)
_TOO_LONG = ("too_many_nested_clauses", "too_many_clauses", "maxClauseCount", "too many clauses")


class Searches:
    def __init__(self, cluster: Cluster, index: str, settings: LoggingSettings):
        self.cluster, self.index, self.settings = cluster, index, settings
        self._next_turn = 0.0
        self._turns = threading.Lock()

    def run(
        self, bodies: Sequence[Json], url_params: Mapping[str, str], advance: Advance | None = None
    ) -> list[Json | None]:
        """A reply for each search, or None where its text has more words than the cluster takes."""
        rate, threads = self.settings.rate, self.settings.threads
        size = min(self.settings.batch, -(-len(bodies) // threads), max(1, int(rate / 10)) if rate else 10**6)
        batches = [bodies[start : start + size] for start in range(0, len(bodies), size or 1)]

        def send(batch: Sequence[Json]) -> list[Json | None]:
            replies = self._together(batch, url_params) or [self.one(body, url_params) for body in batch]
            if advance:
                advance(len(batch))
            return replies

        pool = ThreadPoolExecutor(threads)
        try:
            return [reply for replies in pool.map(send, batches) for reply in replies]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def one(self, body: Json, url_params: Mapping[str, str]) -> Json | None:
        self._pace(1)
        return self._search(body, url_params)

    def timed(self, body: Json, url_params: Mapping[str, str]) -> tuple[Json | None, float]:
        """The reply, and the seconds that it took once its turn had come."""
        self._pace(1)
        start = time.perf_counter()
        return self._search(body, url_params), time.perf_counter() - start

    def _search(self, body: Json, url_params: Mapping[str, str]) -> Json | None:
        try:
            return self.cluster.search(self.index, body, {**url_params, "filter_path": ",".join(_WANTED)})
        except ClusterError as error:
            if _too_long(error):
                return None
            raise

    def _together(self, batch: Sequence[Json], url_params: Mapping[str, str]) -> list[Json | None] | None:
        """The replies from one `_msearch`; None where the searches have to go one by one."""
        if "preference" in url_params or (url_params and self.cluster.server.engine == "opensearch"):
            return None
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
