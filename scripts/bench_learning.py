"""The gain in nDCG@10 over BM25 from `esltr run` with its defaults, on new queries and on traffic.

A cell is a collection, a kind of simulated searcher and a size of log. New queries are ones that the log
lacks; traffic is a fresh draw from the log's own queries, by their frequency. Defaults are chosen with
`--split dev`, and figures are from `--split test`. `--rival` names the Python of another release, which
learns from the same logs. `--rounds` serves the model, logs clicks on its results and trains again.

NFCorpus (Boteva et al. 2016) is read from nfcorpus/ in ESLTR_DATA: *.docs, *.titles.queries, *.2-1-0.qrel.
"""

import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from itertools import combinations, product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import msrd
import numpy as np

from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.core.files import to_json
from esltr.sandbox import collection, engine, films
from esltr.sandbox.simulate import Traffic
from esltr.training.metrics import Difference, Judged

SIZES = {"large": 100_000, "small": 10_000, "once": 5000}
"""In the log `once`, no query comes twice."""
QUERIES, DRAWS = 700, 2000


def split(truth, name):
    """The log's queries, and those to measure on."""
    topic, (low, high) = collection.topics(truth), msrd.SPLITS[name]
    new = [query for query in sorted(truth) if low <= topic[query] < high]
    logged = {query: docs for query, docs in truth.items() if topic[query] >= msrd.SPLITS["log"][0]}
    return logged, {query: truth[query] for query in Random(0).sample(new, min(len(new), QUERIES))}


def msrd_films(folder, name):
    corpus = msrd.data() / "msrd" / "movies-corpus.jsonl.gz"
    return corpus, msrd.queries("log", SIZES["once"]), msrd.queries(name, QUERIES)


def demo_films(folder, name):
    return films.FILMS, *split(films.wishes(0), name)


def nfcorpus(folder, name):
    def rows(pattern):
        files = sorted((msrd.data() / "nfcorpus").glob(pattern))
        return [line.split("\t") for file in files for line in file.read_text().splitlines()]

    docs, texts, truth = dict(rows("*.docs")), dict(rows("*.titles.queries")), {}
    for query, _, doc, grade in rows("*.2-1-0.qrel"):
        if doc in docs and texts.get(query, "").strip():
            truth.setdefault(texts[query], {})[doc] = int(grade) / 2
    (folder / "docs.jsonl").write_text(
        "".join(json.dumps({"id": doc, "text": docs[doc]}) + "\n" for doc in docs)
    )
    return folder / "docs.jsonl", *split(truth, name)


COLLECTIONS = {"msrd": msrd_films, "nfcorpus": nfcorpus, "films": demo_films}


class Trial:
    """A project of one release. It keeps its feature cache from cell to cell."""

    def __init__(self, python, folder, url, index):
        self.python, self.folder = python, folder
        folder.mkdir()
        self.esltr("init", "--cluster", url, "--index", index)

    def start_afresh(self):
        for old in ("logs", "workspace/models"):
            shutil.rmtree(self.folder / old, ignore_errors=True)
        (self.folder / "logs").mkdir()

    def esltr(self, *words):
        command = [self.python, "-I", "-m", "esltr", *map(str, words), "--json"]
        return json.loads(subprocess.run(command, cwd=self.folder, stdout=subprocess.PIPE).stdout)

    def pages(self, ranker, queries):
        queries = list(dict.fromkeys(queries))
        (self.folder / "queries.txt").write_text("\n".join(queries))
        found = self.esltr("search", "--queries", "queries.txt", "--ranker", ranker)["results"]
        return {query: each["hits"] for query, each in zip(queries, found, strict=True)}

    def log(self, traffic, pages, number=0):
        later = timedelta(days=14 * number)
        rows = (
            row | {"time": row["time"] + later, "session": f"{number}{row['session']}", "dwell": None}
            for row in traffic.search_log(pages)
        )
        (self.folder / "logs" / f"{number}.jsonl").write_bytes(b"".join(to_json(row) + b"\n" for row in rows))


class Yardstick:
    """The true nDCG of pages: on new queries, and on a draw from the traffic."""

    def __init__(self, new, traffic=None):
        typed = [query for session in traffic.sessions for query in session] if traffic else list(new)
        asked, truth = Counter(Random(1).choices(typed, k=DRAWS)), traffic.truth if traffic else new
        self.sets = [new, {query: truth[query] for query in asked}]
        self.weights, self.queries = [None, np.array([*asked.values()], float)], [*new, *asked]

    def gaps(self, ours, theirs):
        return [
            Difference.between(
                *(np.array([Judged(truth[q]).ndcg(pages[q]) for q in truth]) for pages in (ours, theirs)),
                weights,
            )
            for truth, weights in zip(self.sets, self.weights, strict=True)
        ]

    def shown(self, ours, theirs):
        new, traffic = self.gaps(ours, theirs)
        return f"new {shown(new)}, traffic {shown(traffic)}"


def traffic_of(truth, size, searcher, seed):
    if size == "once":
        return Traffic(truth, searcher, seed, [[query] for query in sorted(truth)[: SIZES[size]]])
    return Traffic.drawn(truth, SIZES[size], searcher, seed)


def shown(gain):
    return f"{gain.delta:+.4f} [{gain.low:+.4f}, {gain.high:+.4f}]"


def cell(trials, traffic, new, bm25):
    yardstick, served = Yardstick(new, traffic), []
    for name, trial in trials.items():
        trial.start_afresh()
        trial.log(traffic, bm25)
        began, ran = time.perf_counter(), trial.esltr("run")
        if "error" in ran:
            print(f"  {name} refused: {ran['error']}")
            continue
        seconds, objective = time.perf_counter() - began, ran["train"]["params"].get("objective", "")
        served.append(trial.pages(f"{ran['model']}:1024", yardstick.queries))
        outcome = f"{seconds:.0f} s {objective}, {ran['held_back'] or 'promoted'}"
        print(f"  {name}: {yardstick.shown(served[-1], bm25)}; {outcome}")
    if served[1:]:
        print(f"  the lead: {yardstick.shown(*served)}")


def rounds(trial, traffic, new, bm25, count):
    """Serve the promoted model, log clicks on its pages and run again. Then `evaluate` orders the models."""
    yardstick, pages, models, seen = Yardstick(new, traffic), bm25, {}, set()
    trial.start_afresh()
    for number in range(count):
        trial.log(replace(traffic, seed=traffic.seed + 100 * number), pages, number)
        seen |= {
            (query, doc) for query in traffic.queries for doc in pages[query] if traffic.truth[query].get(doc)
        }
        ran, before = trial.esltr("run"), pages
        models[ran["model"]] = trial.pages(f"{ran['model']}:1024", [*new, *traffic.queries])
        pages = models[ran["model"]] if ran["promoted"] else pages
        print(
            f"  round {number + 1}: {yardstick.shown(pages, bm25)}; {len(seen):,} relevant pairs shown so far"
        )
        print(f"    the change: {yardstick.shown(pages, before)}")
    *older, newest = models
    judged = trial.esltr("evaluate", newest, *older)["traffic"]
    gains = {name: judged["ltr1024" if name == newest else f"{name}:1024"]["delta"] for name in models}
    truths = {pair: yardstick.gaps(*map(models.get, pair))[1] for pair in combinations(models, 2)}
    right = [
        (gains[a] - gains[b]) * gap.delta > 0 for (a, b), gap in truths.items() if gap.low * gap.high > 0
    ]
    print(
        f"  evaluate orders {sum(right)} of the {len(right)} pairs that differ on traffic as the truth does"
    )


def main(folder, options):
    url = options.cluster or engine.up().url
    cluster = Cluster(Endpoint.from_environment(url))
    releases = {"this": sys.executable} | ({"rival": options.rival} if options.rival else {})
    for name in options.collections:
        corpus, logged, new = COLLECTIONS[name](folder, options.split)
        index = f"esltr-bench-{name}"
        if not cluster.request("GET", f"/{index}/_count", allow=(404,)):
            collection.load(cluster, index, corpus)
        trials = {
            key: Trial(python, folder / f"{name}-{key}", url, index) for key, python in releases.items()
        }
        bm25 = trials["this"].pages("bm25", [*logged, *new])
        for size, searcher, seed in product(options.sizes, options.searchers, options.seeds):
            print(f"{name}, {searcher}, {size}, seed {seed}")
            traffic = traffic_of(logged, size, searcher, seed)
            if options.rounds:
                rounds(trials["this"], traffic, new, bm25, options.rounds)
            else:
                cell(trials, traffic, new, bm25)
        if options.ceiling:
            (trial := trials["this"]).start_afresh()
            collection.write_truth(trial.folder / "crowd.jsonl", logged)
            msrd.learn_from_crowd(trial.folder)
            gain = Yardstick(new).gaps(trial.pages(trial.esltr("run")["model"], new), bm25)[0]
            print(f"{name}, the true labels: new {shown(gain)}")


if __name__ == "__main__":
    parser = msrd.parser(__doc__)
    parser.add_argument("--collections", nargs="+", choices=COLLECTIONS, default=list(COLLECTIONS))
    parser.add_argument("--searchers", nargs="*", default=["position", "cascade", "trust"])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--split", choices=["test", "dev"], default="test")
    parser.add_argument("--rival", metavar="PYTHON")
    parser.add_argument("--ceiling", action="store_true", help="also train on the true labels")
    with TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
