"""The routes that run the project's own query: `/search`, and what `/ui` asks for besides."""

from collections.abc import Mapping

import orjson
from aiohttp import web
from multidict import MultiMapping

from esltr.cluster.steps import hits_of
from esltr.core.files import Json
from esltr.experiment.experiment import Group
from esltr.gateway import exact
from esltr.gateway.gateway import Gateway
from esltr.gateway.messages import RefusedError, json_reply, opted_out, source_of
from esltr.gateway.pages import group_page
from esltr.gateway.request import MAX_KEYWORDS, SiteRequest
from esltr.gateway.steps import Caller
from esltr.scoring.rankers import QueryRanker
from esltr.scoring.search import DEFAULT_SIZE, Search, post_filtered

MAX_SIZE = 100


class OwnQuery:
    """They search with the gateway's credentials, so they give only ids and the configured fields."""

    def __init__(self, gateway: Gateway):
        self._gateway, self._settings = gateway, gateway.settings

    async def search(self, request: web.BaseRequest) -> web.Response:
        incoming = self._own_search(request.query)
        incoming.session, incoming.opted_out = request.query.get("session"), opted_out(request.headers)
        incoming.source = source_of(request.headers)
        answer = await self._gateway.search(incoming)
        return json_reply(
            {"search": answer.search, **self._results(_reply_of(answer.status, answer.content))}
        )

    async def document(self, request: web.BaseRequest) -> web.Response:
        """One result, outside the log. Some ranker's query has to find it, since each may hold filters."""
        setup, incoming = self._gateway.setup, self._own_search(request.query)
        params = setup.site.params(incoming.keywords or "", incoming.params)
        body, doc = exact.loads(incoming.body), setup.layout.among([request.query.get("doc", "")])
        others = [
            each.template.render(params) for each in setup.rankers.values() if isinstance(each, QueryRanker)
        ]
        if others and "query" in body:
            body["query"] = {"bool": {"should": [body["query"], *others]}}
        incoming.body = orjson.dumps(post_filtered(body, doc))
        sent = await self._gateway.pass_through(incoming)
        return json_reply(self._results(_reply_of(sent.status, sent.body)))

    async def ranking(self, request: web.BaseRequest) -> web.Response:
        """One ranker's hits, outside the experiment and its log."""
        if (name := request.query.get("ranker", "")) not in self._gateway.setup.rankers:
            raise RefusedError(400, "the experiment has no such ranker")
        setup, incoming = self._gateway.setup, self._own_search(request.query)
        params = setup.site.params(incoming.keywords or "", incoming.params)
        search = Search.of(exact.loads(incoming.body), params, setup.layout, setup.site.rules)
        search.own_query = True
        steps = group_page(search, Group(name, "single", (name,)), setup.rankers, b"")
        page, _ = await self._gateway.attempts.runner.run(
            steps, Caller(incoming.path, {"preference": "esltr"}, incoming.headers)
        )
        return json_reply(self._results(page.reply))

    async def about(self, request: web.BaseRequest) -> web.Response:
        setup = self._gateway.setup
        return json_reply(
            {"index": setup.config.index, "rankers": list(setup.rankers), "fields": self._settings.fields}
        )

    def _results(self, reply: Json) -> Json:
        doc_of = self._gateway.setup.layout.doc_of
        hits = [{"id": doc_of(hit), "fields": hit.get("_source", {})} for hit in hits_of(reply)]
        return {"total": reply["hits"]["total"]["value"], "hits": hits}

    def _own_search(self, query: MultiMapping[str]) -> SiteRequest:
        if (keywords := query.get("q")) is None or len(keywords) > MAX_KEYWORDS:
            raise RefusedError(
                400, f"q should be the searcher's text, of at most {MAX_KEYWORDS:,} characters"
            )
        size = _number(query, "size", DEFAULT_SIZE, range(1, MAX_SIZE + 1))
        start = _number(query, "from", 0, range(self._gateway.setup.layout.deepest - size + 1))
        try:
            return self._gateway.own_search(
                keywords, {name: query.getall(name) for name in query}, start, size
            )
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
