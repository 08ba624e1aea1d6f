"""From a simulated click log to labels: the time and memory of the `esltr label` process.

python scripts/bench_label.py                                   # 1M searches, in each layout
python scripts/bench_label.py --searches 10000000 --only searches sessions
python scripts/bench_label.py --odd                             # a long tail, one huge query, long pages
python scripts/bench_label.py --searches 50000000 --only searches --cap 4000 --rounds 1   # 20 GB of disk
"""

import argparse
import json
import resource
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click_logs
from click_logs import World
from measuring import measured

TARGETS = {1_000_000: (4.5, 700), 10_000_000: (50, 3000)}
"""CPU seconds and MB, on 2 cores."""
OTHER_LAYOUTS = 3
"""How many times the time of a search log with the same columns they may take."""
PLAIN = {"results": "sessions", "ubi": "sessions", "files": "shop", "joined": "shop", "ga4": "shop"}
"""For each other layout, that search log."""
RESULTS_A_FILE = 5_000_000


def shape_of(name, searches):
    """The layout, the queries and the results of a page. Usually a query has 10 searches, by Zipf's law."""
    odd = {"long-tail": (2 * searches, 10), "one-query": (1, 10), "long-pages": (searches // 100, 100)}
    return ("searches", *odd[name]) if name in odd else (name, searches // 10, 10)


def write(folder, name, searches):
    layout, queries, page = shape_of(name, searches)
    draft, world = folder.with_suffix(".draft"), World.graded(queries, documents=page)
    draft.mkdir(parents=True, exist_ok=True)
    for first in range(0, searches, RESULTS_A_FILE // page):
        log = world.log(min(RESULTS_A_FILE // page, searches - first), "dbn", shuffled=0.3, seed=first)
        click_logs.write(
            log,
            layout,
            draft / f"{first:09}.{'csv' if layout in ('results', 'files', 'joined') else 'jsonl'}",
            first,
        )
    draft.rename(folder)


@contextmanager
def capped(megabytes):
    """Linux refuses the processes started in this block more memory than this, whether touched or not."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 10**6, before[1]) if megabytes else before)
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


def measure(folder, name, searches, cap):
    if not (folder / name).exists():
        write(folder / name, name, searches)
    with capped(cap):
        return measured("label", folder / name, "-o", folder / "labels.parquet", "--json")


def show(folder, name, runs):
    """Gives the median run."""
    runs = sorted(runs, key=lambda run: run.cpu_seconds)
    used = runs[len(runs) // 2]
    found, size = json.loads(used.output), sum(file.stat().st_size for file in (folder / name).iterdir())
    print(
        f"{name:10} {found['searches']:>10,} searches, {size / 1e6:5.0f} MB of log, "
        f"{found['labels']:>10,} labels: {used.seconds:5.1f} s, {used.cpu_seconds:5.1f} CPU s "
        f"({runs[0].cpu_seconds:.1f} to {runs[-1].cpu_seconds:.1f}), {used.megabytes:4.0f} MB",
        end="",
    )
    return used


def judge(name, used, searches, cap):
    seconds, megabytes = TARGETS.get(searches, (None, None))
    if PLAIN.get(name) in used:
        times = used[name].cpu_seconds / used[PLAIN[name]].cpu_seconds
        met, target = times <= OTHER_LAYOUTS, f"{OTHER_LAYOUTS}x that of {PLAIN[name]}; this is {times:.2f}x"
    elif name in ("searches", "sessions") and seconds:
        met = used[name].cpu_seconds <= seconds and used[name].megabytes <= megabytes
        target = f"{seconds} CPU s, {megabytes} MB"
    elif searches == 10_000_000:
        met, target = used[name].megabytes <= megabytes, f"{megabytes} MB"
    else:
        met, target = True, cap and f"to finish under a cap of {cap} MB"
    print(f" (target {target}: {'met' if met else 'MISSED'})" if target else "", flush=True)
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--searches", type=int, default=1_000_000)
    parser.add_argument("--only", nargs="+", default=["searches", "sessions", "shop", *PLAIN])
    parser.add_argument(
        "--odd", dest="only", action="store_const", const=["long-tail", "one-query", "long-pages"]
    )
    parser.add_argument("--cap", type=int, metavar="MB", help="The most memory that the kernel gives.")
    parser.add_argument("--rounds", type=int, default=5, help="The logs take turns, and the median counts.")
    parser.add_argument("--keep", type=Path, help="Keep the logs in this folder, for the next run.")
    given, used, met = parser.parse_args(), {}, []
    with TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)) / str(given.searches)
        rounds = [
            {name: measure(folder, name, given.searches, given.cap) for name in given.only}
            for _ in range(given.rounds)
        ]
        for name in given.only:
            used[name] = show(folder, name, [each[name] for each in rounds])
            met.append(judge(name, used, given.searches, given.cap))
    sys.exit(0 if all(met) else "A target was missed")
