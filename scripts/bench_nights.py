"""Nightly runs, with simulated clicks.

`month` is on the demo's films. The site serves BM25 and keeps four weeks of its log. Searchers look for
much-reviewed films until their taste shifts, and then for the newest of each query's first results.
Documents are rewritten while each run goes on.
`seconds` times a full run on four weeks of MSRD's searches, and then three nights with one more day each.
"""

import sys
import threading
import time
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import msrd

import esltr
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.core.files import to_json
from esltr.sandbox import collection, engine, films
from esltr.sandbox.simulate import DAYS, FIRST_DAY, Traffic

INDEX, KEPT_DAYS = "esltr-bench-nights", 28


def write_day(folder, day, traffic, pages):
    rows = (
        row
        | {
            "time": FIRST_DAY + timedelta(day) + (row["time"] - FIRST_DAY) / DAYS,
            "session": f"{day}{row['session']}",
        }
        for row in traffic.search_log(pages)
    )
    (folder / f"{day}.jsonl").write_bytes(b"".join(to_json(row) + b"\n" for row in rows))
    (folder / f"{day - KEPT_DAYS}.jsonl").unlink(missing_ok=True)


@contextmanager
def writes(cluster, docs, chance):
    """Every two seconds, ten films get another review."""

    def write():
        while not done.wait(2):
            lines = []
            for doc in chance.sample(sorted(docs), 10):
                docs[doc]["reviews"] = docs[doc].get("reviews", 0) + 1
                lines += [{"index": {"_id": doc}}, docs[doc]]
            cluster.request("POST", f"/{INDEX}/_bulk", lines, {"refresh": "true"})

    done, writer = threading.Event(), threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        done.set()
        writer.join()


def month(folder, options):
    url, docs = options.cluster or engine.up().url, dict(collection.read_docs(films.FILMS))
    collection.load(cluster := Cluster(Endpoint.from_environment(url)), INDEX, films.FILMS)
    esltr.init(url, INDEX, folder)
    (logs := folder / "logs").mkdir(exist_ok=True)
    old = films.wishes(0)
    pages = {each.query: each.hits for each in esltr.Project(folder).search(list(old), "bm25").results}
    new = {
        query: {max(hits[:5] or docs, key=lambda doc: docs[doc].get("year", 0)): 1.0}
        for query, hits in pages.items()
    }
    days = KEPT_DAYS + options.nights
    sessions, promoted = Traffic.drawn(old, days * options.searches, "position", 0).sessions, []
    for day in range(days):
        night = day - KEPT_DAYS + 1
        write_day(
            logs,
            day,
            Traffic(new if night > options.shift else old, "position", day, sessions[day::days]),
            pages,
        )
        if night >= 0:
            began = time.perf_counter()
            with writes(cluster, docs, Random(day)):
                ran = msrd.esltr(folder, "run")
            print(f"Night {night}, {time.perf_counter() - began:.0f} s: {ran['held_back'] or ran['outcome']}")
            promoted += [night] * (night > 0 and ran["outcome"] == "promoted")
    before = [night for night in promoted if night <= options.shift]
    print(f"Taste shifted after night {options.shift}. Models were replaced on nights {promoted}")
    return len(before) <= 1 and len(before) < len(promoted)


def seconds(folder, options):
    logs, truth = msrd.new_project(folder, options.cluster) / "logs", msrd.queries("log")
    logs.mkdir(exist_ok=True)
    pages = {each.query: each.hits for each in esltr.Project(folder).search(list(truth), "bm25").results}
    days, times = KEPT_DAYS + 3, []
    sessions = Traffic.drawn(truth, 100_000 * days // KEPT_DAYS, "position", 0).sessions
    for day in range(days):
        write_day(logs, day, Traffic(truth, "position", day, sessions[day::days]), pages)
        if day >= KEPT_DAYS - 1:
            began = time.perf_counter()
            outcome = msrd.esltr(folder, "run")["outcome"]
            times.append(time.perf_counter() - began)
            print(f"Day {day + 1}: {times[-1]:.1f} s, {outcome}")
    share = median(times[1:]) / times[0]
    print(f"A night takes {share:.2f} of a full run (target a third)")
    return share <= 1 / 3


if __name__ == "__main__":
    parts, parser = {"month": month, "seconds": seconds}, msrd.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--shift", type=int, default=15)
    parser.add_argument("--searches", type=int, default=1500, help="a day, in `month`")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        met = [parts[name](Path(scratch) / name, given) for name in given.parts]
    sys.exit(0 if all(met) else "A target was missed")
