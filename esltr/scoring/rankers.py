"""Rankers. Each turns a search into its own request, and the reply into hits, and does no I/O itself."""

from collections.abc import Mapping

from esltr.core.files import Json
from esltr.scoring.model import Model
from esltr.scoring.named import WITH_SCORES, NamedQueries
from esltr.scoring.templates import Params, Template

WINDOWS = (20, 1024)

QUERY_WEIGHT = 2.0**-100
"""Too small to change a model's score in float32, yet it keeps BM25's order outside the window."""

_MATCHING = (
    "query",
    "post_filter",
    "min_score",
    "runtime_mappings",
    "indices_boost",
    "terminate_after",
    "timeout",
)


class Ranker:
    """The search as it is given: BM25."""

    url_params: Mapping[str, str] = {}
    """What the request's URL must carry. OpenSearch takes these on `_search` only."""
    lean = False
    """Whether the request asks for ids alone, so that the page's documents need a second one."""
    model: Model | None = None
    window = 0

    def request(self, body: Json, params: Params, depth: int) -> Json:
        """The request that gives the first `depth` hits of the search `body`."""
        return {**body, "from": 0, "size": depth}

    def hits(self, reply: Json, depth: int) -> list[Json]:
        """The first `depth` hits in this ranker's order, each with `_id` and `_score`."""
        return hits_of(reply)


class PluginRanker(Ranker):
    """The model in the cluster's rescore phase."""

    model: Model

    def __init__(self, model: Model, window: int, store: str | None):
        self.model, self.window = model, window
        self._names = {"model": model.name} | ({"store": store} if store else {})

    def rescore(self, params: Params) -> Json:
        sltr = {**self._names, "params": {name: params[name] for name in self.model.features.params}}
        weights = {"query_weight": QUERY_WEIGHT, "rescore_query_weight": 1, "score_mode": "total"}
        return {"window_size": self.window, "query": {"rescore_query": {"sltr": sltr}, **weights}}

    def request(self, body: Json, params: Params, depth: int) -> Json:
        return {**body, "from": 0, "size": depth, "rescore": self.rescore(params)}


class LocalRanker(Ranker):
    """The window's feature values from named queries, and the model in this process."""

    url_params = WITH_SCORES
    lean = True
    model: Model

    def __init__(self, model: Model, window: int):
        self.model, self.window = model, window
        self._named = NamedQueries(model.features)

    def request(self, body: Json, params: Params, depth: int) -> Json:
        return {
            **for_ids(body),
            "query": {
                "bool": {"must": body.get("query", {"match_all": {}}), "filter": self._named.filter(params)}
            },
            "size": max(depth, self.window),
            # The usual order. Asking for it gives Lucene's ids, by which the plugin's rescore breaks ties.
            "sort": ["_score", "_doc"],
        }

    def hits(self, reply: Json, depth: int) -> list[Json]:
        scored = self.scored(reply, depth)
        return [{"_index": hit.get("_index"), "_id": hit["_id"], "_score": score} for hit, score in scored]

    def scored(self, reply: Json, depth: int) -> list[tuple[Json, float]]:
        """The first `depth` of the reply's own hits in the model's order, each with its new score."""
        import numpy as np

        if not (hits := hits_of(reply)):
            return []
        inside = hits[: self.window]
        scores = self.model.score(self._named.values(inside))
        order = np.lexsort(([hit["sort"][1] for hit in inside], -scores))[:depth]
        scored = [(inside[place], float(scores[place])) for place in order]
        return scored + [(hit, hit["sort"][0] * QUERY_WEIGHT) for hit in hits[self.window : depth]]


class QueryRanker(Ranker):
    """Another query in the place of the search's own."""

    def __init__(self, template: Template):
        self.template = template

    def request(self, body: Json, params: Params, depth: int) -> Json:
        return {**body, "query": self.template.render(params), "from": 0, "size": depth}


class ReorderingRanker(QueryRanker):
    """Another query that only orders what the search's own finds, which may hold a site's filters."""

    lean = True

    def request(self, body: Json, params: Params, depth: int) -> Json:
        request = for_ids(body)
        own = request.get("query", {"match_all": {}})
        if "min_score" in request:
            own = {"function_score": {"query": own, "min_score": request.pop("min_score")}}
        faint = {"function_score": {"query": own, "weight": QUERY_WEIGHT}}
        query = {"bool": {"must": faint, "should": self.template.render(params)}}
        return {**request, "query": query, "size": depth}


def for_ids(body: Json) -> Json:
    """The search with the same hits in the same order, and nothing of them but their ids."""
    return {
        **{key: body[key] for key in _MATCHING if key in body},
        "_source": False,
        "track_total_hits": False,
    }


def hits_of(reply: Json) -> list[Json]:
    """A reply's hits. One that `filter_path` has trimmed has no key for them when there are none."""
    hits: list[Json] = reply.get("hits", {}).get("hits", [])
    return hits
