"""Feature values from a stock cluster, which can report the score of each named query in a search."""

from collections.abc import Sequence

import numpy as np

from esltr.cluster.client import Server
from esltr.core.files import Json
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.loggers import by_place
from esltr.scoring.model import Matrix
from esltr.scoring.templates import Params, Template

WITH_SCORES = {"include_named_queries_score": "true"}
"""What the search's URL must carry."""


MOST_QUERIES, MOST_NAMES = 6, 100
"""Queries that share a search save its fixed cost, but the cluster tries every name on every document."""


def reports_scores(server: Server) -> bool:
    """Whether this server can report the scores of named queries."""
    return server.release >= ((2, 13) if server.engine == "opensearch" else (8, 8))


class NamedQueries:
    def __init__(self, features: FeatureSet, query: int = 0):
        """Each `query` has names of its own, so that one search can hold the features of several."""
        # Short, since each hit repeats them, and unlike any name in the site's own query.
        self._names = [f"~{query * len(features) + number}" for number in range(len(features))]
        named = ",".join(
            f'{{"bool":{{"must":{feature.text},"_name":"{name}"}}}}'
            for feature, name in zip(features, self._names, strict=True)
        )
        self._filter = Template(f'{{"bool":{{"filter":{{"match_all":{{}}}},"should":[{named}]}}}}')

    def filter(self, params: Params) -> object:
        """A filter that passes every hit, and makes it carry its feature values."""
        return self._filter.render(params)

    def values(self, hits: Sequence[Json]) -> Matrix:
        """A row for each hit. A feature that does not match is 0."""
        names, none = self._names, dict[str, float]()
        matched = [hit.get("matched_queries", none) for hit in hits]
        flat = [scores.get(name, 0.0) for scores in matched for name in names]
        return np.fromiter(flat, np.float32, len(flat)).reshape(len(hits), len(names))


class NamedLogger:
    """Logs the values that the plugin would, without the plugin, and faster than its own log."""

    url_params = WITH_SCORES

    def __init__(self, features: FeatureSet):
        self.most_queries = max(1, min(MOST_QUERIES, MOST_NAMES // max(1, len(features))))
        self._named = [NamedQueries(features, query) for query in range(self.most_queries)]

    def request(self, docs: Sequence[str], queries: Sequence[Params]) -> Json:
        return by_place(docs, [self._named[at].filter(params) for at, params in enumerate(queries)])

    def values(self, hits: Sequence[Json], query: int) -> Matrix:
        return self._named[query].values(hits)
