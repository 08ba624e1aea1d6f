"""One page of a group's results: ask its rankers, put their hits in order, and reply as the cluster would."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import orjson

from esltr.cluster.client import JSON, NDJSON, path_of
from esltr.cluster.replies import incomplete, refusal
from esltr.core.errors import ClusterError
from esltr.core.files import Json
from esltr.core.settings.experiment import CONTROL
from esltr.experiment.experiment import Group
from esltr.gateway import exact
from esltr.gateway.request import SUMMARIES, Search
from esltr.gateway.upstream import Reply, Upstream
from esltr.scoring import nameless
from esltr.scoring.rankers import LocalRanker, QueryRanker, Ranker, ReorderingRanker, for_ids, hits_of
from esltr.scoring.templates import Params

CARRIED = 50
"""Down to this depth, rankings carry their documents. Below it, the page's are fetched by their ids."""

_RANKING = "error,timed_out,_shards.failed,_shards.failures,hits.hits.sort,hits.hits.matched_queries"
_NAMED, _NAMELESS = f"{_RANKING},hits.hits._index,hits.hits._id", f"{_RANKING},hits.hits._seq_no"

type Key = tuple[str, str]
"""Index and id: behind an alias, an id alone may mean several documents."""


@dataclass(slots=True)
class Page:
    reply: Json
    headers: Mapping[str, str]
    latency: dict[str, float]
    """Each ranker's milliseconds."""
    teams: list[str | None] | None = None
    weights: list[int] | None = None


@dataclass(slots=True)
class _Gathered:
    rankings: dict[str, list[Key]] = field(default_factory=dict)
    latency: dict[str, float] = field(default_factory=dict)
    documents: dict[Key, Json] = field(default_factory=dict)
    replies: list[Json] = field(default_factory=list)
    """The first has the totals and aggregations."""
    headers: Mapping[str, str] = field(default_factory=dict)


class Pages:
    """Any failure, and any reply that is not whole, is a `ClusterError`."""

    def __init__(self, upstream: Upstream, index: str, rankers: Mapping[str, Ranker]):
        self._upstream = upstream
        self._search, self._msearch = path_of(index, "_search"), path_of(index, "_msearch")
        self._for_own_query = rankers
        self._for_site_query = {
            name: ReorderingRanker(ranker.template) if isinstance(ranker, QueryRanker) else ranker
            for name, ranker in rankers.items()
        }
        self._scoring = ThreadPoolExecutor(2, "esltr-scoring")

    async def page(self, search: Search, group: Group, params: Params, seed: bytes) -> Page:
        began, end = time.perf_counter(), search.start + search.size
        found = await self._gather(search, group, params, group.depth(end))
        shown = group.page(found.rankings, seed, search.start, end)
        if missing := [key for key in shown.docs if key not in found.documents]:
            await self._fetch(search, missing, found)
        hits = [found.documents[key] for key in shown.docs]
        # The rankers' scores are on different scales, and would tell each hit's team.
        for rank, hit in enumerate(hits, search.start + 1):
            hit["_score"] = 1 / rank
        reply = found.replies[0]
        reply.pop("status", None)
        reply["took"] = round((time.perf_counter() - began) * 1000)
        reply["hits"].update(max_score=1.0 if any(found.rankings.values()) else None, hits=hits)
        if search.own_query and "total" in reply["hits"]:
            totals = (each["hits"]["total"] for each in found.replies if "total" in each["hits"])
            reply["hits"]["total"] = max(totals, key=lambda total: total["value"])
        return Page(reply, found.headers, found.latency, shown.teams, shown.weights)

    def close(self) -> None:
        self._scoring.shutdown(wait=False, cancel_futures=True)

    async def _gather(self, search: Search, group: Group, params: Params, depth: int) -> _Gathered:
        known = self._for_own_query if search.own_query else self._for_site_query
        rankers, found = {name: known[name] for name in group.rankers}, _Gathered()
        together = self._ask_together(search, rankers, params, depth, found)
        apart = [
            self._ask_apart(search, name, ranker, params, depth, found)
            for name, ranker in rankers.items()
            if isinstance(ranker, LocalRanker)
        ]
        if not apart:
            await together
            return found
        tasks = [asyncio.create_task(each) for each in (*apart, together)]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        return found

    async def _ask_together(
        self, search: Search, rankers: Mapping[str, Ranker], params: Params, depth: int, found: _Gathered
    ) -> None:
        """In one `_msearch`: the rankers that run in the cluster, and the totals and aggregations."""
        carried = _carried(search, depth)
        requests = _requests(search, rankers, params, depth, carried)
        header = orjson.dumps({**search.routing, "allow_partial_search_results": False})
        lines = [line for request in requests.values() for line in (header, exact.dumps(request))]
        headers = {**search.headers, "content-type": NDJSON, "accept": JSON}
        sent = await self._upstream.send(
            "POST", self._msearch, search.shaping, headers, b"\n".join(lines) + b"\n"
        )
        found.headers, found.replies = sent.headers, _decoded(sent)["responses"]
        for name, reply in zip(requests, found.replies, strict=True):
            if error := incomplete(reply):
                raise error
            hits = hits_of(reply)
            keys = _keys(hits)
            if carried and not (name in rankers and rankers[name].lean):
                found.documents.update(zip(keys, hits, strict=True))
            if name in rankers:
                found.rankings[name], found.latency[name] = keys[:depth], reply["took"]

    async def _ask_apart(
        self, search: Search, name: str, ranker: LocalRanker, params: Params, depth: int, found: _Gathered
    ) -> None:
        """A ranker that scores in this process."""
        began, request, keys = time.perf_counter(), ranker.request(search.body, params, depth), None
        if nameless.pays(ranker.window, depth):
            best = await self._best(search, ranker, nameless.request(request), depth)
            keys = await self._identify(search, best, _carried(search, depth), found) if best else []
        if keys is None:
            keys = _keys(await self._best(search, ranker, request, depth))
        found.rankings[name], found.latency[name] = keys, round((time.perf_counter() - began) * 1000, 1)

    async def _best(self, search: Search, ranker: LocalRanker, request: Json, depth: int) -> list[Json]:
        """The model scores on another thread, while other searches go on."""
        wanted = _NAMELESS if "stored_fields" in request else _NAMED
        sent = await self._send(search, request, {**ranker.url_params, "filter_path": wanted})
        return await asyncio.get_running_loop().run_in_executor(
            self._scoring, lambda: [hit for hit, _ in ranker.scored(_decoded(sent, orjson.loads), depth)]
        )

    async def _identify(
        self, search: Search, best: Sequence[Json], carried: bool, found: _Gathered
    ) -> list[Key] | None:
        request = nameless.lookup(_for_hits(search.body) if carried else for_ids(search.body), best)
        if not (hits := nameless.identified(best, hits_of(_decoded(await self._send(search, request, {}))))):
            return None
        if carried:
            for hit in () if search.body.get("seq_no_primary_term") else hits:
                del hit["_seq_no"], hit["_primary_term"]
            found.documents.update(zip(_keys(hits), hits, strict=True))
        return _keys(hits)

    async def _fetch(self, search: Search, missing: Sequence[Key], found: _Gathered) -> None:
        """Get these documents through the site's own request, so that they have its fields and highlights."""
        by_index: dict[str, list[str]] = {}
        for index, doc in missing:
            by_index.setdefault(index, []).append(doc)
        wanted = [
            {"bool": {"filter": [{"ids": {"values": docs}}, {"term": {"_index": index}}]}}
            for index, docs in by_index.items()
        ]
        query = {
            "bool": {
                "must": search.body.get("query", {"match_all": {}}),
                "filter": {"bool": {"should": wanted}},
            }
        }
        request = {**_for_hits(search.body), "query": query, "size": len(missing)}
        hits = hits_of(_decoded(await self._send(search, request, {})))
        found.documents.update(zip(_keys(hits), hits, strict=True))
        if any(key not in found.documents for key in missing):
            raise ClusterError("a document changed between its ranking and its fetch")

    async def _send(self, search: Search, request: Json, url_params: Mapping[str, str]) -> Reply:
        url_params = {**search.routing, **url_params, "allow_partial_search_results": "false"}
        headers = {**search.headers, "content-type": JSON, "accept": JSON}
        return await self._upstream.send("POST", self._search, url_params, headers, exact.dumps(request))


def _requests(
    search: Search, rankers: Mapping[str, Ranker], params: Params, depth: int, carried: bool
) -> dict[str, Json]:
    """The searches of the `_msearch`, by ranker. The first also asks for totals and aggregations."""
    plain = _for_hits(search.body) if carried else for_ids(search.body)
    summaries = {key: search.body[key] for key in SUMMARIES if key in search.body}
    requests = {}
    # A rescore would reorder the hits inside aggregations too, so those go with the site's own search.
    if CONTROL in rankers or summaries or all(ranker.lean for ranker in rankers.values()):
        # With all of a small window in hand, a lean ranker's page needs no second trip.
        windows = [
            each.window for each in rankers.values() if carried and each.lean and each.window <= CARRIED
        ]
        size = max([depth if CONTROL in rankers or windows else 1, *windows])
        requests[CONTROL] = {**plain, **summaries, "size": size}
    for name, ranker in rankers.items():
        if name != CONTROL and not ranker.url_params:
            requests[name] = ranker.request(plain, params, depth)
    for number, (name, request) in enumerate(requests.items()):
        if number == 0 or type(rankers[name]) is QueryRanker:
            del request["track_total_hits"]
            if "track_total_hits" in search.body:
                request["track_total_hits"] = search.body["track_total_hits"]
    return requests


def _carried(search: Search, depth: int) -> bool:
    return depth <= max(CARRIED, search.size + 1)


def _for_hits(body: Json) -> Json:
    return {**{key: value for key, value in body.items() if key not in SUMMARIES}, "track_total_hits": False}


def _keys(hits: Sequence[Json]) -> list[Key]:
    return [(hit["_index"], hit["_id"]) for hit in hits]


def _decoded(sent: Reply, loads: Callable[[bytes], Json] = exact.loads) -> Json:
    try:
        reply = loads(sent.body)
    except ValueError:
        raise ClusterError(f"the cluster's reply, with status {sent.status}, is not JSON") from None
    if error := refusal("a search", sent.status, reply) if sent.status != 200 else incomplete(reply):
        raise error
    return reply
