"""What the benchmarks on MSRD's films share: a cluster, the index, a project from `init`, and the queries.

The crowd labels are Metarank's, made by Toloka workers. ESLTR_DATA names the folder that holds msrd/.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from esltr import read_judgments
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.sandbox import collection, engine
from esltr.sandbox.simulate import truth_of

INDEX = "esltr-bench-msrd"
LOGGED_QUERIES = 4779
SPLITS = {"test": (0, 0.15), "dev": (0.15, 0.4), "log": (0.4, 1)}
"""By the film that a query is about. Defaults are chosen on `dev`, and `test` is only for measuring."""


def parser(description):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--cluster", metavar="URL", help="default: the local engine")
    return made


def data():
    return Path(os.environ.get("ESLTR_DATA") or sys.exit("Set ESLTR_DATA to the folder of public data"))


def esltr(project, *arguments):
    """The JSON of a command that is run in the project's folder."""
    command = [sys.executable, "-m", "esltr", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, cwd=project, stdout=subprocess.PIPE, check=True).stdout)


def new_project(folder, url, *options):
    cluster = Cluster(Endpoint.from_environment(url or engine.up().url, None))
    if not cluster.request("GET", f"/{INDEX}/_count", allow=(404,)):
        collection.load(cluster, INDEX, data() / "msrd" / "movies-corpus.jsonl.gz")
    folder.mkdir(parents=True, exist_ok=True)
    started = esltr(folder, "init", "--cluster", cluster.endpoint.address, "--index", INDEX, *options)
    print(f"{started['server']}, scorer {started['scorer']}, {len(started['features'])} features from init")
    return folder


def model_from_clicks(project):
    """The model that `esltr run` trains on 100,000 simulated searches."""
    collection.write_truth(project / "crowd.jsonl", queries("log"))
    (project / "logs").mkdir(exist_ok=True)
    esltr(project, "simulate", "--judgments", "crowd.jsonl", "--searches", 100_000, "-o", "logs/clicks.jsonl")
    return esltr(project, "run")["model"]


def learn_from_crowd(project):
    """Make the project train on its crowd.jsonl, in place of clicks."""
    config = project / "esltr.yaml"
    config.write_text(config.read_text().replace("clicks: logs/*.jsonl", "judgments: crowd.jsonl"))


def queries(split, count=LOGGED_QUERIES):
    """The crowd's labels for some queries of a split, spread evenly over its films."""
    truth = truth_of(read_judgments(data() / "msrd" / "movies-judgments.tsv.gz"))
    low, high = SPLITS[split]
    within = sorted(
        (topic, query) for query, topic in collection.topics(truth).items() if low <= topic < high
    )
    picks = sorted({turn * len(within) // count for turn in range(count)})
    return {within[pick][1]: truth[within[pick][1]] for pick in picks}
