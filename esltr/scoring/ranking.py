"""Running a ranker on the project's own search, outside the gateway."""

from collections.abc import Sequence

from esltr.cluster.batches import Searches
from esltr.cluster.steps import Steps, unless_too_long
from esltr.core import progress
from esltr.core.files import Json
from esltr.scoring.page import ranked_hits
from esltr.scoring.rankers import Ranker
from esltr.scoring.search import Search
from esltr.scoring.site import Site
from esltr.scoring.templates import Params


def ranked(ranker: Ranker, search: Search, depth: int) -> Steps[list[Json] | None]:
    """The hits. A search too long for the model gets BM25's, and one too long for BM25 gets None."""
    for each in (ranker, Ranker()):
        if (hits := (yield from unless_too_long(ranked_hits(search, each, depth)))) is not None:
            return hits
    return None


def rank(
    ranker: Ranker, queries: Sequence[Params], depth: int, site: Site, searches: Searches
) -> list[list[Json] | None]:
    """The first `depth` hits for each query, or None where it has more words than the cluster takes."""
    work, found = [ranked(ranker, site.search(params, searches.layout), depth) for params in queries], []
    with (
        progress.task("Searching", len(work)) as advance,
        searches.each(work, max(depth, ranker.window)) as each,
    ):
        for hits in each:
            found.append(hits)
            advance(1)
    return found
