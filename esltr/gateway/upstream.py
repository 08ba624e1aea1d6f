"""The gateway's own, asynchronous, line to the cluster. It sends only the credentials that it is given."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from esltr.cluster.client import TIMEOUT_SECONDS
from esltr.cluster.endpoint import Endpoint
from esltr.core.errors import ClusterError

CONNECT_SECONDS, WATCH_SECONDS = 3, 1


@dataclass(slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes


class Upstream:
    """Takes turns among the nodes that answer. For use within one event loop."""

    def __init__(self, endpoint: Endpoint, nodes: Sequence[str]):
        self._nodes = [str(URL(node)).rstrip("/") for node in nodes]
        self._down, self._turns = set[str](), count()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=endpoint.tls() or True),
            # A cookie that one caller earns must not go out with the next caller's search.
            cookie_jar=aiohttp.DummyCookieJar(),
            # Else aiohttp asks for gzip, which takes the cluster longer than to send the reply as it is.
            skip_auto_headers=["Accept-Encoding"],
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS, sock_connect=CONNECT_SECONDS),
        )
        self._watchers = [asyncio.create_task(self._watch(node)) for node in self._nodes if self._nodes[1:]]

    async def send(
        self,
        method: str,
        path: str,
        params: Mapping[str, str],
        headers: Mapping[str, str],
        body: bytes,
        repeatable: bool = True,
    ) -> Reply:
        """A node that is down is passed over. A `repeatable` request that is cut off is sent once more."""
        target, untried = f"{path}?{urlencode(params)}" if params else path, self._nodes
        while True:
            usable = [node for node in untried if node not in self._down] or untried
            node = usable[next(self._turns) % len(usable)]
            try:
                async with self._session.request(
                    method,
                    URL(node + target, encoded=True),
                    headers=headers,
                    data=body or None,
                    allow_redirects=False,
                ) as reply:
                    return Reply(reply.status, reply.headers, await reply.read())
            except aiohttp.ClientError as error:
                others = [each for each in untried if each != node]
                if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                    self._down.add(node)
                    untried = others
                else:
                    untried, repeatable = (others or untried) * repeatable, False
                if not untried:
                    raise ClusterError(f"cannot reach the cluster ({type(error).__name__})", 502) from None
            except TimeoutError:
                raise ClusterError("the cluster did not answer in time", 504) from None

    async def close(self) -> None:
        for watcher in self._watchers:
            watcher.cancel()
        await self._session.close()

    async def _watch(self, node: str) -> None:
        """Notice when a node hangs, and when it is back. Any reply will do, a refusal too."""
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            try:
                async with self._session.head(node, timeout=aiohttp.ClientTimeout(CONNECT_SECONDS)):
                    self._down.discard(node)
            except aiohttp.ClientError, TimeoutError:
                self._down.add(node)
