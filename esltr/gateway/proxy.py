"""The routes that stand in for the cluster. They pass on the caller's credentials, never the gateway's."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import parse_qs, unquote_plus

from aiohttp import web

from esltr.core.files import Json
from esltr.gateway import exact
from esltr.gateway.gateway import Answer, Gateway
from esltr.gateway.messages import RefusedError, opted_out, read_body, source_of
from esltr.gateway.multi import parts_of, search_many
from esltr.gateway.reads import is_read
from esltr.gateway.request import SiteRequest

_OF_ONE_HOP = frozenset({
    *("connection", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"),
    *("proxy-authenticate", "proxy-authorization", "host", "expect"),
    *("content-length", "content-encoding", "accept-encoding"),
})  # fmt: skip
_SEARCH, _MSEARCH = ((["_search"], ["_search", "template"]), (["_msearch"], ["_msearch", "template"]))


class Proxy:
    def __init__(self, gateway: Gateway):
        self._gateway, self._settings, self._index = gateway, gateway.settings, gateway.setup.config.index

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        steps = [step for step in request.rel_url.parts[1:] if step]
        body = await read_body(request, self._settings.max_request_bytes)
        answer = await self._searched(request, steps, body) if request.method in ("GET", "POST") else None
        return _relayed(answer or await self._forwarded(request, steps, body), request)

    async def _searched(self, request: web.BaseRequest, steps: list[str], body: bytes) -> Answer | None:
        """The answer, if this is a request that may join the test."""
        ours = steps[:1] == [self._index]
        action = steps[ours:]
        if (ours and action in _SEARCH) or (steps == ["_search"] and "pit" in _object(body)):
            return await self._gateway.search(_incoming(request, body))
        if action in _MSEARCH:
            try:
                parts = parts_of(body)
            except ValueError:
                return None
            on_index = [part.is_on(self._index, by_default=ours) for part in parts]
            if all(on_index) or self._settings.forward == "all":
                return await search_many(self._gateway, _incoming(request, body), parts, on_index)
        return None

    async def _forwarded(self, request: web.BaseRequest, steps: list[str], body: bytes) -> Answer:
        reads = is_read(request.method, steps, request.query, _object(body), self._index)
        if not (reads or self._settings.forward == "all"):
            raise RefusedError(
                404,
                f"the gateway passes on only reads of the index '{self._index}'. "
                "With `gateway: {forward: all}` in esltr.yaml it passes on every request",
            )
        # A scroll moves on with each request, so sending one twice could skip a batch.
        repeatable = (reads or request.method in ("GET", "HEAD")) and "scroll" not in steps
        headers = _for_cluster(request.headers)
        sent = await self._gateway.forward(request.method, request.raw_path, {}, headers, body, repeatable)
        return Answer.of(sent)


def _incoming(request: web.BaseRequest, body: bytes) -> SiteRequest:
    headers = request.headers
    return SiteRequest(
        request.rel_url.raw_path.rstrip("/"),
        body,
        headers.get("X-Esltr-Session"),
        # Percent-encoded text. Raw UTF-8 is taken too.
        unquote_plus(headers.get("X-Esltr-Keywords", "")).encode(errors="replace").decode(),
        parse_qs(params) if (params := headers.get("X-Esltr-Params")) else None,
        opted_out(headers),
        request.query,
        _for_cluster(headers),
        source=source_of(headers),
    )


def _object(body: bytes) -> Json:
    with suppress(ValueError):
        if isinstance(content := exact.loads(body), dict):
            return content
    return {}


def _end_to_end(headers: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The headers that are neither about one connection nor the gateway's own."""
    named = headers.get("Connection", "").lower().replace(",", " ").split()
    for name, value in headers.items():
        if not ((lower := name.lower()) in _OF_ONE_HOP or lower in named or lower.startswith("x-esltr-")):
            yield name, value


def _for_cluster(headers: Mapping[str, str]) -> dict[str, str]:
    passed: dict[str, str] = {}
    for name, value in _end_to_end(headers):
        name, separator = name.lower(), "; " if name.lower() == "cookie" else ", "
        passed[name] = passed[name] + separator + value if name in passed else value
    return passed


def _relayed(answer: Answer, request: web.BaseRequest) -> web.Response:
    headers, body = list(_end_to_end(answer.headers)), answer.content
    if answer.search:
        headers.append(("X-Esltr-Search", answer.search))
    if not isinstance(body, bytes):
        pretty = request.query.get("pretty") in ("", "true")
        body = f"{json.dumps(body, indent=2)}\n".encode() if pretty else exact.dumps(body)
    response = web.Response(status=answer.status, headers=headers, body=body)
    if body and "Accept-Encoding" in request.headers:
        response.enable_compression()
    return response
