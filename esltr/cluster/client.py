"""A thin client for Elasticsearch 7.17, 8 and 9 and OpenSearch 2 and 3."""

import random
import re
import time
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol
from urllib.parse import quote, urlencode, urlsplit

import orjson
import urllib3

from esltr.cluster.endpoint import Endpoint
from esltr.cluster.replies import incomplete, refusal
from esltr.core.errors import ClusterError
from esltr.core.files import Json

JSON, NDJSON = "application/json", "application/x-ndjson"
TIMEOUT_SECONDS = 120
CONNECTIONS = 32

type Send = Callable[[str, str, bytes | None, str], tuple[int, Any]]
"""Method, target, body and its type in; status and the decoded reply out. It raises `_NoReplyError`."""


class _NoReplyError(Exception):
    def __init__(self, cause: object, tls: bool, timed_out: bool):
        self.cause, self.tls, self.timed_out = re.sub(r".*(>|port=\d+\)): ", "", str(cause)), tls, timed_out


class OfficialClient(Protocol):
    """What esltr uses of a user's ready `Elasticsearch` client."""

    def perform_request(self, method: str, path: str, *, headers: Any, body: Any) -> Any: ...


@dataclass(frozen=True)
class Server:
    engine: str  # "elasticsearch" or "opensearch"
    version: str
    plugin: bool

    @property
    def release(self) -> tuple[int, int]:
        major, minor = self.version.split(".")[:2]
        return int(major), int(minor)

    def __str__(self) -> str:
        return f"{'OpenSearch' if self.engine == 'opensearch' else 'Elasticsearch'} {self.version}"


class Cluster:
    """Safe to share between threads. It waits `pauses` seconds between tries on 429, 5xx or a lost link."""

    def __init__(
        self,
        endpoint: Endpoint,
        client: OfficialClient | None = None,
        pauses: Sequence[float] = (0.1, 0.3, 1, 3, 8),
    ):
        self.endpoint = endpoint
        self._send = _through(client) if client else _direct(endpoint)
        self._pauses = pauses
        self._reached = False

    def request(
        self,
        method: str,
        path: str,
        body: Json | Sequence[Json] | None = None,
        params: Mapping[str, str] | None = None,
        allow: Container[int] = (),
    ) -> Any:
        """The decoded reply; None for a status in `allow`. A list as `body` goes as NDJSON."""
        target = f"{path}?{urlencode(params)}" if params else path
        if body is None or isinstance(body, dict):
            data, kind = None if body is None else orjson.dumps(body), JSON
        else:
            data, kind = b"\n".join(map(orjson.dumps, body)) + b"\n", NDJSON
        pauses = iter(self._pauses)
        while True:
            pause = next(pauses, None)
            try:
                status, reply = self._send(method, target, data, kind)
            except _NoReplyError as error:
                # A cluster that has never answered is more likely misnamed than restarting.
                if pause is None or not self._reached or error.timed_out:
                    raise self._unreachable(error) from None
            else:
                self._reached = True
                if status in allow:
                    return None
                if status < 300:
                    if isinstance(reply, str) and reply:
                        raise self._stranger()
                    return reply
                if pause is None or not _may_pass(status, pause):
                    raise refusal(f"{method} {path}", status, reply)
            _wait(pause)

    def search(self, index: str, body: Json, params: Mapping[str, str] | None = None) -> Json:
        """One search. Partial results are an error."""
        params = {"allow_partial_search_results": "false", **(params or {})}
        reply: Json = self.request("POST", path_of(index, "_search"), body, params)
        if error := incomplete(reply):
            raise error
        return reply

    def msearch(
        self, index: str, bodies: Sequence[Json], params: Mapping[str, str] | None = None
    ) -> list[Json]:
        """Many searches in one request. Those that the cluster pushes back are sent again."""
        if not bodies:
            return []
        replies: dict[int, Json] = {}
        header = {"allow_partial_search_results": False}
        for pause in (*self._pauses, None):
            pending = [i for i in range(len(bodies)) if i not in replies]
            lines = [line for i in pending for line in (header, bodies[i])]
            answers = self.request("POST", path_of(index, "_msearch"), lines, params)["responses"]
            for i, reply in zip(pending, answers, strict=True):
                if (error := incomplete(reply)) is None:
                    replies[i] = reply
                elif pause is None or not _may_pass(error.status or 0, pause):
                    raise error
            if pause is None or len(replies) == len(bodies):
                break
            _wait(pause)
        return [replies[i] for i in range(len(bodies))]

    @cached_property
    def server(self) -> Server:
        """What the cluster runs. Managed clusters hide their nodes, and bare ones have no greeting."""
        wanted = {"filter_path": "nodes.*.version,nodes.*.build_flavor"}
        listed = self.request("GET", "/_nodes/_local/plugins", params=wanted, allow=(400, 403, 404, 405, 410))
        try:
            if listed and "nodes" in listed:
                node = next(iter(listed["nodes"].values()))
                engine, version = "elasticsearch" if "build_flavor" in node else "opensearch", node["version"]
            else:
                greeting = self.request("GET", "/", allow=(404,))["version"]
                engine, version = greeting.get("distribution", "elasticsearch"), greeting["number"]
        except AttributeError, KeyError, StopIteration, TypeError:
            raise self._stranger() from None
        query: Json = {"query": {"sltr": {}}}
        try:
            # Any user may ask this of the parser, and its complaint shows whether it knows the query.
            self.request("POST", "/_search", query, allow=(404,))
            plugin = False
        except ClusterError as error:
            if error.status != 400:
                raise
            plugin = "unknown query" not in str(error) and "unknown field [sltr]" not in str(error)
        return Server(engine, version.removesuffix("-SNAPSHOT"), plugin)

    def _stranger(self) -> ClusterError:
        return ClusterError(
            f"{self.endpoint.url} does not answer as Elasticsearch or OpenSearch. Check the URL"
        )

    def _unreachable(self, error: _NoReplyError) -> ClusterError:
        cause = error.cause
        if error.tls:
            advice = "If a private authority signed its certificate, name it in ca_file or ESLTR_CA_FILE"
        elif "Connection aborted" in cause and not self._reached and self.endpoint.url.startswith("http:"):
            cause, advice = "it closed the connection", "If it uses TLS, its URL starts with https://"
        else:
            advice = "Check the URL and that the cluster runs; `esltr engine up` starts a local one"
        return ClusterError(f"cannot reach {self.endpoint.url}: {cause}. {advice}")


def path_of(*parts: str) -> str:
    """A URL path in which each part stays one segment."""
    return "".join(f"/{quote(part, safe=',*')}" for part in parts)


def _may_pass(status: int, pause: float) -> bool:
    """A plain 500 is mostly the request's own fault, so it gets only the quick tries."""
    return status == 429 or status > 500 or (status == 500 and pause < 1)


def _wait(seconds: float) -> None:
    time.sleep(seconds * random.uniform(0.75, 1.25))


def _direct(endpoint: Endpoint) -> Send:
    """By urllib3 itself: elastic-transport wraps it, but takes longer to import than most commands to run."""
    prefix, tls = urlsplit(endpoint.url).path, endpoint.tls()
    options: Json = {"ssl_context": tls} if tls else {}
    pool = urllib3.connection_from_url(endpoint.url, maxsize=CONNECTIONS, timeout=TIMEOUT_SECONDS, **options)

    def send(method: str, target: str, data: bytes | None, kind: str) -> tuple[int, Any]:
        headers = {"accept": JSON, "content-type": kind, **endpoint.headers}
        try:
            reply = pool.urlopen(method, prefix + target, data, headers, retries=False, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            raise _NoReplyError(
                error,
                tls=isinstance(error, urllib3.exceptions.SSLError),
                timed_out=isinstance(error, urllib3.exceptions.ReadTimeoutError),
            ) from None
        try:
            return reply.status, orjson.loads(reply.data)
        except orjson.JSONDecodeError:
            return reply.status, reply.data.decode(errors="replace")

    return send


def _through(client: OfficialClient) -> Send:
    import elastic_transport as transport

    def send(method: str, target: str, data: bytes | None, kind: str) -> tuple[int, Any]:
        try:
            reply = client.perform_request(
                method, target, headers={"accept": JSON, "content-type": kind}, body=data
            )
        except transport.ApiError as error:
            return error.meta.status, error.body
        except transport.TransportError as error:
            raise _NoReplyError(
                error.errors[0] if error.errors else error.message,
                tls=isinstance(error, transport.TlsError),
                timed_out=isinstance(error, transport.ConnectionTimeout),
            ) from None
        return reply.meta.status, reply.body

    return send
