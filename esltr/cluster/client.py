"""Requests to Elasticsearch 7.17, 8 and 9 and to OpenSearch 2 and 3, through the official client.

The client's own methods refuse OpenSearch and other major versions, so all requests go to its transport.
That picks a node, and moves to another when one is lost.
"""

import re
import time
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

import orjson

from esltr.cluster.endpoint import Endpoint
from esltr.cluster.replies import incomplete, refusal
from esltr.core.errors import ClusterError
from esltr.core.files import Json

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch

JSON, NDJSON = "application/json", "application/x-ndjson"
TIMEOUT_SECONDS = 120
CONNECTIONS = 32


@dataclass(frozen=True)
class Server:
    engine: str  # "elasticsearch" or "opensearch"
    version: str
    plugin: bool

    @property
    def release(self) -> tuple[int, int]:
        major, minor = self.version.split(".")[:2]
        return int(major), int(minor)

    @property
    def named_scores(self) -> bool:
        """Whether it can report the score of each named query in a search."""
        return self.release >= ((2, 13) if self.engine == "opensearch" else (8, 8))

    def __str__(self) -> str:
        return f"{'OpenSearch' if self.engine == 'opensearch' else 'Elasticsearch'} {self.version}"


class Cluster:
    """A connection that threads may share. While the cluster is busy, it waits `pauses` between tries."""

    def __init__(
        self,
        endpoint: Endpoint,
        client: Elasticsearch | None = None,
        pauses: Sequence[float] = (0.1, 0.3, 1, 3, 8),
    ):
        self.endpoint, self._given, self._pauses = endpoint, client, pauses
        self._reached = False

    def __reduce__(self) -> tuple[object, ...]:
        """Another process connects anew, and tries each request once."""
        return Cluster, (self.endpoint, None, ())

    @cached_property
    def client(self) -> Elasticsearch:
        """The official client. It is imported here, since that takes longer than some commands do."""
        from elastic_transport.client_utils import url_to_node_config
        from elasticsearch import Elasticsearch, JsonSerializer

        class OrjsonSerializer(JsonSerializer):
            def json_loads(self, data: bytes) -> Any:
                try:
                    return orjson.loads(data)
                except orjson.JSONDecodeError:  # such as for a text that was cut inside an emoji
                    return super().json_loads(data)

        endpoint = self.endpoint
        hosts = [url_to_node_config(url, use_default_ports_for_scheme=True) for url in endpoint.urls]
        options: Json = {"hosts": hosts} if hosts else {"cloud_id": endpoint.address}
        options |= {"ssl_context": tls} if (tls := endpoint.tls()) else {}
        return self._given or Elasticsearch(
            **options,
            headers=endpoint.headers,
            connections_per_node=CONNECTIONS,
            serializer=OrjsonSerializer(),
        )

    @property
    def nodes(self) -> list[str]:
        """The URL of each node."""
        return list(self.endpoint.urls) or [node.base_url for node in self.client.transport.node_pool.all()]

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
        for pause in (*self._pauses, None):
            status, reply = self._send(method, target, body)
            if status in allow:
                return None
            if status < 300:
                if isinstance(reply, str) and reply:
                    raise self._stranger()
                return reply
            # A plain 500 is mostly the request's own fault, so it gets only the quick tries.
            if pause is None or not (status == 429 or status > 500 or (status == 500 and pause < 1)):
                break
            time.sleep(pause)
        raise refusal(f"{method} {path}", status, reply)

    def search(self, index: str, body: Json, params: Mapping[str, str] | None = None) -> Json:
        """The reply to one search. Partial results are an error."""
        params = {"allow_partial_search_results": "false", **(params or {})}
        reply: Json = self.request("POST", path_of(index, "_search"), body, params)
        if error := incomplete(reply):
            raise error
        return reply

    def msearch(self, index: str, bodies: Sequence[Json], params: Mapping[str, str]) -> list[Json | None]:
        """The replies to many searches in one request, with None for each search that failed."""
        lines = [line for body in bodies for line in ({"allow_partial_search_results": False}, body)]
        replies = self.request("POST", path_of(index, "_msearch"), lines, params)["responses"]
        return [None if incomplete(reply) else reply for reply in replies]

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
        return ClusterError(f"{self.endpoint} does not answer as Elasticsearch or OpenSearch. Check the URL")

    def _send(self, method: str, target: str, body: Json | Sequence[Json] | None) -> tuple[int, Any]:
        from elastic_transport import SerializationError, TlsError, TransportError

        if body is None or isinstance(body, dict):
            data, kind = None if body is None else orjson.dumps(body), JSON
        else:
            data, kind = b"\n".join(map(orjson.dumps, body)) + b"\n", NDJSON
        transport = self.client.transport
        # A cluster that has never answered is more likely misnamed than restarting.
        pauses = self._pauses if self._reached else ()
        try:
            meta, reply = transport.perform_request(
                method,
                target,
                body=data,
                headers={**self.client._headers, "accept": JSON, "content-type": kind},
                request_timeout=TIMEOUT_SECONDS,
                retry_on_status=(),
                max_retries=len(transport.node_pool) - 1 + len(pauses),
                retry_backoff_base=max(pauses, default=0) / 4,
                retry_backoff_cap=max(pauses, default=0),
            )
        except SerializationError:
            raise self._stranger() from None
        except TransportError as error:
            cause = re.sub(r".*(>|port=\d+\)): ", "", str(error.message))
            if isinstance(error, TlsError):
                advice = "If a private authority signed its certificate, name it in ca_file or ESLTR_CA_FILE"
            elif "Connection aborted" in cause and not self._reached and not self.endpoint.tls():
                cause, advice = "it closed the connection", "If it uses TLS, its URL starts with https://"
            else:
                advice = "Check the URL and that the cluster runs; `esltr engine up` starts a local one"
            raise ClusterError(f"cannot reach {self.endpoint}: {cause}. {advice}") from None
        self._reached = True
        return meta.status, reply


def path_of(*parts: str) -> str:
    """A URL path in which each part stays one segment."""
    return "".join(f"/{quote(part, safe=',*')}" for part in parts)
