"""The routes that run the project's own query: `/search`, and what `/ui` asks for besides."""

from collections.abc import Mapping

import orjson
from aiohttp import web

from esltr.cluster.steps import hits_of
from esltr.core.files import Json
from esltr.experiment.experiment import Group
from esltr.gateway import exact
from esltr.gateway.gateway import Gateway
from esltr.gateway.messages import RefusedError, json_reply, opted_out
from esltr.gateway.request import DEFAULT_SIZE, MAX_DEPTH, MAX_KEYWORDS, Search, SiteRequest
from esltr.scoring.rankers import QueryRanker

MAX_SIZE = 100


class OwnQuery:
    """They search with the gateway's credentials, so they give only ids and the configured fields."""

    def __init__(self, gateway: Gateway):
        self._gateway, self._settings = gateway, gateway.settings

    async def search(self, request: web.BaseRequest) -> web.Response:
        incoming = self._own_search(request.query)
        incoming.session, incoming.opted_out = request.query.get("session"), opted_out(request.headers)
        answer = await self._gateway.search(incoming)
        return json_reply({"search": answer.search, **_results(_reply_of(answer.status, answer.content))})

    async def document(self, request: web.BaseRequest) -> web.Response:
        """One result, outside the log. Some ranker's query has to find it, since each may hold filters."""
        setup, incoming = self._gateway.setup, self._own_search(request.query)
        params = setup.site.params(incoming.keywords or "", incoming.params)
        others = (each.template for each in setup.rankers.values() if isinstance(each, QueryRanker))
        found = {"bool": {"should": [template.render(params) for template in (setup.site.template, *others)]}}
        query = {"bool": {"filter": [found, {"ids": {"values": [request.query.get("doc", "")]}}]}}
        incoming.body = orjson.dumps({"query": query, "_source": self._settings.fields or False})
        sent = await self._gateway.pass_through(incoming)
        return json_reply(_results(_reply_of(sent.status, sent.body)))

    async def ranking(self, request: web.BaseRequest) -> web.Response:
        """One ranker's hits, outside the experiment and its log."""
        if (name := request.query.get("ranker", "")) not in self._gateway.setup.rankers:
            raise RefusedError(400, "the experiment has no such ranker")
        incoming = self._own_search(request.query)
        params = self._gateway.setup.site.params(incoming.keywords or "", incoming.params)
        search = Search.of(incoming)
        search.routing["preference"] = "esltr"
        page = await self._gateway.pages.page(search, Group(name, "single", (name,)), params, b"")
        return json_reply(_results(page.reply))

    async def about(self, request: web.BaseRequest) -> web.Response:
        setup = self._gateway.setup
        return json_reply(
            {"index": setup.config.index, "rankers": list(setup.rankers), "fields": self._settings.fields}
        )

    def _own_search(self, query: Mapping[str, str]) -> SiteRequest:
        if (keywords := query.get("q")) is None or len(keywords) > MAX_KEYWORDS:
            raise RefusedError(
                400, f"q should be the searcher's text, of at most {MAX_KEYWORDS:,} characters"
            )
        size = _number(query, "size", DEFAULT_SIZE, range(1, MAX_SIZE + 1))
        start = _number(query, "from", 0, range(MAX_DEPTH - size + 1))
        try:
            return self._gateway.own_search(keywords, query, start, size)
        except orjson.JSONEncodeError:
            raise RefusedError(400, "the URL should be percent-encoded UTF-8") from None


def _number(query: Mapping[str, str], name: str, default: int, allowed: range) -> int:
    text = query.get(name) or str(default)
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) in allowed):
        raise RefusedError(400, f"{name} should be a whole number from {allowed[0]} to {allowed[-1]:,}")
    return int(text)


def _reply_of(status: int, content: Json | bytes) -> Json:
    if status != 200:
        # The cluster's reason may quote the project's query, which is not for browsers.
        raise RefusedError(502, f"the cluster refused the search with status {status}")
    return exact.loads(content) if isinstance(content, bytes) else content


def _results(reply: Json) -> Json:
    hits = [{"id": hit["_id"], "fields": hit.get("_source", {})} for hit in hits_of(reply)]
    return {"total": reply["hits"]["total"]["value"], "hits": hits}
