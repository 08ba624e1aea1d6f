"""A worker process. It reads its `Assignment` from standard input, and stops when that closes."""

import asyncio
import gc
import logging
import os
import pickle
import signal
import socket
import sys
from dataclasses import dataclass

import uvloop
from aiohttp import web
from aiohttp.http import HttpProcessingError

from esltr.gateway.gateway import Gateway
from esltr.gateway.metrics import Metrics
from esltr.gateway.routes import MAX_HEADER_BYTES, Routes
from esltr.gateway.setup import Setup

DRAIN_SECONDS = 20
BACKLOG = 2048


@dataclass(frozen=True)
class Assignment:
    setup: Setup
    listeners: dict[int, bool]
    """For each socket's descriptor, whether it is the public one."""
    metrics_file: int
    number: int


async def work(assignment: Assignment) -> None:
    setup, loop, stop = assignment.setup, asyncio.get_running_loop(), asyncio.Event()
    groups = [group.name for group in setup.experiment.groups]
    metrics = Metrics(groups, assignment.metrics_file, setup.config.gateway.workers, assignment.number)
    gateway, runners = Gateway(setup, metrics), []
    for descriptor, public in assignment.listeners.items():
        server = web.Server(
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
    uvloop.run(work(pickle.load(sys.stdin.buffer)))


def _is_our_fault(record: logging.LogRecord) -> bool:
    record.msg, record.args = "A request failed", ()
    return not (
        record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError)
    )
