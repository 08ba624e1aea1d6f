"""Counters in memory that all workers share, so that any of them can answer for the whole gateway."""

import mmap
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from esltr.gateway.events import STATUS_OF
from esltr.gateway.request import BYPASSES

FALLBACKS = ("failed", "busy", "timeout", "paused", "shed")
BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)


class Metrics(Collector):
    """Each worker adds to a row of its own, which its successor takes over."""

    def __init__(self, groups: Sequence[str], file: int = -1, workers: int = 1, worker: int = 0):
        self._counters: dict[str, tuple[str, str, Sequence[str]]] = {
            "searches": ("Pages served within the experiment", "group", groups),
            "passed": ("Searches passed through untouched", "reason", tuple(BYPASSES)),
            "fallbacks": ("Pages that got the site's own results instead", "reason", FALLBACKS),
            "events": ("Events logged", "type", ("click", "checkin", "conversion")),
            "events_refused": ("Events not logged", "reason", tuple(STATUS_OF)),
            "cluster_errors": ("Requests that the cluster did not answer", "", ("",)),
            "log_lines_lost": ("Lines that could not be written", "", ("",)),
            "worker_starts": ("Workers started, those that replace others included", "", ("",)),
        }
        cells = [(name, label) for name, (_, _, labels) in self._counters.items() for label in labels]
        self._width = len(cells) + len(BUCKETS) + 2
        self._places = {cell: worker * self._width + place for place, cell in enumerate(cells)}
        self._buckets, self._sum = worker * self._width + len(cells), (worker + 1) * self._width - 1
        self._values = memoryview(mmap.mmap(file, workers * self._width * 8)).cast("d")

    @property
    def row_bytes(self) -> int:
        return self._width * 8

    def count(self, name: str, label: str = "", amount: int = 1) -> None:
        self._values[self._places[name, label]] += amount

    def time(self, seconds: float) -> None:
        self._values[self._buckets + bisect_left(BUCKETS, seconds)] += 1
        self._values[self._sum] += seconds

    def totals(self) -> dict[str, dict[str, int]]:
        """The counts above zero, by counter and label."""
        sums = self._sums()
        return {
            name: {
                label: count
                for label in labels
                if (count := int(sums[self._places[name, label] % self._width]))
            }
            for name, (_, _, labels) in self._counters.items()
        }

    def collect(self) -> Iterator[Metric]:
        for name, counts in self.totals().items():
            meaning, kind, labels = self._counters[name]
            counter = CounterMetricFamily(f"esltr_{name}", meaning, labels=[kind] if kind else [])
            for label in labels:
                counter.add_metric([label], counts.get(label, 0))
            yield counter
        *timed, seconds = self._sums()[self._buckets % self._width :]
        buckets = list(zip([*map(str, BUCKETS), "+Inf"], accumulate(timed), strict=True))
        yield HistogramMetricFamily("esltr_search_seconds", "Time to answer a search", buckets, seconds)

    def text(self) -> bytes:
        return generate_latest(self)

    def _sums(self) -> list[float]:
        return [sum(self._values[place :: self._width]) for place in range(self._width)]
