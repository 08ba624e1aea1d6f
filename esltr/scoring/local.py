"""The local scorer: a stock cluster gives the feature values, and XGBoost scores them in this process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from esltr.cluster.client import Cluster
from esltr.core.config import Config
from esltr.core.errors import ClusterError
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.loggers import Logger
from esltr.scoring.model import Matrix, Model
from esltr.scoring.named import NamedLogger
from esltr.scoring.rankers import Ranker
from esltr.scoring.scorer import Scorer
from esltr.scoring.search import Search
from esltr.scoring.templates import Params


class LocalScorer(Scorer):
    name = "local"

    def __init__(self, cluster: Cluster, config: Config, example: Params):
        if not cluster.server.named_scores:
            raise ClusterError(
                f"{cluster.server} cannot report the scores of named queries, which the local scorer needs. "
                "Use the Learning to Rank plugin, or Elasticsearch 8.8 or OpenSearch 2.13 or later"
            )

    def ranker(self, model: Model, window: int) -> Ranker:
        self.install(model)
        return LocalRanker(model, window)

    @contextmanager
    def logger(self, features: FeatureSet, tag: str = "") -> Iterator[Logger]:
        _refuse_plugin_features(features)
        yield NamedLogger(features)

    def has(self, model: str) -> bool:
        return True

    def install(self, model: Model, beside: Sequence[Model] = ()) -> None:
        _refuse_plugin_features(model.features)

    def remove(self, model: str) -> None:
        """The workspace has the only copy."""


class LocalRanker(Ranker):
    model: Model
    rewrites = False

    def __init__(self, model: Model, window: int):
        self.model, self.window = model, window

    def prepare(self) -> None:
        super().prepare()
        self.model.booster.num_features()

    def queries(self, search: Search) -> list[object]:
        """The features, and then each hit's place in the memory, if that knows the query."""
        recalled = self.model.recall(search.params)
        places = [recalled.places(search.layout)] if recalled else []
        return [*(feature.query.render(search.params) for feature in self.model.features), *places]

    def score(self, values: Matrix, search: Search) -> Matrix:
        width = len(self.model.features)
        scores = self.model.score(np.ascontiguousarray(values[:, :width]))
        recalled = self.model.recall(search.params) if values.shape[1] > width else None
        return recalled.at_places(scores, values[:, width].astype(int)) if recalled else scores


def _refuse_plugin_features(features: FeatureSet) -> None:
    if refused := [feature for feature in features if feature.needs_plugin]:
        others = ", ".join(feature.name for feature in refused[1:6]) + ", ..." * (len(refused) > 6)
        raise refused[0].error(
            f"{refused[0].needs_plugin}, which needs the Learning to Rank plugin"
            + (f" (so do {others})" if others else "")
            + ". Take it out, or use `scorer: plugin` on a cluster that has the plugin"
        )
