"""Running `Steps` on the event loop, as the caller who sent the search."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import orjson

from esltr.cluster.replies import incomplete, refusal
from esltr.cluster.steps import Request, Steps
from esltr.core.errors import ClusterError
from esltr.core.files import Json
from esltr.gateway import exact
from esltr.gateway.parsing import OF_ALL_SEARCHES, OF_EACH_SEARCH
from esltr.gateway.upstream import Reply, Upstream

LARGE_REPLY_BYTES = 50_000
"""Such a reply with named scores is a wide window. A thread scores it while other searches go on."""


@dataclass(slots=True)
class Caller:
    """Where a search goes, and what goes with each of its requests."""

    path: str
    url_params: Mapping[str, str]
    headers: Mapping[str, str]


@dataclass(slots=True)
class _Done[Result]:
    result: Result


class Runner:
    """Any failure, and any reply that is not whole, is a `ClusterError`."""

    def __init__(self, upstream: Upstream):
        self._upstream = upstream
        self._threads = ThreadPoolExecutor(2, "esltr-scoring")

    async def run[Result](self, steps: Steps[Result], caller: Caller) -> tuple[Result, Mapping[str, str]]:
        """The result, and the headers of the cluster's last reply."""
        step: Request | _Done[Result] = next(steps)
        while isinstance(step, Request):
            sent = await (self._send_several if step.beside else self._send)(step, caller)
            if len(sent.body) < LARGE_REPLY_BYTES or not step.url_params:
                step = _advance(steps, sent)
            else:
                step = await asyncio.get_running_loop().run_in_executor(self._threads, _advance, steps, sent)
        return step.result, sent.headers

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _send(self, request: Request, caller: Caller) -> Reply:
        url_params = {**caller.url_params, **request.url_params, "allow_partial_search_results": "false"}
        return await self._upstream.send(
            "POST", caller.path, url_params, caller.headers, exact.dumps(request.body)
        )

    async def _send_several(self, request: Request, caller: Caller) -> Reply:
        each = {name: value for name, value in caller.url_params.items() if name in OF_EACH_SEARCH}
        header = orjson.dumps({**each, "allow_partial_search_results": False})
        lines = b"".join(
            b"%b\n%b\n" % (header, exact.dumps(body)) for body in (request.body, *request.beside)
        )
        url_params = {name: value for name, value in caller.url_params.items() if name in OF_ALL_SEARCHES}
        path = caller.path.removesuffix("_search") + "_msearch"
        return await self._upstream.send(
            "POST", path, url_params, with_format(caller.headers, "x-ndjson"), lines
        )


def with_format(headers: Mapping[str, str], format: str) -> dict[str, str]:
    """The headers for a body in `json` or `x-ndjson`. A client's claim to an older version stays."""
    kind = headers.get("content-type", "application/json").replace("x-ndjson", "json")
    return {**headers, "content-type": kind.replace("json", format)}


def decoded(sent: Reply) -> Json:
    try:
        reply: Json = exact.loads(sent.body)
    except ValueError:
        raise ClusterError(
            f"the cluster's reply, with status {sent.status}, is not JSON", sent.status
        ) from None
    if sent.status != 200:
        raise refusal("a search", sent.status, reply)
    return reply


def _advance[Result](steps: Steps[Result], sent: Reply) -> Request | _Done[Result]:
    whole = decoded(sent)
    reply, *beside = whole.get("responses", [whole])
    for each in (reply, *beside):
        if error := incomplete(each):
            raise error
    if beside:
        reply.pop("status", None)
        reply["beside"] = beside
    try:
        return steps.send(reply)
    except StopIteration as end:
        return _Done(end.value)
