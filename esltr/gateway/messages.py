"""Reading requests and writing replies, for all routes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext

from aiohttp import web

from esltr.cluster.client import JSON
from esltr.core.errors import ClusterError, InputError
from esltr.core.files import Json
from esltr.gateway import exact
from esltr.gateway.events import STATUS_OF, EventError

BODY_SECONDS = 30

type Handler = Callable[[web.BaseRequest], Awaitable[web.Response]]


class RefusedError(Exception):
    def __init__(self, status: int, reason: str):
        super().__init__(reason)
        self.status = status


async def guarded(handler: Handler, request: web.BaseRequest) -> web.Response:
    try:
        return await handler(request)
    except RefusedError as error:
        return error_reply(error.status, str(error))
    except EventError as error:
        return error_reply(STATUS_OF[error.reason], str(error))
    except InputError as error:
        return error_reply(400, str(error))
    except ClusterError as error:
        return error_reply(504 if error.status == 504 else 502, str(error))


async def read_body(request: web.BaseRequest, limit: int) -> bytes:
    chunks, size = [], 0
    try:
        async with nullcontext() if request.content.is_eof() else asyncio.timeout(BODY_SECONDS):
            while not request.content.at_eof():
                chunks.append(await request.content.readany())
                if (size := size + len(chunks[-1])) > limit:
                    raise RefusedError(413, f"the body is over the limit of {limit:,} bytes")
    except TimeoutError:
        raise RefusedError(408, f"the body did not arrive within {BODY_SECONDS} s") from None
    except web.RequestPayloadError:
        raise RefusedError(400, "the body is not encoded as its headers say") from None
    return b"".join(chunks)


def opted_out(headers: Mapping[str, str]) -> bool:
    return headers.get("DNT") == "1" or headers.get("Sec-GPC") == "1"


def source_of(headers: Mapping[str, str]) -> str | None:
    """What the log says made a search, if that is a rehearsal."""
    rehearsal = headers.get("X-Esltr-Rehearsal")
    return rehearsal and ("esltr-ui" if rehearsal == "ui" else "esltr-simulation")


def json_reply(content: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **(headers or {})}
    return web.Response(status=status, body=exact.dumps(content), content_type=JSON, headers=headers)


def error_reply(status: int, reason: str, headers: Mapping[str, str] | None = None) -> web.Response:
    """In the cluster's own form, which its clients know how to show."""
    cause = {"type": "esltr_exception", "reason": reason.encode(errors="replace").decode()}
    return json_reply({"error": {"root_cause": [cause], **cause}, "status": status}, status, headers)
