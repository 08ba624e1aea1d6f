"""Running a ranker on the project's own search, outside the gateway."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from esltr.cluster.batches import Searches
from esltr.cluster.steps import Steps, unless_too_long
from esltr.core import progress
from esltr.core.files import Json
from esltr.scoring.page import ranked_hits
from esltr.scoring.rankers import Ranker
from esltr.scoring.search import Search
from esltr.scoring.site import Site
from esltr.scoring.templates import Params

type Hits = list[Json] | None
"""None where the query has more words than the cluster takes."""


def ranked(rankers: Sequence[Ranker], search: Search, depth: int) -> Steps[Sequence[Hits]]:
    """The hits of each ranker. A search too long for their model gets BM25's."""
    for each in (rankers, [Ranker()] * len(rankers)):
        if hits := (yield from unless_too_long(ranked_hits(search, each, depth))):
            return hits
    return [None] * len(rankers)


def rank(ranker: Ranker, queries: Sequence[Params], depth: int, site: Site, searches: Searches) -> list[Hits]:
    """The first `depth` hits for each query."""
    return rank_each({"": ranker}, queries, depth, site, searches)[""]


def rank_each(
    rankers: Mapping[str, Ranker], queries: Sequence[Params], depth: int, site: Site, searches: Searches
) -> dict[str, list[Hits]]:
    """Like `rank`, for several rankers. A model that is scored here needs only its widest window searched.

    That would not do under the site's rules, which reach as far as the window does.
    """
    together, found = defaultdict[object, list[str]](list), {name: list[Hits]() for name in rankers}
    for name, each in rankers.items():
        together[id(each.model) if each.model and not (each.rewrites or site.rules.filters) else name].append(
            name
        )
    with progress.task("Searching", len(together) * len(queries)) as advance:
        for names in together.values():
            own = [rankers[name] for name in names]
            work = [ranked(own, site.search(params, searches.layout), depth) for params in queries]
            with searches.each(work, max(depth, *(each.window for each in own))) as results:
                for result in results:
                    for name, hits in zip(names, result, strict=True):
                        found[name].append(hits)
                    advance(1)
    return found
