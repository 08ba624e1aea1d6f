"""A worker process. It reads its `Assignment` from standard input, and stops when that closes."""

import asyncio
import gc
import logging
import os
import pickle
import resource
import signal
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import uvloop
from aiohttp import web
from aiohttp.http import HttpProcessingError

from esltr.gateway.gateway import Gateway
from esltr.gateway.metrics import Metrics
from esltr.gateway.routes import MAX_HEADER_BYTES, Routes
from esltr.gateway.setup import Setup

DRAIN_SECONDS = 20
BACKLOG = 2048
MOST_PUBLIC, IDLE_SECONDS = 4096, 75


@dataclass(frozen=True)
class Assignment:
    setup: Setup
    listeners: dict[int, bool]
    """For each socket's descriptor, whether it is the public one."""
    metrics_file: int
    number: int


class PublicServer(web.Server):
    """Anyone can open connections here, so they get only a share of the files that a process may have open.

    Beyond that the oldest is closed. A browser opens another, and the proxy's port is never starved.
    """

    def __init__(self, handler: Routes, **options: Any):
        super().__init__(handler, keepalive_timeout=IDLE_SECONDS, **options)
        self._most = min(MOST_PUBLIC, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)
        self._open: dict[web.RequestHandler, asyncio.Transport] = {}

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._open[handler] = transport
        if len(self._open) > self._most:
            self._open.pop(next(iter(self._open))).abort()

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._open.pop(handler, None)


async def work(assignment: Assignment) -> None:
    setup, loop, stop = assignment.setup, asyncio.get_running_loop(), asyncio.Event()
    metrics = Metrics(setup.groups, assignment.metrics_file, setup.config.gateway.workers, assignment.number)
    gateway, runners = Gateway(setup, metrics), []
    for descriptor, public in assignment.listeners.items():
        server = (PublicServer if public else web.Server)(
            Routes(gateway, public),
            access_log=None,
            handler_cancellation=True,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )
        runners.append(web.ServerRunner(server, shutdown_timeout=DRAIN_SECONDS))
        await runners[-1].setup()
        await web.SockSite(runners[-1], socket.socket(fileno=descriptor), backlog=BACKLOG).start()
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    loop.add_reader(0, stop.set)
    metrics.count("worker_starts")
    # Replies are thousands of short-lived objects without cycles, which the collector need not keep visiting.
    gc.freeze()
    gc.set_threshold(50_000)
    os.write(1, b"ready\n")
    await stop.wait()
    loop.remove_reader(0)
    await asyncio.gather(*(runner.cleanup() for runner in runners))
    await gateway.close()


def main() -> None:
    # Ctrl-C reaches the whole process group, and it is the parent's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.basicConfig(format="%(asctime)s %(message)s")
    # aiohttp would report each malformed request, with its sender's address.
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    with suppress(OSError, ValueError):  # macOS names a hard limit that it does not grant
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    uvloop.run(work(pickle.load(sys.stdin.buffer)))


def _is_our_fault(record: logging.LogRecord) -> bool:
    record.msg, record.args = "A request failed", ()
    return not (
        record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError)
    )
