"""Rankers. Each says how it orders a search's hits, and does no I/O itself."""

from esltr.core.files import Json
from esltr.scoring.model import Matrix, Model
from esltr.scoring.search import Search
from esltr.scoring.templates import Template

QUERY_WEIGHT = 2.0**-100
"""This is too small to change a model's score in float32, yet it keeps BM25's order outside the window."""
QUERY_WINDOW = 1024


class Ranker:
    """Leaves the search as it is given: BM25.

    A ranker with a window scores that many hits, from the values that its `queries` have for them. If the
    cluster can do all of that in one request, the ranker also has a `rewritten` form of a plain search.
    """

    model: Model | None = None
    window = 0
    rewrites = True

    def prepare(self) -> None:
        """Load whatever the first search would otherwise wait for."""
        if self.model and self.model.memory:
            self.model.memory.recall("")

    def rewritten(self, body: Json, search: Search) -> Json:
        """This body of the search, with its hits in this ranker's order."""
        return body

    def queries(self, search: Search) -> list[object]:
        return []

    def score(self, values: Matrix, search: Search) -> Matrix:
        """A score for each row of values, which has a column for each of the queries."""
        return values[:, 0]


class QueryRanker(Ranker):
    """Orders what the site's search finds by another query. The project's own query it replaces outright."""

    window = QUERY_WINDOW

    def __init__(self, template: Template):
        self.template = template

    def rewritten(self, body: Json, search: Search) -> Json:
        request, own = dict(body), body.get("query", {"match_all": {}})
        if "min_score" in request:
            own = {"function_score": {"query": own, "min_score": request.pop("min_score")}}
        faint = {"function_score": {"query": own, "weight": QUERY_WEIGHT}}
        return {**request, "query": {"bool": {"must": faint, "should": self.queries(search)}}}

    def queries(self, search: Search) -> list[object]:
        return [self.template.render(search.params)]


def rescorer(query: object, window: int, weight: float = 1) -> Json:
    """A rescore clause that leaves the window to this query alone, and keeps the site's order below it."""
    weights = {"query_weight": QUERY_WEIGHT, "rescore_query_weight": weight, "score_mode": "total"}
    return {"window_size": window, "query": {"rescore_query": query, **weights}}
