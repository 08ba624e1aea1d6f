"""Rankers whose model the cluster scores."""

from esltr.core.files import Json
from esltr.scoring.model import Model
from esltr.scoring.rankers import Ranker, rescorer
from esltr.scoring.search import Search
from esltr.scoring.templates import Params


class PluginRanker(Ranker):
    """Has the cluster score the window: in its rescore phase where it can, and else as a named query."""

    model: Model

    def __init__(self, model: Model, window: int, store: str | None):
        self.model, self.window = model, window
        self._names = {"model": model.name} | ({"store": store} if store else {})
        # In the rescore phase, a name inside a feature would turn up among the hit's `matched_queries`.
        self.rewrites = not any('"_name"' in feature.text for feature in model.features)

    def sltr(self, params: Params) -> Json:
        """The query that scores the trees."""
        return {
            "sltr": {**self._names, "params": {name: params[name] for name in self.model.features.params}}
        }

    def rewritten(self, body: Json, search: Search) -> Json:
        return {**body, "rescore": rescorer(self.queries(search)[0], min(self.window, search.layout.widest))}

    def queries(self, search: Search) -> list[object]:
        query = self.sltr(search.params)
        if recalled := self.model.recall(search.params):
            for functions, mode in zip(recalled.functions(search.layout), ("multiply", "sum"), strict=True):
                query = {"function_score": {"query": query, **functions, "boost_mode": mode}}
        return [query]


class StoredRanker(Ranker):
    """Ranks by a model of any kind that someone else has put in the plugin's store.

    Its scores may be negative, and in the rescore phase would then sink below the hits outside the window.
    """

    rewrites = False

    def __init__(self, name: str, window: int, store: str | None):
        self.window, self._names = window, {"model": name} | ({"store": store} if store else {})

    def queries(self, search: Search) -> list[object]:
        return [{"sltr": {**self._names, "params": search.params}}]
