"""From a simulated log to the whole HTML report: the time and memory of the `esltr report` process.

python scripts/bench_report.py                        # 1M searches, as a search log and as the gateway's
python scripts/bench_report.py --searches 10000000    # needs 12 GB of disk
"""

import argparse
import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from experiment_logs import Site
from measuring import measured

from esltr.logs.days import FOLDER

DAYS, NEXT = 20, "next.jsonl"
LATE = 0.002
"""The share of searches that are in the next day's file."""
TARGETS = {
    1_000_000: {"searches": (10, 1000), "gateway": (10, 1000)},
    10_000_000: {"searches": (60, 3000), "gateway": (45, 2000), "next day": (10, 2000)},
}
"""Seconds and MB, on 2 cores."""


def write(folder, searches, reloads):
    """Write DAYS days to each log, and the gateway's next one beside it. Some sessions pass midnight."""
    late = []
    for day in range(DAYS + 1):
        site = Site(queries=200_000, reloads=reloads, days=1, first_day=day, format=2, marked=False)
        log = site.searches(searches // DAYS, seed=day)
        later = np.random.default_rng(day).random(len(log)) < LATE
        log, late = pa.concat_tables([*late, log.filter(~later)]), [log.filter(later)]
        if day < DAYS:
            site.write_search_log(folder / "searches" / f"{day:03}.jsonl", log)
        site.write_gateway_log(folder / "gateway" / f"{day:03}.jsonl" if day < DAYS else folder / NEXT, log)


def measure(name, logs, searches):
    used = measured("report", logs, "-o", logs.with_suffix(".html"), "--json")
    found, seconds, megabytes = json.loads(used.output), used.seconds, used.megabytes
    most_seconds, most_megabytes = TARGETS.get(searches, {}).get(name, (float("inf"),) * 2)
    print(
        f"{name:9} {found['searches']:>11,} searches: {seconds:5.1f} s (target {most_seconds}), "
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
        searches = arguments.searches
        folder = (arguments.keep or Path(scratch)) / f"{searches}-{arguments.reloads:g}"
        for kind in ("searches", "gateway"):
            (folder / kind).mkdir(parents=True, exist_ok=True)
        if not (folder / NEXT).exists():
            write(folder, searches, arguments.reloads)
        shutil.rmtree(folder / "gateway" / FOLDER, ignore_errors=True)
        (folder / "gateway" / NEXT).unlink(missing_ok=True)
        met = [measure(kind, folder / kind, searches) for kind in ("searches", "gateway")]
        (folder / "gateway" / NEXT).hardlink_to(folder / NEXT)
        met.append(measure("next day", folder / "gateway", searches))
    sys.exit(0 if all(met) else "A target was missed")
