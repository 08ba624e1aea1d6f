"""One page of a search: rank it in whichever way it allows, choose the page's documents, and fetch them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isclose

from esltr.cluster.steps import Request, Steps, hits_of
from esltr.core.errors import ClusterError
from esltr.core.files import Json
from esltr.core.settings.experiment import CONTROL
from esltr.scoring.direct import rank_directly
from esltr.scoring.rankers import QueryRanker, Ranker
from esltr.scoring.rankings import Rankings
from esltr.scoring.search import SUMMARIES, Search, post_filtered
from esltr.scoring.window import rank_window

ROUNDING = 1e-5


@dataclass(slots=True)
class Page:
    reply: Json
    """As the cluster would give it, with the chosen hits as the site's own request gives them."""
    rankings: Rankings


def page_of(
    search: Search,
    rankers: Mapping[str, Ranker],
    depth: int,
    choose: Callable[[Rankings], Sequence[int]],
    reach: int = 0,
) -> Steps[Page]:
    """`choose` picks the documents from the first `depth` of each ranker, and reorders the first `reach`."""
    for with_ids in (False, True):
        rankings = yield from _rankings(search, rankers, depth, reach, with_ids)
        if reply := (yield from _fetched(search, rankings, choose(rankings))):
            return Page(reply, rankings)
    raise ClusterError("a document changed between its ranking and its fetch")


def _rankings(
    search: Search, rankers: Mapping[str, Ranker], depth: int, reach: int, with_ids: bool
) -> Steps[Rankings]:
    simple = search.plain and not search.rules.filters and not search.after
    replacing = {
        name: each.template
        for name, each in rankers.items()
        if isinstance(each, QueryRanker) and search.own_query and simple
    }
    others = {name: each for name, each in rankers.items() if name not in replacing}
    found = None
    if others and simple and all(each.rewrites for each in others.values()):
        found = yield from rank_directly(search, others, depth)
    if others and not found:
        reach = max(reach, *(each.window for each in others.values()))
        found = yield from rank_window(search, others, depth, reach, with_ids or bool(replacing))
    for name, template in replacing.items():
        reply = yield Request({**search.body, "query": template.render(search.params), "size": depth})
        found = found or Rankings(reply, summarized=True)
        found.add(name, hits_of(reply), whole=True)
        found.latency[name] = reply.get("took", 0)
        # Another query finds other documents, so it counts its own.
        if totals := [
            each["hits"]["total"] for each in (found.reply, reply) if "total" in each.get("hits", ())
        ]:
            found.reply["hits"]["total"] = max(totals, key=lambda total: total["value"])
    assert found
    return found


def _fetched(search: Search, rankings: Rankings, docs: Sequence[int]) -> Steps[Json | None]:
    """The reply with these documents. None if one of them cannot be found again beyond doubt."""
    reply, hits = rankings.reply, {doc: rankings.hits[doc] for doc in docs}
    lacking = [doc for doc in docs if not (doc in rankings.whole or (search.ids_only and "_id" in hits[doc]))]
    if lacking or not (rankings.summarized or search.ids_only):
        counted = {key: value for key, value in reply.get("hits", {}).items() if key == "total"}
        reply = yield from _sites_own(search, [hits[doc] for doc in lacking], counted)
        for doc in lacking:
            same = [hit for hit in hits_of(reply) if _is_same(hits[doc], hit, search)]
            if len(same) != 1:
                return None
            hits[doc] = same[0]
        for hit in () if search.body.get("seq_no_primary_term") else hits.values():
            hit.pop("_seq_no", None), hit.pop("_primary_term", None)
        for name in rankings.latency:
            rankings.latency[name] += reply.get("took", 0)
        if CONTROL in rankings.orders:
            rankings.latency.setdefault(CONTROL, reply.get("took", 0))
    reply.setdefault("hits", {})["hits"] = list(hits.values())
    return reply


def _sites_own(search: Search, hits: Sequence[Json], counted: Json) -> Steps[Json]:
    """The reply to the site's whole request, narrowed down to about these hits, with the `counted` total."""
    body, summary = {**search.body, "track_total_hits": False}, None
    if "terminate_after" in body:
        # It counts only the hits that pass the filter, which would give the aggregations more to see.
        summary = yield Request({**search.body, "size": search.size}, search.url_params)
        body = {key: value for key, value in body.items() if key not in {*SUMMARIES, "terminate_after"}}
    numbered = any("_id" not in hit for hit in hits)
    if "collapse" in body:
        # The filter also applies to the inner hits, so it has to keep each group whole.
        field = body["collapse"]["field"]
        values = [hit.get("fields", {}).get(field, [None])[0] for hit in hits]
        without = [{"bool": {"must_not": {"exists": {"field": field}}}}] * (None in values)
        terms = {"terms": {field: [value for value in values if value is not None]}}
        wanted = {"bool": {"should": [terms, *without]}}
    elif numbered:
        wanted = {"terms": {"_seq_no": [hit["_seq_no"] for hit in hits]}}
    else:
        wanted = {"ids": {"values": [hit["_id"] for hit in hits]}}
    # Other shards and indices may have hits with the same numbers and ids.
    room = min(max(1, len(hits)) * (search.layout.shards or 2), search.deepest)
    body = post_filtered(body, wanted) | {"size": room} | ({"seq_no_primary_term": True} if numbered else {})
    reply = yield Request(body, search.url_params)
    found = {key: value for key, value in reply.get("hits", {}).items() if key != "total"}
    return (summary or reply) | {"hits": (summary or {}).get("hits", counted) | found}


def _is_same(ranked: Json, fetched: Json, search: Search) -> bool:
    key = "_id" if "_id" in ranked else "_seq_no"
    if ranked[key] != fetched[key] or ranked["_index"] != fetched["_index"]:
        return False
    if key == "_id" or search.layout.shards == 1:
        return True
    one, other = (hit["sort"][search.tiers] if "sort" in hit else hit["_score"] for hit in (ranked, fetched))
    return isclose(one, other, rel_tol=ROUNDING)


def ranked_hits(search: Search, rankers: Sequence[Ranker], depth: int) -> Steps[list[list[Json]]]:
    """The first `depth` hits of each ranker, with that ranker's score, and the site's id as `_id`."""
    names = [f"ranker {at}" if each.window else CONTROL for at, each in enumerate(rankers)]
    search = replace(search, size=min(depth, search.deepest))
    page = yield from page_of(search, dict(zip(names, rankers, strict=True)), search.size, _ranked_by_any)
    found, hits = page.rankings, dict(zip(_ranked_by_any(page.rankings), hits_of(page.reply), strict=True))
    return [
        [
            hits[doc] | {"_score": score, "_id": search.layout.doc_of(hits[doc])}
            for doc, score in zip(found.orders[name], found.scores[name], strict=True)
        ]
        for name in names
    ]


def _ranked_by_any(rankings: Rankings) -> list[int]:
    return list(dict.fromkeys(doc for order in rankings.orders.values() for doc in order))
