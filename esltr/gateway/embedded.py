"""The experiment inside a site's own Python process, with no hop through the gateway."""

import asyncio
import os
import threading
from collections.abc import Coroutine, Mapping
from typing import Any, Self
from uuid import UUID

from esltr.cluster.replies import refusal
from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.gateway import exact
from esltr.gateway.gateway import Gateway
from esltr.gateway.request import SiteRequest
from esltr.gateway.setup import Setup
from esltr.scoring.search import DEFAULT_SIZE

type Session = str | int | UUID | None


class AsyncSearcher:
    """For use within one event loop. It searches with the project's credentials."""

    def __init__(self, setup: Setup):
        self._setup = setup
        self._opened: Gateway | None = None

    async def search(
        self,
        keywords: str | None,
        session: Session,
        body: Json | None = None,
        *,
        params: Mapping[str, object] | None = None,
        start: int | None = None,
        size: int | None = None,
    ) -> Json:
        """The cluster's reply to the site's `body`, in the order of the session's group.

        Without a body it is the project's query. `start` and `size` take the place of its `from` and `size`.
        If the search was logged, `reply["ext"]["esltr"]["search"]` is its id for events.
        Pass no session for a searcher who opted out.
        """
        gateway, keywords = self._gateway, "" if keywords is None else str(keywords)
        if body is None:
            incoming = gateway.own_search(
                keywords, params, start or 0, DEFAULT_SIZE if size is None else size
            )
        else:
            paging = {key: value for key, value in (("from", start), ("size", size)) if value is not None}
            path = "/_search" if "pit" in body else self._setup.search_path
            incoming = SiteRequest(
                path, _encoded({**body, **paging}), None, keywords, params, headers=gateway.own_headers
            )
        incoming.session = None if session is None else str(session)
        answer = await gateway.search(incoming)
        if not isinstance(answer.content, bytes):
            return answer.content
        try:
            reply: Json = exact.loads(answer.content)
        except ValueError:
            raise refusal("a search", answer.status, answer.content.decode(errors="replace")) from None
        if answer.status != 200:
            raise refusal("a search", answer.status, reply)
        return reply

    async def record(self, event: Json) -> None:
        """Log an event, given as `/events` takes it, or raise `EventError`."""
        session = event.get("session")
        await self._gateway.journal.event(event if session is None else {**event, "session": str(session)})

    async def close(self) -> None:
        opened, self._opened = self._opened, None
        if opened:
            await opened.close()

    async def __aenter__(self) -> Self:
        self._opened = self._gateway
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    @property
    def _gateway(self) -> Gateway:
        self._opened = self._opened or Gateway(self._setup)
        return self._opened


class Searcher:
    """`AsyncSearcher` for code that blocks. Threads may share it, and so may forked processes."""

    def __init__(self, setup: Setup):
        self._setup, self._lock = setup, threading.Lock()
        self._running: dict[int, tuple[AsyncSearcher, asyncio.AbstractEventLoop]] = {}

    def search(
        self,
        keywords: str | None,
        session: Session,
        body: Json | None = None,
        *,
        params: Mapping[str, object] | None = None,
        start: int | None = None,
        size: int | None = None,
    ) -> Json:
        searcher, loop = self._in_this_process()
        return _wait(searcher.search(keywords, session, body, params=params, start=start, size=size), loop)

    def record(self, event: Json) -> None:
        searcher, loop = self._in_this_process()
        _wait(searcher.record(event), loop)

    def close(self) -> None:
        if running := self._running.pop(os.getpid(), None):
            searcher, loop = running
            _wait(searcher.close(), loop)
            loop.call_soon_threadsafe(loop.stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _in_this_process(self) -> tuple[AsyncSearcher, asyncio.AbstractEventLoop]:
        with self._lock:
            if os.getpid() not in self._running:
                loop = asyncio.new_event_loop()
                threading.Thread(target=_run, args=(loop,), name="esltr-searcher", daemon=True).start()
                self._running[os.getpid()] = AsyncSearcher(self._setup), loop
            return self._running[os.getpid()]


def _encoded(body: Json) -> bytes:
    try:
        return exact.dumps(body)
    except (TypeError, ValueError) as error:
        raise InputError(f"the search's body cannot be written as JSON: {error}") from None


def _run(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()


def _wait[T](work: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
    return asyncio.run_coroutine_threadsafe(work, loop).result()
