"""One page of a group's results: ask its rankers, put their hits in order, and reply as the cluster would."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import orjson
from multidict import CIMultiDict

from esltr.cluster.client import JSON, NDJSON, path_of
from esltr.cluster.replies import incomplete, refusal
from esltr.cluster.steps import Request, Steps, hits_for
from esltr.core.errors import ClusterError
from esltr.core.files import Json
from esltr.core.settings.experiment import CONTROL
from esltr.experiment.experiment import Group, Shown
from esltr.gateway import exact
from esltr.gateway.request import SUMMARIES, Search
from esltr.gateway.upstream import Reply, Upstream
from esltr.scoring.loggers import among
from esltr.scoring.rankers import QueryRanker, Ranker, Ranking, filtered, for_ids
from esltr.scoring.templates import Params

CARRIED = 50
"""Down to this depth, rankings carry their documents. Below it, the page's are fetched by their ids."""

_OF_A_WINDOW = ("_index", "_id", "_seq_no", "sort", "matched_queries")
_VALUES = ",".join(("error,took,timed_out,_shards.fail*", *(f"hits.hits.{key}" for key in _OF_A_WINDOW)))

type Key = tuple[str, str]
"""Index and id: behind an alias, an id alone may mean several documents."""


@dataclass(slots=True)
class Page:
    reply: Json
    headers: Mapping[str, str]
    latency: dict[str, float]
    """Each ranker's milliseconds."""
    shown: Shown[Key] | None = None


@dataclass(slots=True)
class _Run:
    """One ranker's steps for one search."""

    steps: Steps[Ranking]
    request: Request | None = None
    ranking: Ranking = field(init=False)
    replies: list[Json] = field(default_factory=list)
    ms: float = 0

    def advance(self, reply: Json | None = None) -> None:
        began = time.perf_counter()
        try:
            self.request = self.steps.send(reply)  # type: ignore[arg-type]
        except StopIteration as end:
            self.request, self.ranking = None, end.value
        if reply:
            self.replies.append(reply)
            self.ms += reply["took"] + 1000 * (time.perf_counter() - began)


class Pages:
    """Any failure, and any reply that is not whole, is a `ClusterError`."""

    def __init__(self, upstream: Upstream, index: str, rankers: Mapping[str, Ranker]):
        self._upstream = upstream
        self._search, self._msearch = path_of(index, "_search"), path_of(index, "_msearch")
        self._for_own_query = rankers
        self._for_site_query = {name: ranker.for_site_query() for name, ranker in rankers.items()}
        self._scoring = ThreadPoolExecutor(2, "esltr-scoring")

    async def page(self, search: Search, group: Group, params: Params, seed: bytes) -> Page:
        began, end = time.perf_counter(), search.start + search.size
        known = self._for_own_query if search.own_query else self._for_site_query
        depth, headers = group.depth(end), CIMultiDict[str]()
        carried = depth <= max(CARRIED, search.size + 1)
        runs = _runs(search, {name: known[name] for name in group.rankers}, params, depth, carried)
        await self._finish(search, runs.values(), headers)
        rankings = {name: _keys(runs[name].ranking.hits[:depth]) for name in group.rankers}
        shown = group.page(rankings, seed, search.start, end)
        whole = [hit for run in runs.values() if carried and run.ranking.whole for hit in run.ranking.hits]
        documents = dict(zip(_keys(whole), whole, strict=True))
        if missing := [key for key in shown.docs if key not in documents]:
            await self._finish(search, [fetching := _Run(_fetch(search.body, missing))], headers)
            documents |= zip(_keys(fetching.ranking.hits), fetching.ranking.hits, strict=True)
        # The rankers' scores are on different scales, and would tell each hit's team.
        hits = [
            documents[key] | {"_score": 1 / rank} for rank, key in enumerate(shown.docs, search.start + 1)
        ]
        reply, *others = (run.replies[0] for run in runs.values())
        reply.pop("status", None)
        reply["took"] = round((time.perf_counter() - began) * 1000)
        reply["hits"].update(max_score=1.0 if any(rankings.values()) else None, hits=hits)
        if search.own_query and "total" in reply["hits"]:
            totals = (each["hits"]["total"] for each in (reply, *others) if "total" in each.get("hits", ()))
            reply["hits"]["total"] = max(totals, key=lambda total: total["value"])
        return Page(reply, headers, {name: round(runs[name].ms, 1) for name in rankings}, shown)

    def close(self) -> None:
        self._scoring.shutdown(wait=False, cancel_futures=True)

    async def _finish(self, search: Search, runs: Collection[_Run], headers: CIMultiDict[str]) -> None:
        """Answer the runs' requests until none is left. Those that can share an `_msearch` do."""
        for run in runs:
            run.advance()
        while waiting := [(run, run.request) for run in runs if run.request]:
            sends = [self._alone(search, run, request) for run, request in waiting if request.url_params]
            if together := [(run, request) for run, request in waiting if not request.url_params]:
                sends.append(self._together(search, together, headers))
            await (asyncio.gather(*sends) if sends[1:] else sends[0])

    async def _together(
        self, search: Search, waiting: list[tuple[_Run, Request]], headers: CIMultiDict[str]
    ) -> None:
        header = orjson.dumps({**search.routing, "allow_partial_search_results": False})
        lines = b"".join(b"%b\n%b\n" % (header, exact.dumps(request.body)) for _, request in waiting)
        formats = {"content-type": NDJSON, "accept": JSON}
        sent = await self._upstream.send(
            "POST", self._msearch, search.shaping, {**search.headers, **formats}, lines
        )
        headers.update(sent.headers)
        for (run, _), reply in zip(waiting, _decoded(sent)["responses"], strict=True):
            if error := incomplete(reply):
                raise error
            run.advance(reply)

    async def _alone(self, search: Search, run: _Run, request: Request) -> None:
        """Such a request gets a window's feature values, which a thread scores while searches go on."""
        whole = {"filter_path": _VALUES, "allow_partial_search_results": "false"}
        url_params = {**search.routing, **request.url_params, **whole}
        headers = {**search.headers, "content-type": JSON, "accept": JSON}
        sent = await self._upstream.send("POST", self._search, url_params, headers, exact.dumps(request.body))
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(self._scoring, lambda: run.advance(_decoded(sent, orjson.loads)))


def _runs(
    search: Search, rankers: Mapping[str, Ranker], params: Params, depth: int, carried: bool
) -> dict[str, _Run]:
    """A run for each ranker. The first of them also gets the totals and aggregations."""
    plain = _for_hits(search.body) if carried else for_ids(search.body)
    counting = {key: value for key, value in plain.items() if key != "track_total_hits"}
    counting |= {key: search.body[key] for key in ("track_total_hits", *SUMMARIES) if key in search.body}
    runs = {}
    # A rescore would reorder the hits inside aggregations too, so those go with the site's own search.
    if CONTROL in rankers or counting.keys() & SUMMARIES or all(each.ids_only for each in rankers.values()):
        # With all of a small window in hand, the page needs no second trip for its documents.
        windows = [
            each.window for each in rankers.values() if carried and each.ids_only and each.window <= CARRIED
        ]
        size = max([depth if CONTROL in rankers or windows else 1, *windows])
        runs[CONTROL] = _Run(Ranker().rank(counting, params, size))
    for name in sorted(rankers.keys() - {CONTROL}, key=lambda name: (rankers[name].ids_only, name)):
        # Another query finds other documents, so it counts its own.
        counts = not runs or isinstance(rankers[name], QueryRanker)
        runs[name] = _Run(rankers[name].rank(counting if counts else plain, params, depth))
    return runs


def _fetch(body: Json, keys: Sequence[Key]) -> Steps[Ranking]:
    """Get these documents through the site's own request, so that they have its fields and highlights."""
    wanted = [
        {"bool": {"filter": [among([doc for own, doc in keys if own == index]), {"term": {"_index": index}}]}}
        for index in dict.fromkeys(index for index, _ in keys)
    ]
    hits = yield from hits_for({**filtered(_for_hits(body), {"bool": {"should": wanted}}), "size": len(keys)})
    if len(hits) < len(keys):
        raise ClusterError("a document changed between its ranking and its fetch")
    return Ranking(hits, whole=True)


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
