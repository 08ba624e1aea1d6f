"""Values from a stock cluster, which can report the score of each named query in a search."""

from collections.abc import Sequence

import numpy as np

from esltr.cluster.layout import Layout
from esltr.core.files import Json
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.loggers import by_place
from esltr.scoring.model import Matrix
from esltr.scoring.templates import Params

WITH_SCORES = {"include_named_queries_score": "true"}
"""What the search's URL must carry."""
MOST_QUERIES, MOST_NAMES = 6, 100
"""Queries that share a search save its fixed cost, but the cluster tries every name on every document."""


def named_filter(queries: Sequence[object]) -> Json:
    """A filter that passes every hit, and makes it carry each query's score."""
    # The names are short, since each hit repeats them, and unlike any in the site's own query.
    named = [{"bool": {"must": query, "_name": f"~{number}"}} for number, query in enumerate(queries)]
    return {"bool": {"filter": {"match_all": {}}, "should": named}}


def named_values(hits: Sequence[Json], numbers: range) -> Matrix:
    """A row for each hit, with the scores of the queries with these numbers. One that does not match is 0."""
    names, none = [f"~{number}" for number in numbers], dict[str, float]()
    matched = [hit.get("matched_queries", none) for hit in hits]
    flat = [scores.get(name, 0.0) for scores in matched for name in names]
    return np.fromiter(flat, np.float32, len(flat)).reshape(len(hits), len(names))


class NamedLogger:
    """Logs the values that the plugin would, without the plugin, and faster than its own log."""

    url_params = WITH_SCORES

    def __init__(self, features: FeatureSet):
        self.most_queries = max(1, min(MOST_QUERIES, MOST_NAMES // max(1, len(features))))
        self._features = features

    def request(self, docs: Sequence[str], queries: Sequence[Params], layout: Layout) -> Json:
        rendered = [feature.query.render(params) for params in queries for feature in self._features]
        return by_place(docs, named_filter(rendered), layout)

    def values(self, hits: Sequence[Json], query: int) -> Matrix:
        return named_values(hits, range(query * len(self._features), (query + 1) * len(self._features)))
