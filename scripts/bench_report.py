"""From a simulated log to the whole HTML report: the time and memory of the `esltr report` process.

python scripts/bench_report.py                        # 1M searches, as a search log and as the gateway's
python scripts/bench_report.py --searches 10000000    # needs 9 GB of disk
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from experiment_logs import Site
from measuring import measured

A_FILE = 250_000
TARGETS = {1_000_000: (10, 1000), 10_000_000: (60, 3000)}
"""Seconds and MB, on 2 cores."""


def write(folder, searches, number, reloads):
    site, name = Site(queries=200_000, reloads=reloads), f"{number:03}.jsonl"
    if not (folder / "gateway" / name).exists():
        log = site.searches(min(A_FILE, searches - number * A_FILE), seed=number)
        site.write_search_log(folder / "searches" / name, log)
        site.write_gateway_log(folder / "gateway" / name, log)


def measure(logs, searches):
    used = measured("report", logs, "-o", logs.with_suffix(".html"), "--json")
    found, seconds, megabytes = json.loads(used.output), used.seconds, used.megabytes
    most_seconds, most_megabytes = TARGETS.get(searches, (float("inf"),) * 2)
    print(
        f"{logs.name:9} {found['searches']:>11,} searches: {seconds:5.1f} s (target {most_seconds}), "
        f"{used.cpu_seconds:5.1f} CPU s, {megabytes:5.0f} MB (target {most_megabytes}), "
        f"a page of {Path(found['output']).stat().st_size / 1000:.0f} kB. {found['verdict']['headline']}"
    )
    return seconds <= most_seconds and megabytes <= most_megabytes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--searches", type=int, default=1_000_000)
    parser.add_argument("--reloads", type=float, default=0, help="The share of clicked pages served twice.")
    parser.add_argument("--keep", type=Path, help="Keep the logs in this folder, for the next run.")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder, files = (
            (arguments.keep or Path(scratch)) / f"{arguments.searches}-{arguments.reloads:g}",
            -(-arguments.searches // A_FILE),
        )
        for kind in ("searches", "gateway"):
            (folder / kind).mkdir(parents=True, exist_ok=True)
        for number in range(files):
            write(folder, arguments.searches, number, arguments.reloads)
        met = [measure(folder / kind, arguments.searches) for kind in ("searches", "gateway")]
    sys.exit(0 if all(met) else "A target was missed")
