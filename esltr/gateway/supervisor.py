"""The process that holds the gateway's ports, starts its workers and replaces any that die."""

import logging
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from typing import Self

from esltr.core.errors import EsltrError
from esltr.gateway.metrics import Metrics
from esltr.gateway.setup import Setup
from esltr.gateway.worker import BACKLOG, DRAIN_SECONDS, Assignment

_WORKER = [sys.executable, "-P", "-c", "from esltr.gateway.worker import main; main()"]
WATCH_SECONDS = 0.1

_log = logging.getLogger("esltr.gateway")


class Supervisor:
    """Serves inside a `with` block. The ports stay open while a worker is replaced, so callers only wait."""

    def __init__(self, setup: Setup):
        self._setup, self._stopping = setup, threading.Event()
        self._workers: list[subprocess.Popen[bytes]] = []
        self.public_url: str | None = None

    def __enter__(self) -> Self:
        settings, groups = self._setup.config.gateway, self._setup.groups
        with ExitStack() as stack:
            private = stack.enter_context(_listen(settings.host, settings.port))
            self.url, self._listeners = _url(private), {private.fileno(): False}
            if settings.public_port is not None:
                public = stack.enter_context(_listen(settings.public_host, settings.public_port))
                self.public_url, self._listeners[public.fileno()] = _url(public), True
            self._counters = _shared_file(Metrics(groups).row_bytes * settings.workers, stack)
            self.metrics = Metrics(groups, self._counters, settings.workers)
            stack.callback(self._stop_workers)
            for number in range(settings.workers):
                self._workers.append(self._start(number))
            if not all(map(_ready, self._workers)):
                raise EsltrError("a worker of the gateway stopped while starting")
            watcher = threading.Thread(target=self._watch, name="esltr-supervisor", daemon=True)
            watcher.start()
            stack.callback(watcher.join)
            stack.callback(self._stopping.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    @property
    def pids(self) -> list[int]:
        return [worker.pid for worker in self._workers]

    def _start(self, number: int) -> subprocess.Popen[bytes]:
        shared = [each for each in (*self._listeners, self._counters) if each >= 0]
        worker = subprocess.Popen(
            _WORKER,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=shared,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )
        assert worker.stdin
        with suppress(BrokenPipeError):
            pickle.dump(Assignment(self._setup, self._listeners, self._counters, number), worker.stdin)
            worker.stdin.flush()
        return worker

    def _watch(self) -> None:
        while not self._stopping.wait(WATCH_SECONDS):
            for number, worker in enumerate(self._workers):
                if worker.poll() is not None:
                    _log.warning(
                        "Worker %d ended with status %d. Starting another", worker.pid, worker.returncode
                    )
                    _release(worker)
                    with suppress(OSError):
                        self._workers[number] = self._start(number)
                    if not _ready(self._workers[number]):
                        self._stopping.wait(1)

    def _stop_workers(self) -> None:
        for worker in self._workers:
            _release(worker)
        for worker in self._workers:
            try:
                worker.wait(2 * DRAIN_SECONDS)
            except subprocess.TimeoutExpired:
                worker.kill()
                worker.wait()


def _shared_file(size: int, stack: ExitStack) -> int:
    """The descriptor of a file for the workers' counters. If none can be written, -1: each counts alone."""
    with suppress(OSError):
        memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        file = stack.enter_context(tempfile.TemporaryFile(buffering=0, dir=memory))  # noqa: SIM115
        # Written out, since a full disk would kill a worker that first touched a sparse page.
        if file.write(bytes(size)) == size:
            return file.fileno()
    return -1


def _ready(worker: subprocess.Popen[bytes]) -> bool:
    return bool(worker.stdout and not worker.stdout.closed and worker.stdout.readline())


def _release(worker: subprocess.Popen[bytes]) -> None:
    for pipe in filter(None, (worker.stdin, worker.stdout)):
        with suppress(BrokenPipeError):
            pipe.close()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise EsltrError(
            f"cannot listen on {host} port {port}: {reason}. Choose another host or port"
        ) from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
