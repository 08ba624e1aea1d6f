"""The process that installs conda-forge's packages: `PREFIX PACKAGE...`.

Each line of output that starts with + is a further share of the download done.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler
from filelock import FileLock


class _Reporter(rattler.InstallerReporter):
    def __init__(self, total: int):
        self._total = total
        self._received: list[int] = []

    def on_download_start(self, cache_entry: int) -> int:
        self._received.append(0)
        return len(self._received) - 1

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        share = (progress - self._received[download_idx]) / self._total
        if share > 0.002:
            self._received[download_idx] = progress
            os.write(1, b"%+f\n" % share)


async def install(prefix: Path, packages: list[str]) -> None:
    """An interrupted run leaves no `complete` file, and the next reuses the packages that it fetched."""
    cache = prefix.with_name(f"{prefix.name}.part")
    shutil.rmtree(prefix, ignore_errors=True)
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    reporter = _Reporter(sum(record.size or 1 for record in records))  # type: ignore[abstract]
    await rattler.install(records, prefix, cache_dir=cache / "packages", reporter=reporter)
    (prefix / "complete").touch()
    shutil.rmtree(cache)


def main(prefix: Path, packages: list[str]) -> int:
    try:
        with FileLock(prefix.with_name(f"{prefix.name}.lock")):
            if not (prefix / "complete").exists():
                asyncio.run(install(prefix, packages))
    except Exception as error:  # rattler's errors have no common root
        os.write(2, str(error).encode())
        return 1
    return 0


if __name__ == "__main__":
    # Python's own shutdown can crash while rattler's threads still run.
    os._exit(main(Path(sys.argv[1]), sys.argv[2:]))
