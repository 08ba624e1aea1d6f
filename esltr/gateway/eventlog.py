"""The gateway's log: JSON Lines, append-only, in files that one worker alone writes."""

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from queue import SimpleQueue

import orjson

from esltr.core.files import Json

FORMAT = 2
MAX_WAITING_BYTES = 16_000_000
CLOSE_SECONDS = 5


def line_of(kind: str, fields: Json) -> bytes:
    record = {"esltr": FORMAT, "type": kind, "time": datetime.now(UTC), **fields}
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)


class LogFiles:
    """Each file starts with the experiment's description, so that it can be read without the others."""

    def __init__(self, folder: Path, experiment: Json, file_bytes: int):
        self._folder, self._experiment, self._file_bytes = folder, experiment, file_bytes
        self._file: int | None = None
        self._day: date | None = None
        self._path, self._inode, self._described, self._torn = folder, 0, False, False

    def describe(self, experiment: Json) -> None:
        """From now on the lines are of this experiment."""
        self._experiment, self._described = experiment, False

    def write(self, lines: bytes) -> None:
        """On return the system has the lines, so they outlast this process."""
        file, size = self._current()
        if self._torn or not (size and self._described):
            self._described = True
            # After a write that stopped halfway, what follows must not join the torn line.
            lines = b"\n" * (self._torn and size > 0) + line_of("experiment", self._experiment) + lines
        rest = memoryview(lines)
        self._torn = True
        while rest:
            rest = rest[os.write(file, rest) :]
        self._torn = False

    def close(self) -> None:
        file, self._file, self._torn = self._file, None, False
        if file is not None:
            with suppress(OSError):
                os.fsync(file)
            os.close(file)

    def _current(self) -> tuple[int, int]:
        now = datetime.now(UTC)
        if self._file is not None:
            # A file that was moved, deleted or replaced from outside is left to whoever did that.
            with suppress(FileNotFoundError):
                state = self._path.stat()
                ours = state.st_ino == self._inode
                if ours and state.st_size < self._file_bytes and now.date() == self._day:
                    return self._file, state.st_size
            self.close()
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        self._path = self._folder / f"{now:%Y%m%dT%H%M%S.%f}-{os.urandom(4).hex()}.jsonl"
        self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        self._day, self._inode = now.date(), os.fstat(self._file).st_ino
        return self._file, 0


@dataclass
class _Batch:
    lines: list[bytes] = field(default_factory=list)
    waiters: list[asyncio.Future[bool | None]] = field(default_factory=list)
    size: int = 0


class EventLog:
    """Writes on a thread, so that the disk never holds up the event loop. Lines that wait go out together."""

    def __init__(self, files: LogFiles, on_loss: Callable[[int, str], None]):
        self._files, self._on_loss, self._loop = files, on_loss, asyncio.get_running_loop()
        self._next = _Batch()
        self._writing: _Batch | None = None
        self._since = 0.0
        self._work = SimpleQueue[bytes | None]()
        self._thread = threading.Thread(target=self._run, name="esltr-log", daemon=True)
        self._thread.start()
        self.failing = False

    async def append(self, line: bytes, patience: float) -> bool | None:
        """Whether the line was written; None if it still waits for the disk after `patience` seconds."""
        batch = self._next
        if batch.size > MAX_WAITING_BYTES:
            self._lose(1, "the disk is too slow")
            return False
        batch.lines.append(line)
        batch.size += len(line)
        if self._writing and self._loop.time() - self._since > patience:
            return None
        if not self._writing and len(batch.lines) == 1:
            self._loop.call_soon(self._start)  # after the other requests that are ready have added theirs
        waiter: asyncio.Future[bool | None] = self._loop.create_future()
        batch.waiters.append(waiter)
        timer = self._loop.call_later(patience, _settle, waiter, None)
        try:
            return await waiter
        finally:
            timer.cancel()

    async def close(self) -> None:
        deadline = self._loop.time() + CLOSE_SECONDS
        while (self._writing or self._next.lines) and self._loop.time() < deadline:
            await asyncio.sleep(0.005)
        self._work.put(None)
        while self._thread.is_alive() and self._loop.time() < deadline:
            await asyncio.sleep(0.005)

    def _start(self) -> None:
        self._writing, self._next, self._since = self._next, _Batch(), self._loop.time()
        self._work.put(b"".join(self._writing.lines))

    def _run(self) -> None:
        while (lines := self._work.get()) is not None:
            fault = None
            try:
                self._files.write(lines)
            except OSError as error:
                fault = str(error)
            with suppress(RuntimeError):  # the loop has closed meanwhile
                self._loop.call_soon_threadsafe(self._finish, fault)
        self._files.close()

    def _finish(self, fault: str | None) -> None:
        batch, self._writing, self.failing = self._writing or _Batch(), None, False
        if fault:
            self._lose(len(batch.lines), fault)
        for waiter in batch.waiters:
            _settle(waiter, not fault)
        if self._next.lines:
            self._start()

    def _lose(self, lines: int, reason: str) -> None:
        self.failing = True
        self._on_loss(lines, reason)


def _settle(waiter: asyncio.Future[bool | None], written: bool | None) -> None:
    if not waiter.done():
        waiter.set_result(written)
