"""The plugin scorer, with its logger."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from esltr.cluster.batches import Searches
from esltr.cluster.client import Cluster
from esltr.cluster.layout import Layout
from esltr.core.config import Config
from esltr.core.errors import InputError
from esltr.core.files import Json, digest
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.loggers import Logger, by_place
from esltr.scoring.model import PREFIX, Matrix, Model
from esltr.scoring.named import NamedLogger
from esltr.scoring.plugin.probe import absent_behaviour
from esltr.scoring.plugin.rankers import PluginRanker, StoredRanker
from esltr.scoring.plugin.store import Store
from esltr.scoring.plugin.trials import naming_the_feature, try_featureset
from esltr.scoring.rankers import Ranker
from esltr.scoring.scorer import Scorer
from esltr.scoring.templates import Params

NODE_BYTES = 32
"""What one node of a tree takes in the plugin's cache."""


class PluginScorer(Scorer):
    name = "plugin"

    def __init__(self, cluster: Cluster, config: Config, example: Params):
        self.store = Store(cluster, config.store)
        self.validation: Json = {"index": config.index, "params": example}
        """The plugin tries all that it is given on this index, with these parameters."""

    def ranker(self, model: Model, window: int) -> Ranker:
        return PluginRanker(model, window, self.store.name)

    @contextmanager
    def logger(self, features: FeatureSet, tag: str = "") -> Iterator[Logger]:
        if self.store.cluster.server.named_scores and not any(each.needs_plugin for each in features):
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

    def others(self) -> list[str]:
        return [name for name in self.store.models() if not name.startswith(PREFIX)]

    def ranker_of_other(self, model: str, window: int) -> Ranker:
        if not self.has(model):
            raise InputError(
                f"{self.store} has no model '{model}'. It has: {', '.join(self.others()) or 'none'}"
            )
        return StoredRanker(model, window, self.store.name)

    def check(self, features: FeatureSet) -> None:
        with naming_the_feature(features, self.store, **self.validation):
            try_featureset(features, self.store, **self.validation)

    @staticmethod
    def trial_of_rights(config: Config) -> Json:
        """The plugin reads its store as the sender, unless its cache has the model. No cache has this one."""
        store = {"store": config.store} if config.store else {}
        return {"query": {"sltr": {"model": f"{PREFIX}none", "params": {}, **store}}, "size": 1}

    @staticmethod
    def missing_right(failure: str) -> str | None:
        if "security_exception" not in failure or "indices:data/read/get" not in failure:
            return None
        return (
            "the user lacks the right `read` on the indices .ltrstore*, where the plugin keeps its models. "
            "Searches with a model fail once it leaves the plugin's cache. Add that right to the user's role"
        )

    def absent_features(self, searches: Searches) -> str:
        return absent_behaviour(self.store, searches)


class PluginLogger:
    """Reads the plugin's own log of a feature set in its store."""

    url_params: Mapping[str, str] = {}
    most_queries = 1

    def __init__(self, features: FeatureSet, name: str, store: str | None):
        self._features = features
        self._names = {"featureset": name} | ({"store": store} if store else {})

    def request(self, docs: Sequence[str], queries: Sequence[Params], layout: Layout) -> Json:
        sltr = {
            **self._names,
            "_name": "log",
            "params": {name: queries[0][name] for name in self._features.params},
        }
        spec = {"name": "log", "named_query": "log", "missing_as_zero": True}
        return {**by_place(docs, {"sltr": sltr}, layout), "ext": {"ltr_log": {"log_specs": spec}}}

    def values(self, hits: Sequence[Json], query: int) -> Matrix:
        width = len(self._features)
        # "NaN" and "Infinity" come as text. A script's extra logging comes after the features.
        rows = [
            [float(entry["value"]) for entry in hit["fields"]["_ltrlog"][0]["log"][:width]] for hit in hits
        ]
        return np.array(rows, np.float32).reshape(len(hits), width)
