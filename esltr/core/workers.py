"""One function over many tasks: in threads here, or on the workers of a Dask scheduler."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from esltr.core.errors import ClusterError, InputError
from esltr.core.progress import note

CONNECT_SECONDS = 10
AHEAD = 3
"""For each thread, how many results may wait in memory for the caller."""


def map_tasks[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    scheduler: str | None = None,
    threads: int | None = None,
) -> Iterator[Result]:
    """Yield the result of each task, in the tasks' order. `threads` bounds how many run at once here.

    With a scheduler, the function and the tasks must pickle. A task whose worker dies runs again on
    another, so running it twice must do no harm.
    """
    if scheduler is None:
        pool = ThreadPoolExecutor(threads := threads or os.cpu_count() or 1)
        try:
            yield from pool.map(function, tasks, buffersize=AHEAD * threads)
        finally:
            pool.shutdown(cancel_futures=True)
        return
    with dask_client(scheduler) as client:
        futures = deque(client.map(function, tasks, pure=False))
        while futures:
            yield futures.popleft().result()


@contextmanager
def dask_client(scheduler: str) -> Iterator[Any]:
    """A `distributed.Client` of the scheduler at this address, with its failures as esltr's errors."""
    try:
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask. Install esltr with its `dask` extra") from None
    connect: Any = distributed.Client
    try:
        client = connect(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        if not client.nthreads():
            note(f"Waiting for a worker to join {scheduler}")
        try:
            yield client
        except distributed.KilledWorker:
            raise ClusterError("one task ended each worker that ran it. Give them more memory") from None
        except distributed.client.FutureCancelledError:
            raise ClusterError(f"lost the Dask scheduler at {scheduler}. Run the command again") from None
