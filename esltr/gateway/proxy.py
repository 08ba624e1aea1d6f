"""The routes that stand in for the cluster. They pass on the caller's credentials, never the gateway's."""

import json
from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote_plus

import orjson
from aiohttp import web

from esltr.cluster.client import JSON
from esltr.gateway import exact
from esltr.gateway.gateway import Answer, Gateway
from esltr.gateway.messages import RefusedError, opted_out, read_body
from esltr.gateway.request import SiteRequest

_TO_CLUSTER = {
    *("accept", "content-type", "traceparent", "tracestate", "x-opaque-id"),
    *("authorization", "cookie", "es-client-authentication", "es-secondary-authorization"),
    *("es-security-runas-user", "opendistro_security_impersonate_as"),
}
_FROM_CLUSTER = ("X-Elastic-Product", "X-Opaque-Id", "Warning", "WWW-Authenticate", "Retry-After")


class Proxy:
    def __init__(self, gateway: Gateway):
        self._gateway, self._settings = gateway, gateway.settings

    async def search(self, request: web.BaseRequest) -> web.Response:
        headers = request.headers
        incoming = SiteRequest(
            await read_body(request, self._settings.max_request_bytes),
            headers.get("X-Esltr-Session"),
            _decoded(headers.get("X-Esltr-Keywords", "")),
            dict(parse_qsl(params)) if (params := headers.get("X-Esltr-Params")) else None,
            opted_out(headers),
            request.query,
            _for_cluster(headers),
        )
        return _relayed(await self._gateway.search(incoming), request.query.get("pretty") in ("", "true"))

    async def scroll(self, request: web.BaseRequest) -> web.Response:
        """Go on with a scroll, or end it. Only a caller who began it knows its id."""
        body = await read_body(request, self._settings.max_request_bytes)
        try:
            named = [*request.query.getall("scroll_id", ()), orjson.loads(body or b"{}").get("scroll_id", [])]
        except orjson.JSONDecodeError, AttributeError:
            named = []
        ids = [
            part
            for each in named
            for one in (each if isinstance(each, list) else [each])
            for part in str(one).split(",")
        ]
        if not ids or "_all" in map(str.strip, ids):
            raise RefusedError(400, "name the scroll by its own scroll_id")
        return await self._forwarded(request, body)

    async def greeting(self, request: web.BaseRequest) -> web.Response:
        return await self._forwarded(request, b"")

    async def _forwarded(self, request: web.BaseRequest, body: bytes) -> web.Response:
        headers = _for_cluster(request.headers)
        sent = await self._gateway.forward(request.method, request.path, request.query, headers, body)
        return _relayed(Answer(sent.status, sent.headers, sent.body))


def _decoded(header: str) -> str:
    """Percent-encoded text. Raw UTF-8 is taken too."""
    return unquote_plus(header).encode(errors="replace").decode()


def _for_cluster(headers: Mapping[str, str]) -> dict[str, str]:
    return {lower: value for name, value in headers.items() if (lower := name.lower()) in _TO_CLUSTER}


def _relayed(answer: Answer, pretty: bool = False) -> web.Response:
    headers = {name: answer.headers[name] for name in _FROM_CLUSTER if name in answer.headers}
    if answer.search:
        headers["X-Esltr-Search"] = answer.search
    if isinstance(answer.content, bytes):
        headers["Content-Type"] = answer.headers.get("Content-Type", JSON)
        return web.Response(status=answer.status, headers=headers, body=answer.content)
    body = f"{json.dumps(answer.content, indent=2)}\n".encode() if pretty else exact.dumps(answer.content)
    return web.Response(headers=headers, body=body, content_type=JSON)
