"""Running rankers on the cluster, for many searches at once."""

from collections.abc import Sequence

from esltr.cluster.batches import Searches
from esltr.core import progress
from esltr.core.files import Json
from esltr.scoring.rankers import Ranker
from esltr.scoring.templates import Params, SiteQuery

HITS_A_LOT = 100_000
"""Bounds the memory that replies take, since the local scorer gets a whole window for each search."""


def rank(
    ranker: Ranker,
    asked: Sequence[Params],
    depth: int,
    site: SiteQuery,
    searches: Searches,
    advance: progress.Advance | None = None,
) -> list[list[Json]]:
    """The first `depth` hits of each search. One too long for the model gets BM25's, as in the gateway."""
    bodies = [ranker.request(site.body(params), params, depth) for params in asked]
    lot = max(1, HITS_A_LOT // max(1, bodies[0]["size"])) if bodies else 1
    replies = (
        reply
        for start in range(0, len(bodies), lot)
        for reply in searches.run(bodies[start : start + lot], ranker.url_params, advance)
    )
    plain = Ranker()
    return [
        ranker.hits(reply, depth)
        if reply is not None
        else plain.hits(searches.one(plain.request(site.body(params), params, depth), {}) or {}, depth)
        for params, reply in zip(asked, replies, strict=True)
    ]
