"""The fast way to rank a plain search: the cluster orders the hits, in one request for each ranker."""

from collections.abc import Mapping

from esltr.cluster.steps import Request, Steps, hits_of
from esltr.core.files import Json
from esltr.core.settings.experiment import CONTROL
from esltr.scoring.rankers import QUERY_WEIGHT, QueryRanker, Ranker
from esltr.scoring.rankings import Rankings
from esltr.scoring.rules import PINNED_SCORE
from esltr.scoring.search import SUMMARIES, Search, without_details

CARRIED = 50
"""Down to this depth, rankings carry their documents. Below it, the page's are fetched afterwards."""


def rank_directly(search: Search, rankers: Mapping[str, Ranker], depth: int) -> Steps[Rankings | None]:
    """The first `depth` hits of each ranker. None if the search turns out to pin some of them."""
    body = search.body
    carried = search.own_query or depth <= max(CARRIED, search.size + 1)
    bare = without_details(body)
    # Another query would put its own words into the highlights.
    whole = {name for name, each in rankers.items() if carried and not isinstance(each, QueryRanker)}
    # A rescore would reorder the hits inside aggregations, so only the site's own order can bring those.
    summarized = CONTROL in whole or (bool(whole) and SUMMARIES.isdisjoint(body))
    names = sorted(rankers, key=lambda name: (name not in whole, name != CONTROL))
    requests: list[Json] = []
    for name in names:
        request = bare if name not in whole else body
        if name in whole and name != CONTROL:
            request = {key: value for key, value in body.items() if key not in SUMMARIES}
        if requests:
            request = {**request, "track_total_hits": False}
        elif name not in whole:
            request = search.counting
        requests.append({**rankers[name].rewritten(request, search), "size": depth})
    first = yield Request(requests[0], beside=requests[1:])
    found = Rankings(first, summarized)
    for name, reply in zip(names, (first, *first.pop("beside", ())), strict=True):
        hits = hits_of(reply)
        if hits and hits[0]["_score"] > PINNED_SCORE * (QUERY_WEIGHT if rankers[name].window else 1):
            return None
        found.add(name, hits, name in whole)
        found.latency[name] = reply.get("took", 0)
    return found
