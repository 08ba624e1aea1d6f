"""The `esltr` process, set up for one short command."""

import atexit
import gc
import os
import signal

from esltr.cli import main


def run() -> None:
    # No command multiplies large matrices, and OpenBLAS's idle threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Most objects are the libraries' and live to the end, so to search them for cycles is wasted.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A command that is told to stop ends as on Ctrl-C, so that it deletes its scratch files.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    main(prog_name="esltr")


if __name__ == "__main__":
    run()
