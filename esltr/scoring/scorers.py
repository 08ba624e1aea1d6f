"""The two places where a model can be scored, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from esltr.cluster.client import Cluster
from esltr.cluster.store import Store
from esltr.core.config import Config
from esltr.core.errors import ClusterError, InputError
from esltr.core.files import Json, digest
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.loggers import Logger, NamedLogger, PluginLogger
from esltr.scoring.model import PREFIX, Model
from esltr.scoring.named import reports_scores
from esltr.scoring.rankers import LocalRanker, PluginRanker, Ranker
from esltr.scoring.templates import Params

NODE_BYTES = 32
"""What one node of a tree takes in the plugin's cache."""


class Scorer(ABC):
    name: str

    @abstractmethod
    def ranker(self, model: Model, window: int) -> Ranker: ...

    @abstractmethod
    @contextmanager
    def logger(self, features: FeatureSet, tag: str = "") -> Iterator[Logger]:
        """A logger of the values that this scorer's rankers see, for use inside the block.

        Workers that log the same features at the same time each give their own `tag`.
        """

    @abstractmethod
    def has(self, model: str) -> bool:
        """Whether rankers can use this model now."""

    @abstractmethod
    def install(self, model: Model, beside: Sequence[Model] = ()) -> None:
        """Make the model usable, while those `beside` it stay in use."""

    @abstractmethod
    def remove(self, model: str) -> None: ...


class LocalScorer(Scorer):
    name = "local"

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


class PluginScorer(Scorer):
    name = "plugin"

    def __init__(self, store: Store, index: str, example: Params):
        """The plugin tries all that it is given on `index`, with the `example` parameters."""
        self.store = store
        self.validation: Json = {"index": index, "params": example}

    def ranker(self, model: Model, window: int) -> Ranker:
        return PluginRanker(model, window, self.store.name)

    @contextmanager
    def logger(self, features: FeatureSet, tag: str = "") -> Iterator[Logger]:
        if reports_scores(self.store.cluster.server) and not any(each.needs_plugin for each in features):
            yield NamedLogger(features)
            return
        wrapped = features.to_plugin(wrapped=True)
        name = f"{PREFIX}log-{digest(wrapped, tag)}"
        self.store.create("featureset", {"name": name, "features": wrapped}, self.validation)
        try:
            yield PluginLogger(features, name, self.store.name)
        finally:
            self.store.delete("featureset", name)

    def has(self, model: str) -> bool:
        return self.store.has("model", model)

    def install(self, model: Model, beside: Sequence[Model] = ()) -> None:
        nodes = sum({each.name: each.nodes for each in (model, *beside)}.values())
        if nodes > (room := self.store.cache_bytes() // NODE_BYTES):
            raise InputError(
                f"{model.name} would overflow the plugin's cache, and then be parsed again for every search: "
                f"with the models in use it has {nodes:,} tree nodes, and the cache holds {room:,}. "
                "Train fewer or shallower trees, or raise ltr.caches.max_mem on the cluster"
            )
        if not self.has(model.name):
            content = model.to_plugin()
            self.store.create("featureset", content["feature_set"], self.validation)
            self.store.create("model", content, self.validation)

    def remove(self, model: str) -> None:
        self.store.delete("model", model)
        self.store.delete("featureset", model)


def open_store(cluster: Cluster, name: str | None) -> Store:
    scorer_name(cluster, "plugin")
    return Store(cluster, name)


def choose_scorer(cluster: Cluster, config: Config, example: Params) -> Scorer:
    if scorer_name(cluster, config.scorer) == "plugin":
        return PluginScorer(Store(cluster, config.store), config.index, example)
    return LocalScorer()


def scorer_name(cluster: Cluster, wish: str | None) -> str:
    """The scorer wished for, if the cluster can have it; with no wish, the plugin wherever it is."""
    server = cluster.server
    name = wish or ("plugin" if server.plugin else "local")
    if name == "plugin" and not server.plugin:
        raise ClusterError(
            f"{server} at {cluster.endpoint.url} lacks the Learning to Rank plugin. "
            "Install it; until then, `scorer: local` in esltr.yaml runs all but `featureset` without it"
        )
    if name == "local" and not reports_scores(server):
        raise ClusterError(
            f"{server} cannot report the scores of named queries, which the local scorer needs. "
            "Use the Learning to Rank plugin, or Elasticsearch 8.8 or OpenSearch 2.13 or later"
        )
    return name


def _refuse_plugin_features(features: FeatureSet) -> None:
    if refused := [feature for feature in features if feature.needs_plugin]:
        others = ", ".join(feature.name for feature in refused[1:6]) + ", ..." * (len(refused) > 6)
        raise refused[0].error(
            f"{refused[0].needs_plugin}, which needs the Learning to Rank plugin"
            + (f" (so do {others})" if others else "")
            + ". Take it out, or use `scorer: plugin` on a cluster that has the plugin"
        )
