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
from datetime import timedelta
from itertools import product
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
    """A project of one release."""

    def __init__(self, python, folder, url, index):
        self.python, self.folder = python, folder
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "logs").mkdir(parents=True)
        self.esltr("init", "--cluster", url, "--index", index)

    def esltr(self, *words):
        command = [self.python, "-I", "-m", "esltr", *map(str, words), "--json"]
        return json.loads(subprocess.run(command, cwd=self.folder, stdout=subprocess.PIPE).stdout)

    def pages(self, ranker, queries):
        (self.folder / "queries.txt").write_text("\n".join(queries))
        found = self.esltr("search", "--queries", "queries.txt", "--ranker", ranker)["results"]
        return {query: each["hits"] for query, each in zip(queries, found, strict=True)}

    def ndcg(self, ranker, truth):
        return np.array(
            [Judged(truth[query]).ndcg(hits) for query, hits in self.pages(ranker, truth).items()]
        )

    def log(self, traffic, ranker="bm25", number=0):
        rows = traffic.search_log(self.pages(ranker, traffic.queries))
        later = timedelta(days=14 * number)
        rows = (
            row | {"time": row["time"] + later, "session": f"{number}{row['session']}", "dwell": None}
            for row in rows
        )
        (self.folder / "logs" / f"{number}.jsonl").write_bytes(b"".join(to_json(row) + b"\n" for row in rows))


def traffic_of(truth, size, searcher, seed):
    if size == "once":
        return Traffic(truth, searcher, seed, [[query] for query in sorted(truth)[: SIZES[size]]])
    return Traffic.drawn(truth, SIZES[size], searcher, seed)


def shown(gain):
    return f"{gain.delta:+.4f} [{gain.low:+.4f}, {gain.high:+.4f}]"


def cell(trial, traffic, new, rounds):
    """Print the gains on new queries and on traffic after each round."""
    asked = Counter(Random(1).choices([query for session in traffic.sessions for query in session], k=DRAWS))
    sets = [
        (new, None),
        ({query: traffic.truth[query] for query in asked}, np.array([*asked.values()], float)),
    ]
    bm25, ranker = [trial.ndcg("bm25", truth) for truth, _ in sets], "bm25"
    for number in range(rounds):
        trial.log(
            Traffic(traffic.truth, traffic.kind, traffic.seed + 100 * number, traffic.sessions),
            ranker,
            number,
        )
        began, ran = time.perf_counter(), trial.esltr("run")
        if "error" in ran:
            print(f"    refused: {ran['error']}")
            return
        seconds, model = time.perf_counter() - began, f"{ran['model']}:1024"
        ranker = model if ran["promoted"] else ranker
        measured = model if rounds == 1 else ranker
        gains = [
            shown(Difference.between(trial.ndcg(measured, truth), before, weights))
            for (truth, weights), before in zip(sets, bm25, strict=True)
        ]
        print(
            f"    new {gains[0]}, traffic {gains[1]}, promoted {ran['promoted']}, {seconds:.0f} s", flush=True
        )


def main(folder, options):
    url = options.cluster or engine.up().url
    cluster, releases = Cluster(Endpoint.from_environment(url)), [sys.executable, *options.rival]
    for name in options.collections:
        corpus, logged, new = COLLECTIONS[name](folder, options.split)
        index = f"esltr-bench-{name}"
        if not cluster.request("GET", f"/{index}/_count", allow=(404,)):
            collection.load(cluster, index, corpus)
        if options.ceiling:
            trial = Trial(sys.executable, folder / "project", url, index)
            collection.write_truth(trial.folder / "crowd.jsonl", logged)
            msrd.learn_from_crowd(trial.folder)
            gain = Difference.between(trial.ndcg(trial.esltr("run")["model"], new), trial.ndcg("bm25", new))
            print(f"{name}, the true labels: new {shown(gain)}", flush=True)
        for searcher, size, seed, python in product(
            options.searchers, options.sizes, range(options.seeds), releases
        ):
            print(
                f"{name}, {searcher}, {size}, seed {seed}" + ", the rival" * (python != sys.executable),
                flush=True,
            )
            cell(
                Trial(python, folder / "project", url, index),
                traffic_of(logged, size, searcher, seed),
                new,
                options.rounds,
            )


if __name__ == "__main__":
    parser = msrd.parser(__doc__)
    parser.add_argument("--collections", nargs="+", choices=COLLECTIONS, default=list(COLLECTIONS))
    parser.add_argument("--searchers", nargs="*", default=["position", "cascade", "trust"])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--split", choices=["test", "dev"], default="test")
    parser.add_argument("--rival", nargs="*", default=[], metavar="PYTHON")
    parser.add_argument("--ceiling", action="store_true", help="also train on the true labels")
    with TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
