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
from esltr.scoring.rankers import WINDOWS, Ranker
from esltr.scoring.ranking import Ranking
from esltr.scoring.templates import Params, SiteQuery, Template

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
    """The widest window, rescored by one query and no model."""

    def __init__(self, query: Template):
        self._query = query

    def request(self, body: Json, params: Params, depth: int) -> Json:
        rescore = {"window_size": WINDOWS[-1], "query": {"rescore_query": self._query.render(params)}}
        return {**body, "size": depth, "rescore": rescore}


def latencies(
    rankers: Mapping[str, Ranker], asked: Sequence[Params], site: SiteQuery, searches: Searches
) -> dict[str, Latency]:
    """For `bm25` and for each of the rankers."""
    timed = {"bm25": Ranker(), **rankers}
    times = _times(list(timed.values()), asked, SEARCHES, WARM_UP, site, searches)
    return {
        name: Latency(float(np.median(row)), float(np.percentile(row, 99)), float(np.median(row - times[0])))
        for name, row in zip(timed, times, strict=True)
    }


def feature_costs(
    features: FeatureSet, asked: Sequence[Params], site: SiteQuery, searches: Searches
) -> dict[str, float | None]:
    """The milliseconds that each feature takes at the widest window; None if it cannot run alone."""
    alone = [each for each in features if each.language == "mustache" and each.query.plain]
    rankers = [
        _OneFeature(query) for query in (Template({"match_none": {}}), *(each.query for each in alone))
    ]
    times = _times(rankers, asked, SEARCHES_A_FEATURE, 1, site, searches)
    # Whatever else the machine does only adds time, so the quicker searches are the truer.
    bare, *quick = np.percentile(times, 25, axis=1)
    costs = np.maximum(np.array(quick) - bare, 0).tolist()
    return dict.fromkeys(features.names) | dict(zip((each.name for each in alone), costs, strict=True))


def _times(
    rankers: Sequence[Ranker],
    asked: Sequence[Params],
    count: int,
    warm_up: int,
    site: SiteQuery,
    searches: Searches,
) -> NDArray[np.float64]:
    """A row of milliseconds for each ranker."""
    times = np.zeros((len(rankers), warm_up + count))
    with progress.task("Timing searches", warm_up + count) as advance:
        for turn, params in enumerate(islice(cycle(asked), warm_up + count)):
            for row in np.roll(range(len(rankers)), turn).tolist():
                ranking, send = Ranking(rankers[row], PAGE, site), searches.in_turn()
                start = time.perf_counter()
                ranking.hits(params, send(ranking.request(params), ranking.ranker.url_params), send)
                times[row, turn] = 1000 * (time.perf_counter() - start)
            advance(1)
    return times[:, warm_up:]
