"""The gateway's own, asynchronous, line to the cluster. It sends only the credentials that it is given."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from esltr.cluster.client import TIMEOUT_SECONDS
from esltr.cluster.endpoint import Endpoint
from esltr.core.errors import ClusterError


@dataclass(slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes


class Upstream:
    """For use within one event loop."""

    def __init__(self, endpoint: Endpoint, nodes: Sequence[str]):
        self._nodes = deque(str(URL(node)).rstrip("/") for node in nodes)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=endpoint.tls() or True),
            # A cookie that one caller earns must not go out with the next caller's search.
            cookie_jar=aiohttp.DummyCookieJar(),
            # Else aiohttp asks for gzip, which takes the cluster longer than to send the reply as it is.
            skip_auto_headers=["Accept-Encoding"],
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS, sock_connect=10),
        )

    async def send(
        self,
        method: str,
        path: str,
        params: Mapping[str, str],
        headers: Mapping[str, str],
        body: bytes,
        again: bool = True,
    ) -> Reply:
        """With `again`, a request whose connection fails is sent a second time, to the next node."""
        node = self._nodes[0]
        url = URL(f"{node}{path}?{urlencode(params)}" if params else node + path, encoded=True)
        try:
            async with self._session.request(
                method, url, headers=headers, data=body or None, allow_redirects=False
            ) as reply:
                return Reply(reply.status, reply.headers, await reply.read())
        except TimeoutError:
            raise ClusterError("the cluster did not answer in time", 504) from None
        except aiohttp.ClientError as error:
            self._nodes.rotate(-(self._nodes[0] == node))
            if again and isinstance(error, aiohttp.ClientConnectionError):
                return await self.send(method, path, params, headers, body, again=False)
            raise ClusterError(f"cannot reach the cluster ({type(error).__name__})", 502) from None

    async def close(self) -> None:
        await self._session.close()
