"""Scratch folders. They hold searchers' text, so none may outlive its command."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock

PREFIX, LOCK = ".esltr-", "in-use"


@contextmanager
def scratch_folder(near: Path | None = None) -> Iterator[Path]:
    """A new folder in `near`, or else in the system's place for such.

    A command that is killed outright cannot delete its folder. The system releases its lock, though, so the
    next command that works in the same place deletes it.
    """
    near = near or Path(gettempdir())
    near.mkdir(parents=True, exist_ok=True)
    for lock in near.glob(f"{PREFIX}*/{LOCK}"):
        with suppress(OSError), FileLock(lock, timeout=0):
            shutil.rmtree(lock.parent)
    with TemporaryDirectory(prefix=PREFIX, dir=near) as folder, FileLock(Path(folder, LOCK)):
        yield Path(folder)
