"""The gateway over HTTP."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from urllib.parse import parse_qsl, unquote_plus

import orjson
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from esltr.cluster.client import JSON
from esltr.core.errors import ClusterError, InputError
from esltr.core.files import Json
from esltr.live.events import MAX_EVENT_BYTES, STATUS_OF, EventError
from esltr.live.experiment import Group
from esltr.live.gateway import Answer, Gateway
from esltr.live.request import DEFAULT_SIZE, MAX_DEPTH, MAX_KEYWORDS, Asked, Search
from esltr.scoring.rankers import QueryRanker, hits_of

MAX_SIZE = 100
MAX_HEADER_BYTES = 65_536

Handler = Callable[[web.BaseRequest], Awaitable[web.Response]]

_TO_CLUSTER = {
    *("accept", "content-type", "traceparent", "tracestate", "x-opaque-id"),
    *("authorization", "cookie", "es-client-authentication", "es-secondary-authorization"),
    *("es-security-runas-user", "opendistro_security_impersonate_as"),
}
_FROM_CLUSTER = ("X-Elastic-Product", "X-Opaque-Id", "Warning", "WWW-Authenticate", "Retry-After")
_SCROLL = "/_search/scroll"
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}
_FILE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "max-age=300",
}


class RefusedError(Exception):
    def __init__(self, status: int, reason: str):
        super().__init__(reason)
        self.status = status


class Routes:
    """All routes; or, if `public`, only those that a browser on the open internet may reach."""

    def __init__(self, gateway: Gateway, public: bool):
        self._gateway, self._settings = gateway, gateway.settings
        self._table: dict[str, tuple[tuple[str, ...], Handler]] = {
            "/events": (("POST", "OPTIONS"), self._for_browsers(self._events)),
            "/esltr.js": (("GET", "HEAD"), _file("esltr.js")),
            "/healthz": (("GET", "HEAD"), self._health),
        }
        if not public or self._settings.public_search:
            self._table["/search"] = (("GET", "OPTIONS"), self._for_browsers(self._search))
        if not public:
            self._table |= {
                f"/{gateway.setup.config.index}/_search": (("POST", "GET"), self._proxy),
                _SCROLL: (("POST", "GET", "DELETE"), self._scroll),
                "/": (("GET", "HEAD"), self._greeting),
                "/metrics": (("GET",), self._metrics),
                "/ui": (("GET",), _file("ui.html")),
                "/ui.js": (("GET",), _file("ui.js")),
                "/ui.css": (("GET",), _file("ui.css")),
                "/ui/experiment": (("GET",), self._about),
                "/ui/ranking": (("GET",), self._ranking),
                "/ui/document": (("GET",), self._document),
            }

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        methods, handler = self._table.get(request.path, ((), None))
        if not handler:
            return _error(404, f"the gateway has no such route here. It has {', '.join(self._table)}")
        if request.method not in methods:
            return _error(405, f"this route takes {' or '.join(methods)}", {"Allow": ", ".join(methods)})
        return await _guarded(handler, request)

    async def _proxy(self, request: web.BaseRequest) -> web.Response:
        headers = request.headers
        asked = Asked(
            await _read(request, self._settings.max_request_bytes),
            headers.get("X-Esltr-Session"),
            _decoded(headers.get("X-Esltr-Keywords", "")),
            dict(parse_qsl(params)) if (params := headers.get("X-Esltr-Params")) else None,
            _opted_out(headers),
            request.query,
            _for_cluster(headers),
        )
        return _relayed(await self._gateway.search(asked))

    async def _scroll(self, request: web.BaseRequest) -> web.Response:
        """Go on with a scroll, or end it. Only a caller who began it knows its id."""
        body = await _read(request, self._settings.max_request_bytes)
        try:
            named = [*request.query.getall("scroll_id", ()), orjson.loads(body or b"{}").get("scroll_id", [])]
        except (orjson.JSONDecodeError, AttributeError):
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

    async def _greeting(self, request: web.BaseRequest) -> web.Response:
        return await self._forwarded(request, b"")

    async def _forwarded(self, request: web.BaseRequest, body: bytes) -> web.Response:
        headers = _for_cluster(request.headers)
        sent = await self._gateway.forward(request.method, request.path, request.query, headers, body)
        return _relayed(Answer(sent.status, sent.headers, sent.body))

    async def _search(self, request: web.BaseRequest) -> web.Response:
        asked = self._own_search(request.query)
        asked.session, asked.opted_out = request.query.get("session"), _opted_out(request.headers)
        answer = await self._gateway.search(asked)
        return _json({"search": answer.search, **_results(_reply_of(answer.status, answer.content))})

    async def _document(self, request: web.BaseRequest) -> web.Response:
        """One of a search's results, outside the log. Some ranker has to find it: the queries may hold filters."""
        setup, asked = self._gateway.setup, self._own_search(request.query)
        params = setup.site.params(asked.keywords or "", asked.params)
        others = (
            each.template for each in setup.experiment.rankers.values() if isinstance(each, QueryRanker)
        )
        found = {"bool": {"should": [template.render(params) for template in (setup.site.template, *others)]}}
        query = {"bool": {"filter": [found, {"ids": {"values": [request.query.get("doc", "")]}}]}}
        asked.body = orjson.dumps({"query": query, "_source": self._settings.fields or False})
        sent = await self._gateway.as_asked(asked)
        return _json(_results(_reply_of(sent.status, sent.body)))

    async def _ranking(self, request: web.BaseRequest) -> web.Response:
        """One ranker's hits, outside the experiment and its log."""
        if (name := request.query.get("ranker", "")) not in self._gateway.experiment.rankers:
            raise RefusedError(400, "the experiment has no such ranker")
        asked = self._own_search(request.query)
        params = self._gateway.setup.site.params(asked.keywords or "", asked.params)
        page = await self._gateway.pages.page(Search.of(asked), Group(name, "single", (name,)), params, b"ui")
        return _json(_results(page.reply))

    def _own_search(self, query: Mapping[str, str]) -> Asked:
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

    async def _events(self, request: web.BaseRequest) -> web.Response:
        try:
            event = orjson.loads(await _read(request, MAX_EVENT_BYTES))
        except orjson.JSONDecodeError:
            event = None
        except RefusedError as error:
            self._gateway.metrics.count("events_refused", "oversized" if error.status == 413 else "malformed")
            raise
        await self._gateway.record(event)
        return web.Response(status=204)

    async def _health(self, request: web.BaseRequest) -> web.Response:
        """Always 200: a failing log or model is no reason to take the site's search away."""
        return _json({"status": "ok", "log": "failing" if self._gateway.log.failing else "ok"})

    async def _metrics(self, request: web.BaseRequest) -> web.Response:
        return web.Response(body=self._gateway.metrics.text(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _about(self, request: web.BaseRequest) -> web.Response:
        experiment, index = self._gateway.experiment, self._gateway.setup.config.index
        return _json({"index": index, "rankers": list(experiment.rankers), "fields": self._settings.fields})

    def _for_browsers(self, handler: Handler) -> Handler:
        """Let in pages of the gateway's origin and of the configured ones, and callers that are no page."""

        async def handle(request: web.BaseRequest) -> web.Response:
            origin = request.headers.get("Origin")
            if origin and origin not in self._settings.origins and not _same_origin(request, origin):
                if request.path == "/events":
                    self._gateway.metrics.count("events_refused", "origin")
                return _error(403, "this origin is not among gateway.origins")
            if request.method == "OPTIONS":
                allowed = {"Access-Control-Allow-Headers": "Content-Type", "Access-Control-Max-Age": "7200"}
                response = web.Response(status=204, headers=allowed)
            else:
                response = await _guarded(handler, request)
            if origin:
                response.headers["Access-Control-Allow-Origin"] = origin
            return response

        return handle


async def _guarded(handler: Handler, request: web.BaseRequest) -> web.Response:
    try:
        return await handler(request)
    except RefusedError as error:
        return _error(error.status, str(error))
    except EventError as error:
        return _error(STATUS_OF[error.reason], str(error))
    except InputError as error:
        return _error(400, str(error))
    except ClusterError as error:
        return _error(504 if error.status == 504 else 502, str(error))


async def _read(request: web.BaseRequest, limit: int) -> bytes:
    chunks, size = [], 0
    try:
        while not request.content.at_eof():
            chunks.append(await request.content.readany())
            if (size := size + len(chunks[-1])) > limit:
                raise RefusedError(413, f"the body is over the limit of {limit:,} bytes")
    except web.RequestPayloadError:
        raise RefusedError(400, "the body is not encoded as its headers say") from None
    return b"".join(chunks)


def _decoded(header: str) -> str:
    """Percent-encoded text. Raw UTF-8 is taken too."""
    return unquote_plus(header).encode(errors="replace").decode()


def _opted_out(headers: Mapping[str, str]) -> bool:
    return headers.get("DNT") == "1" or headers.get("Sec-GPC") == "1"


def _same_origin(request: web.BaseRequest, origin: str) -> bool:
    return (
        request.headers.get("Sec-Fetch-Site") == "same-origin" or origin.partition("://")[2] == request.host
    )


def _for_cluster(headers: Mapping[str, str]) -> dict[str, str]:
    return {lower: value for name, value in headers.items() if (lower := name.lower()) in _TO_CLUSTER}


def _number(query: Mapping[str, str], name: str, default: int, allowed: range) -> int:
    text = query.get(name) or str(default)
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) in allowed):
        raise RefusedError(400, f"{name} should be a whole number from {allowed[0]} to {allowed[-1]:,}")
    return int(text)


def _reply_of(status: int, content: Json | bytes) -> Json:
    if status != 200:
        # The cluster's reason may quote the project's query, which is not for browsers.
        raise RefusedError(502, f"the cluster refused the search with status {status}")
    return orjson.loads(content) if isinstance(content, bytes) else content


def _results(reply: Json) -> Json:
    hits = [{"id": hit["_id"], "fields": hit.get("_source", {})} for hit in hits_of(reply)]
    return {"total": reply["hits"]["total"]["value"], "hits": hits}


def _relayed(answer: Answer) -> web.Response:
    headers = {name: answer.headers[name] for name in _FROM_CLUSTER if name in answer.headers}
    if answer.search:
        headers["X-Esltr-Search"] = answer.search
    if isinstance(answer.content, bytes):
        headers["Content-Type"] = answer.headers.get("Content-Type", JSON)
        return web.Response(status=answer.status, headers=headers, body=answer.content)
    return web.Response(headers=headers, body=orjson.dumps(answer.content), content_type=JSON)


def _json(content: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **(headers or {})}
    return web.Response(status=status, body=orjson.dumps(content), content_type=JSON, headers=headers)


def _error(status: int, reason: str, headers: Mapping[str, str] | None = None) -> web.Response:
    """In the cluster's own form, which its clients know how to show."""
    cause = {"type": "esltr_exception", "reason": reason.encode(errors="replace").decode()}
    return _json({"error": {"root_cause": [cause], **cause}, "status": status}, status, headers)


def _file(name: str) -> Handler:
    path = Path(__file__).parent / "static" / name
    content = path.read_bytes()

    async def handle(request: web.BaseRequest) -> web.Response:
        return web.Response(
            body=content, content_type=_TYPES[path.suffix], charset="utf-8", headers=_FILE_HEADERS
        )

    return handle
