"""What a model costs on the cluster. Rivals take turns on each search, so that noise falls on all alike."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

from esltr.cluster.batches import Searches
from esltr.core import progress
from esltr.core.files import Json
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.rankers import QUERY_WEIGHT, Ranker, rescorer
from esltr.scoring.ranking import ranked
from esltr.scoring.search import Search
from esltr.scoring.site import Site
from esltr.scoring.templates import Params, Template

SEARCHES, WARM_UP, PAGE = 100, 10, 10
SEARCHES_A_FEATURE = 20


@dataclass(frozen=True)
class Latency:
    """Milliseconds for a search from here to the cluster and back, with any scoring that is done here."""

    p50: float
    p99: float
    added: float
    """The median of what it takes more than BM25 does for the same search."""


class _OneFeature(Ranker):
    """Rescores the window by one query, with no model."""

    def __init__(self, query: Template, window: int):
        self._query, self.window = query, window

    def rewritten(self, body: Json, search: Search) -> Json:
        # At its full weight, a large value would pass for a pinned document's score, and cost more requests.
        window = min(self.window, search.layout.widest)
        return {**body, "rescore": rescorer(self.queries(search)[0], window, QUERY_WEIGHT)}

    def queries(self, search: Search) -> list[object]:
        return [self._query.render(search.params)]


def latencies(
    rankers: Mapping[str, Ranker], queries: Sequence[Params], site: Site, searches: Searches
) -> dict[str, Latency]:
    """The latency of `bm25` and of each of the rankers."""
    timed = {"bm25": Ranker(), **rankers}
    times = _times(list(timed.values()), queries, SEARCHES, WARM_UP, site, searches)
    return {
        name: Latency(float(np.median(row)), float(np.percentile(row, 99)), float(np.median(row - times[0])))
        for name, row in zip(timed, times, strict=True)
    }


def feature_costs(
    features: FeatureSet, window: int, queries: Sequence[Params], site: Site, searches: Searches
) -> dict[str, float | None]:
    """The milliseconds that each feature takes at this window; None if it cannot run alone."""
    alone = [each for each in features if each.language == "mustache" and each.query.plain]
    rankers = [
        _OneFeature(query, window)
        for query in (Template({"match_none": {}}), *(each.query for each in alone))
    ]
    times = _times(rankers, queries, SEARCHES_A_FEATURE, 1, site, searches)
    # Whatever else the machine does only adds time, so the quicker searches are the truer.
    bare, *quick = np.percentile(times, 25, axis=1)
    costs = np.maximum(np.array(quick) - bare, 0).tolist()
    return dict.fromkeys(features.names) | dict(zip((each.name for each in alone), costs, strict=True))


def _times(
    rankers: Sequence[Ranker],
    queries: Sequence[Params],
    count: int,
    warm_up: int,
    site: Site,
    searches: Searches,
) -> NDArray[np.float64]:
    """A row of milliseconds for each ranker."""
    times = np.zeros((len(rankers), warm_up + count))
    with progress.task("Timing searches", warm_up + count) as advance:
        for number, params in enumerate(islice(cycle(queries), warm_up + count)):
            for row in np.roll(range(len(rankers)), number).tolist():
                searches.wait_for_rate()
                start = time.perf_counter()
                searches.run(ranked([rankers[row]], site.search(params, searches.layout), PAGE), paced=False)
                times[row, number] = 1000 * (time.perf_counter() - start)
            advance(1)
    return times[:, warm_up:]
