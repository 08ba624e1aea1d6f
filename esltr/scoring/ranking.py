"""Running a ranker on the project's own query, outside the gateway."""

from collections.abc import Sequence

from esltr.cluster.batches import Searches
from esltr.cluster.steps import Steps, unless_too_long
from esltr.core import progress
from esltr.core.files import Json
from esltr.scoring.rankers import Ranker
from esltr.scoring.templates import Params, SiteQuery


def ranked(ranker: Ranker, params: Params, depth: int, site: SiteQuery) -> Steps[list[Json] | None]:
    """The hits. A search too long for the model gets BM25's, and one too long for BM25 gets None."""
    for each in (ranker, Ranker()):
        if ranking := (yield from unless_too_long(each.rank(site.body(params), params, depth))):
            return ranking.hits
    return None


def rank(
    ranker: Ranker, queries: Sequence[Params], depth: int, site: SiteQuery, searches: Searches
) -> list[list[Json] | None]:
    """The first `depth` hits for each query, or None where it has more words than the cluster takes."""
    work, found = [ranked(ranker, params, depth, site) for params in queries], []
    with (
        progress.task("Searching", len(work)) as advance,
        searches.each(work, max(depth, ranker.window)) as each,
    ):
        for hits in each:
            found.append(hits)
            advance(1)
    return found
