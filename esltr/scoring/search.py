"""A search of the site, and the requests that are made from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from esltr.cluster.layout import Layout
from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.scoring.rules import Rules
from esltr.scoring.templates import Params

DEFAULT_SIZE = 10

SUMMARIES = frozenset({"aggs", "aggregations", "suggest"})
"""Keys whose answers are about the whole search, and so are asked for once."""
_DETAILS = SUMMARIES | {
    *("_source", "fields", "docvalue_fields", "script_fields", "stored_fields", "highlight", "version"),
    *("seq_no_primary_term", "explain", "profile", "stats", "track_scores", "track_total_hits"),
}
"""Keys that change neither which hits are found nor their order."""
_PLAIN = (_DETAILS - {"explain", "profile"}) | {
    *("query", "post_filter", "min_score", "indices_boost", "runtime_mappings", "timeout"),
}
"""Keys beside which the cluster's own rescore phase can rank."""
_LOGGING = ("ubi", "ltr_log")


class UnrankableError(InputError):
    """No ranker can take this search. `reason` is a word for why."""

    def __init__(self, reason: str):
        super().__init__(f"a model cannot rank this search, because of its `{reason}`")
        self.reason = reason


@dataclass(slots=True)
class Search:
    body: Json
    """Without `from`, `size` and `search_after`."""
    params: Params
    layout: Layout
    rules: Rules
    start: int = 0
    size: int = DEFAULT_SIZE
    after: list[Any] | None = None
    """The sort values of the hit after which the page starts."""
    tiers: int = 0
    """The number of sort keys before `_score`."""
    url_params: Mapping[str, str] = field(default_factory=dict)
    """Those that an `_msearch` cannot carry, or that change the scores."""
    own_query: bool = False
    """Whether the query is the project's, which another query may then replace outright."""
    ids_only: bool = False
    """Whether a hit that has its `_id` has all that is wanted of it."""

    @classmethod
    def of(cls, body: Json, params: Params, layout: Layout, rules: Rules) -> Search:
        """The search for this body, which it takes over. Raises unless relevance orders its hits."""
        search = cls(body, params, layout, rules, _count(body, "from", 0), _count(body, "size", DEFAULT_SIZE))
        if not _PLAIN.issuperset(body):
            _unfold_standard_retriever(body)
            search.after, search.tiers = body.pop("search_after", None), _tiers(body)
        if not search.size:
            raise UnrankableError("size_0")
        if search.start + search.size > search.deepest:
            raise UnrankableError("too_deep")
        if "'knn'" in str(body):
            _fix_neighbours(body, search.size)
        return search

    @property
    def plain(self) -> bool:
        """Whether one query's score alone orders the hits."""
        hybrid = isinstance(query := self.body.get("query"), dict) and "hybrid" in query
        return _PLAIN.issuperset(self.body) and not (hybrid or self.url_params or self.layout.pipeline)

    @property
    def piped(self) -> bool:
        """Whether a search pipeline or a retriever works on the hits, which may read or rebuild them."""
        named = "search_pipeline" in self.body or "search_pipeline" in self.url_params
        return named or self.layout.pipeline or "retriever" in self.body

    @property
    def deepest(self) -> int:
        """The most hits that the search can give. A retriever that merges others has a limit of its own."""
        kind, retriever = next(iter(self.body.get("retriever", {"knn": {}}).items()))
        own: int = self.layout.deepest if kind == "knn" else retriever.get("rank_window_size", DEFAULT_SIZE)
        return min(own, self.layout.deepest)

    @property
    def counting(self) -> Json:
        """The search for the ids of its hits, and their total."""
        body = without_details(self.body)
        del body["track_total_hits"]
        kept = ("track_total_hits", "_source", "fields", "docvalue_fields")[: 4 if self.piped else 1]
        if self.piped:
            del body["_source"]
        return body | {key: self.body[key] for key in kept if key in self.body}


def without_details(body: Json) -> Json:
    """The search with the same hits in the same order, and nothing of them but their ids."""
    lean = {key: value for key, value in body.items() if key not in _DETAILS}
    if "collapse" in lean:
        lean["collapse"] = {"field": lean["collapse"]["field"]}
    if "ext" in lean:
        lean["ext"] = {key: value for key, value in lean["ext"].items() if key not in _LOGGING}
    return lean | {"_source": False, "track_total_hits": False}


def post_filtered(body: Json, condition: object) -> Json:
    """The search with only those hits that meet the condition. Scores and aggregations stay as they are."""
    both = {"bool": {"filter": [body["post_filter"], condition]}} if body.get("post_filter") else condition
    return {**body, "post_filter": both}


def _count(body: Json, key: str, default: int) -> int:
    if not ((text := str(body.pop(key, default))).isascii() and text.isdecimal() and len(text) < 10):
        raise UnrankableError("other")
    return int(text)


def _unfold_standard_retriever(body: Json) -> None:
    """Such a retriever is only another way to write a query, with its filter, sort and collapse."""
    standard = body.get("retriever", {}).get("standard")
    if standard is not None and not body.keys() & {"query", "knn", "rescore", *standard}:
        del body["retriever"]
        body |= {key: value for key, value in standard.items() if key not in ("filter", "_name")}
        if "filter" in standard:
            scored = {"must": standard["query"]} if "query" in standard else {}
            body["query"] = {"bool": {**scored, "filter": standard["filter"]}}


def _tiers(body: Json) -> int:
    """The number of sort keys before `_score`. A sort by `_score` alone is no sort, and is taken out."""
    sort = body.get("sort", [])
    keys = [
        (name, order.get("order") if isinstance(order, dict) else order)
        for each in (sort if isinstance(sort, list) else [sort])
        for name, order in (each.items() if isinstance(each, dict) else [(each, None)])
    ]
    by_score = [name == "_score" and str(order or "desc").lower() == "desc" for name, order in keys]
    if by_score in ([], [True]) and "pit" not in body:
        body.pop("sort", None)
    if keys and not any(by_score):
        raise UnrankableError("sort")
    return by_score.index(True) if keys else 0


def _fix_neighbours(node: object, size: int) -> None:
    """Give each kNN search the `k` that the site's `size` implies, so that a wider window finds the same."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):  # type: ignore[arg-type]
        if isinstance(value, dict | list):
            for knn in (value if isinstance(value, list) else [value]) if key == "knn" else ():
                if isinstance(knn.get("field"), str):
                    knn.setdefault("k", min(size, knn.get("num_candidates", size)))
            _fix_neighbours(value, size)
