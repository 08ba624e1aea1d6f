"""Running rankers on the cluster, for many searches at once."""

from collections.abc import Sequence

from esltr.cluster.batches import Searches
from esltr.core import progress
from esltr.core.files import Json
from esltr.scoring.rankers import Ranker, hits_of
from esltr.scoring.templates import Params, SiteQuery


def rank(
    ranker: Ranker,
    asked: Sequence[Params],
    depth: int,
    site: SiteQuery,
    searches: Searches,
    advance: progress.Advance | None = None,
) -> list[list[Json]]:
    """The first `depth` hits of each search. One too long for the model gets BM25's, as in the gateway."""

    def request(params: Params, by: Ranker = ranker) -> Json:
        return by.request(site.body(params), params, depth)

    def read(params: Params, reply: Json | None) -> list[Json]:
        if advance:
            advance(1)
        if reply is None:
            return hits_of(searches.one(request(params, Ranker()), {}) or {})
        return ranker.hits(reply, depth)

    with searches.each(asked, request, read, ranker.url_params) as rankings:
        return list(rankings)
