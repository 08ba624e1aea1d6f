"""Many searches on one index: in batches, from several threads, and no faster than the cluster allows."""

import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import batched, chain, groupby

from esltr.cluster.client import Cluster
from esltr.cluster.layout import Layout, layout_of
from esltr.cluster.steps import Request, Steps
from esltr.core.errors import ClusterError
from esltr.core.files import Json
from esltr.core.settings.training import LoggingSettings

HITS_IN_FLIGHT = 100_000
"""This bounds the memory that replies take, since the local scorer gets a whole window for each search."""

_OF_A_HIT = ("_index", "_id", "_seq_no", "_score", "_source", "sort", "matched_queries", "fields")
_WANTED = ("error", "status", "timed_out", "_shards.fail*", *(f"hits.hits.{key}" for key in _OF_A_HIT))


class Searches:
    """Runs `Steps` on the cluster."""

    def __init__(self, cluster: Cluster, index: str, settings: LoggingSettings, id_field: str | None = None):
        self.cluster, self.index, self.settings, self._id_field = cluster, index, settings, id_field
        self._next_start, self._pacing = 0.0, threading.Lock()

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.cluster, self.index, self._id_field)

    def run[Result](self, steps: Steps[Result], paced: bool = True) -> Result:
        """The result of one piece of work. Unless `paced`, its requests do not wait for `logging.rate`."""
        return self._run_together([steps], paced)[0]

    @contextmanager
    def each[Result](self, work: Sequence[Steps[Result]], hits: int = 1) -> Iterator[Iterator[Result]]:
        """The result of each piece of work, in order. `hits` is about the most that one reply has.

        The work runs on the threads, so the cluster is kept busy meanwhile. It ends with the block.
        """
        rate, threads = self.settings.rate, self.settings.threads
        limits = self.settings.batch, math.ceil(len(work) / threads), HITS_IN_FLIGHT / threads / hits
        size = max(1, int(min(*limits, rate / 10 if rate else math.inf)))
        pool = ThreadPoolExecutor(threads)
        try:
            yield chain.from_iterable(pool.map(self._run_together, batched(work, size, strict=False)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def one_by_one(self, url_params: Mapping[str, str]) -> bool:
        """Whether `_msearch` would refuse these parameters."""
        return bool(url_params) and self.cluster.server.engine == "opensearch"

    def wait_for_rate(self, searches: int = 1) -> None:
        """Wait until `logging.rate` allows this many more searches."""
        if self.settings.rate:
            with self._pacing:
                start = max(now := time.monotonic(), self._next_start)
                self._next_start = start + searches / self.settings.rate
            time.sleep(start - now)

    def _run_together[Result](self, work: Sequence[Steps[Result]], paced: bool = True) -> list[Result]:
        """In each round, every unfinished piece of work gets its reply and gives its next request."""
        results: dict[int, Result] = {}
        replies: Iterator[tuple[int, Json | ClusterError | None]] = ((at, None) for at in range(len(work)))
        while len(results) < len(work):
            requests = {}
            for at, reply in replies:
                try:
                    failed = isinstance(reply, ClusterError)
                    requests[at] = work[at].throw(reply) if failed else work[at].send(reply)  # type: ignore[arg-type]
                except StopIteration as end:
                    results[at] = end.value
            self.wait_for_rate(len(requests) * paced)
            replies = zip(requests, self._replies(list(requests.values())), strict=True)
        return [results[at] for at in range(len(work))]

    def _replies(self, requests: Sequence[Request]) -> Iterator[Json | ClusterError]:
        """A search that fails within an `_msearch` is sent again alone, which waits out a busy cluster."""
        for url_params, same in groupby(requests, lambda request: request.url_params):
            bodies = [request.body for request in same]
            replies: Sequence[Json | None] = [None] * len(bodies)
            if len(bodies) > 1 and not self.one_by_one(url_params):
                wanted = {"filter_path": ",".join(f"responses.{key}" for key in _WANTED)}
                # A query that cannot be parsed fails the whole request. Alone, it fails only its own work.
                with suppress(ClusterError):
                    replies = self.cluster.msearch(self.index, bodies, {**url_params, **wanted})
            for body, reply in zip(bodies, replies, strict=True):
                try:
                    wanted = {"filter_path": ",".join(_WANTED)}
                    yield reply or self.cluster.search(self.index, body, {**url_params, **wanted})
                except ClusterError as error:
                    yield error
