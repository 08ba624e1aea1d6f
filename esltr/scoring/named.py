"""Feature values from a stock cluster, which can report the score of each named query in a search."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from esltr.cluster.client import Server
from esltr.core.files import Json
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.templates import Params, Template

if TYPE_CHECKING:
    from esltr.scoring.model import Matrix

WITH_SCORES = {"include_named_queries_score": "true"}
"""What the search's URL must carry."""


def reports_scores(server: Server) -> bool:
    return server.release >= ((2, 13) if server.engine == "opensearch" else (8, 8))


class NamedQueries:
    def __init__(self, features: FeatureSet, turn: int = 0):
        """Each `turn` has names of its own, so that one search can hold the features several times."""
        # Short, since each hit repeats them, and unlike any name in the site's own query.
        self._names = [f"~{turn * len(features) + number}" for number in range(len(features))]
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
        import numpy as np

        names, none = self._names, dict[str, float]()
        matched = [hit.get("matched_queries", none) for hit in hits]
        flat = [scores.get(name, 0.0) for scores in matched for name in names]
        return np.fromiter(flat, np.float32, len(flat)).reshape(len(hits), len(names))
