"""The gateway over HTTP."""

import asyncio
from pathlib import Path

import orjson
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from esltr.core.errors import ClusterError
from esltr.gateway.events import MAX_EVENT_BYTES
from esltr.gateway.gateway import Gateway
from esltr.gateway.messages import Handler, RefusedError, error_reply, guarded, json_reply, read_body
from esltr.gateway.own_query import OwnQuery
from esltr.gateway.proxy import Proxy

MAX_HEADER_BYTES = 65_536
READY_SECONDS = 2


_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}
_FILE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "max-age=300",
}


class Routes:
    """All routes; or, if `public`, only those that a browser on the open internet may reach."""

    def __init__(self, gateway: Gateway, public: bool):
        self._gateway, self._settings = gateway, gateway.settings
        self._proxy, own = None if public else Proxy(gateway), OwnQuery(gateway)
        self._table: dict[str, tuple[tuple[str, ...], Handler]] = {
            "/events": (("POST", "OPTIONS"), self._for_browsers(self._events)),
            "/esltr.js": (("GET", "HEAD"), _file("esltr.js")),
            "/healthz": (("GET", "HEAD"), self._health),
        }
        if not public or self._settings.public_search:
            self._table["/search"] = (("GET", "OPTIONS"), self._for_browsers(own.search))
        if not public:
            self._table |= {
                "/readyz": (("GET", "HEAD"), self._ready),
                "/metrics": (("GET",), self._metrics),
                "/ui": (("GET",), _file("ui.html")),
                "/ui.js": (("GET",), _file("ui.js")),
                "/ui.css": (("GET",), _file("ui.css")),
                "/ui/experiment": (("GET",), own.about),
                "/ui/ranking": (("GET",), own.ranking),
                "/ui/document": (("GET",), own.document),
            }

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        methods, handler = self._table.get(request.path, ((), None))
        if not handler and self._proxy:
            return await guarded(self._proxy, request)
        if not handler:
            return error_reply(404, f"the gateway has no such route here. It has {', '.join(self._table)}")
        if request.method not in methods:
            return error_reply(405, f"this route takes {' or '.join(methods)}", {"Allow": ", ".join(methods)})
        return await guarded(handler, request)

    async def _events(self, request: web.BaseRequest) -> web.Response:
        try:
            event = orjson.loads(await read_body(request, MAX_EVENT_BYTES))
        except orjson.JSONDecodeError:
            event = None
        except RefusedError as error:
            self._gateway.metrics.count("events_refused", "oversized" if error.status == 413 else "malformed")
            raise
        await self._gateway.journal.event(event)
        return web.Response(status=204)

    async def _health(self, request: web.BaseRequest) -> web.Response:
        """Always 200: a failing log or model is no reason to take the site's search away."""
        return json_reply({"status": "ok", "log": self._gateway.journal.state})

    async def _ready(self, request: web.BaseRequest) -> web.Response:
        """200 if every shard of the index answers a search now. What only harms the test is told beside."""
        gateway, nothing = self._gateway, b'{"size":0,"query":{"match_none":{}}}'
        try:
            async with asyncio.timeout(READY_SECONDS):
                whole = {"allow_partial_search_results": "false"}
                sent = await gateway.upstream.send(
                    "POST", gateway.setup.search_path, whole, gateway.own_headers, nothing
                )
            # The site searches with credentials of its own.
            ready = sent.status in (200, 401, 403)
        except ClusterError, TimeoutError:
            ready = False
        state = {"cluster": "ok" if ready else "failing", "log": gateway.journal.state}
        state |= {"experiment": gateway.serving.experiment.name}
        state |= {"rights": right} if (right := gateway.attempts.missing_right) else {}
        return json_reply(state, 200 if ready else 503)

    async def _metrics(self, request: web.BaseRequest) -> web.Response:
        return web.Response(body=self._gateway.metrics.text(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    def _for_browsers(self, handler: Handler) -> Handler:
        """Let in pages of the gateway's origin and of the configured ones, and callers that are no page."""

        async def handle(request: web.BaseRequest) -> web.Response:
            origin = request.headers.get("Origin")
            if origin and origin not in self._settings.origins and not _same_origin(request, origin):
                if request.path == "/events":
                    self._gateway.metrics.count("events_refused", "origin")
                return error_reply(403, "this origin is not among gateway.origins")
            if request.method == "OPTIONS":
                allowed = {"Access-Control-Allow-Headers": "Content-Type", "Access-Control-Max-Age": "7200"}
                response = web.Response(status=204, headers=allowed)
            else:
                response = await guarded(handler, request)
            if origin:
                response.headers["Access-Control-Allow-Origin"] = origin
            return response

        return handle


def _same_origin(request: web.BaseRequest, origin: str) -> bool:
    return (
        request.headers.get("Sec-Fetch-Site") == "same-origin" or origin.partition("://")[2] == request.host
    )


def _file(name: str) -> Handler:
    path = Path(__file__).parent / "static" / name
    content = path.read_bytes()

    async def handle(request: web.BaseRequest) -> web.Response:
        return web.Response(
            body=content, content_type=_TYPES[path.suffix], charset="utf-8", headers=_FILE_HEADERS
        )

    return handle
