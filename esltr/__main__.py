"""The `esltr` process, set up for one short command."""

import atexit
import gc
import os
import signal
import sys

from esltr.cli import main


class _NoPandas:
    """Arrow imports pandas wherever it is installed, only to ask whether its input is a Series."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def run() -> None:
    # Only here, where it is over a tenth of the time on most logs. XGBoost would break on it.
    if sys.argv[1:2] == ["label"]:
        sys.meta_path.insert(0, _NoPandas())
    # No command multiplies large matrices, and OpenBLAS's idle threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Most objects are the libraries' and live to the end, so to search them for cycles is wasted.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Once glibc has freed a block this large, it keeps the memory of smaller arrays for the next ones.
    bytes(30_000_000)
    # A command that is told to stop ends as on Ctrl-C, so that it deletes its scratch files.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    main(prog_name="esltr")


if __name__ == "__main__":
    run()
