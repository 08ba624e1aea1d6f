"""Rankers. Each puts the hits of a search in its own order, by `Steps` that do no I/O themselves."""

from dataclasses import dataclass

from esltr.cluster.steps import Steps, hits_for
from esltr.core.files import Json
from esltr.scoring.model import Model
from esltr.scoring.templates import Params, Template

QUERY_WEIGHT = 2.0**-100
"""This is too small to change a model's score in float32, yet it keeps BM25's order outside the window."""

_MATCHING = (
    "query",
    "post_filter",
    "min_score",
    "runtime_mappings",
    "indices_boost",
    "terminate_after",
    "timeout",
)


@dataclass(slots=True)
class Ranking:
    hits: list[Json]
    """Each has at least `_index`, `_id` and `_score`."""
    whole: bool
    """Whether the hits also have all else that the search asks for, such as fields and highlights."""


class Ranker:
    """Leaves the search as it is given: BM25."""

    model: Model | None = None
    window = 0
    ids_only = False
    """Whether its first request leaves out the fields, highlights and totals that the search asks for."""

    def prepare(self) -> None:
        """Load whatever the first search would otherwise wait for."""

    def rank(self, body: Json, params: Params, depth: int) -> Steps[Ranking]:
        """The first `depth` hits of the search `body`, in this ranker's order."""
        return Ranking((yield from hits_for({**body, "size": depth})), whole=not self.ids_only)

    def for_site_query(self) -> Ranker:
        """The ranker to use on a query that the site sent, whose filters must hold."""
        return self


class QueryRanker(Ranker):
    """Puts another query in the place of the search's own."""

    def __init__(self, template: Template):
        self.template = template

    def rank(self, body: Json, params: Params, depth: int) -> Steps[Ranking]:
        return super().rank({**body, "query": self.template.render(params)}, params, depth)

    def for_site_query(self) -> Ranker:
        return ReorderingRanker(self.template)


class ReorderingRanker(Ranker):
    """Orders what the search's own query finds by another query."""

    ids_only = True

    def __init__(self, template: Template):
        self.template = template

    def rank(self, body: Json, params: Params, depth: int) -> Steps[Ranking]:
        request = for_ids(body)
        own = request.get("query", {"match_all": {}})
        if "min_score" in request:
            own = {"function_score": {"query": own, "min_score": request.pop("min_score")}}
        faint = {"function_score": {"query": own, "weight": QUERY_WEIGHT}}
        query = {"bool": {"must": faint, "should": self.template.render(params)}}
        return super().rank({**request, "query": query}, params, depth)


def for_ids(body: Json) -> Json:
    """The search with the same hits in the same order, and nothing of them but their ids."""
    return {
        **{key: body[key] for key in _MATCHING if key in body},
        "_source": False,
        "track_total_hits": False,
    }


def filtered(body: Json, condition: object) -> Json:
    """The search with only those of its hits that meet the condition. Their scores stay the same."""
    return {**body, "query": {"bool": {"must": body.get("query", {"match_all": {}}), "filter": condition}}}
