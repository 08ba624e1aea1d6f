"""Time every command, its Python call and each gateway route, on a made-up shop of several shapes.

A command is timed as a whole process, with its peak memory. Its call is timed in this process, on a copy of
the project. Clicks are simulated. With no arguments this takes about ten minutes on 2 cores.
"""

import argparse
import json
import time
from collections import defaultdict
from contextlib import chdir
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import quote

import catalogue
import requests
from measuring import measured

import esltr
from esltr.features.files import write_featureset
from esltr.sandbox import engine
from esltr.sandbox.collection import write_truth
from esltr.scoring.featureset import Feature, FeatureSet

INDEX = "esltr-bench-shop"
STUMP = {"nodeid": 0, "split": "rating", "split_condition": 3, "yes": 1, "no": 2}
STUMP["children"] = [{"nodeid": 1, "leaf": 0}, {"nodeid": 2, "leaf": 1}]


@dataclass(frozen=True)
class Shape:
    products: int = 3000
    searches: int = 30_000
    skew: float = 0.9
    page: int = 10
    features: int = 0
    shards: int = 1


SHAPES = {
    "small": Shape(products=300, searches=3000),
    "usual": Shape(),
    "long-tail": Shape(products=30_000, searches=300_000, skew=0.6),
    "huge-query": Shape(searches=300_000, skew=2),
    "100-a-page": Shape(page=100),
    "250-features": Shape(features=250),
    "3-shards": Shape(products=30_000, shards=3),
}


def by_command(words):
    used = measured(*words)
    return f"{used.seconds:.2f} s, {used.megabytes:.0f} MB"


def by_call(call):
    start = time.perf_counter()
    call()
    return f"{time.perf_counter() - start:.2f} s"


def steps(project):
    """Each command's words, and its call. Later ones depend on what earlier ones did."""
    yield "check", project.check
    if project.scorer.name == "plugin":
        yield "featureset push --name timed", lambda: project.featureset_push(name="timed")
        yield "featureset list", project.featureset_list
        yield "featureset pull timed -o set.json", lambda: project.featureset_pull("timed", "set.json")
        yield "featureset delete timed", lambda: project.featureset_delete("timed")
    yield "label", project.label
    yield "calibrate --judgments some.jsonl", lambda: project.calibrate(judgments="some.jsonl")
    for name in ("log", "train", "evaluate", "deploy", "run"):
        yield name, getattr(project, name)
    for name in ("list", "show", "verify"):
        yield f"model {name}", getattr(project, f"model_{name}")
    yield "model import stump.json", lambda: project.model_import("stump.json")
    stump = project.models.candidate()
    yield f"model promote {stump}", lambda: project.model_promote(stump)
    yield "model rollback", project.model_rollback
    yield f"model delete {stump}", lambda: project.model_delete(stump)
    yield "search oak desk", lambda: project.search("oak desk")
    yield "simulate --judgments some.jsonl", lambda: project.simulate("some.jsonl")
    with project.serve(port=0) as served:
        project.simulate("some.jsonl", 1000, gateway=served.url)
    yield "plan", project.plan
    yield "report", project.report


def routes(project, queries):
    start = time.perf_counter()
    with project.serve(port=0) as served, requests.Session() as site:
        url = served.url
        yield "serve, until it answers", f"{time.perf_counter() - start:.2f} s"
        times = {}

        def timed(method, path, **request):
            reply = site.request(method, url + path, **request)
            assert reply.ok or path == "/", reply.text  # a bare server has no greeting
            times.setdefault(f"{method} {path}".replace(INDEX, "{index}"), []).append(reply.elapsed)
            return reply

        for session, query in enumerate(queries):
            page = timed("GET", "/search", params={"q": query, "session": session}).json()
            timed(
                "POST",
                "/events",
                json={"search": page["search"], "doc": page["hits"][0]["id"], "type": "click"},
            )
            body = json.dumps({"query": project.config.query}).replace("{{keywords}}", query)
            headers = {"X-Esltr-Session": str(session), "X-Esltr-Keywords": quote(query)}
            timed("POST", f"/{INDEX}/_search", json=json.loads(body), headers=headers)
            for path in ("/", "/healthz", "/metrics", "/ui", "/esltr.js"):
                timed("GET", path)
    for route, each in times.items():
        yield route, f"{1000 * median(each).total_seconds():.1f} ms"


def prepare(project, shape, truth, seed):
    features = list(project.features())
    near = product(range(1, 100), ("name", "description"), ("match_phrase", "match_phrase_prefix"))
    for slop, field, kind in islice(near, max(0, shape.features - len(features))):
        features.append(
            Feature(f"{field}_{kind}_{slop}", {kind: {field: {"query": "{{keywords}}", "slop": slop}}})
        )
    write_featureset(project.config.featureset, FeatureSet(tuple(features)))
    catalogue.write_log(project, truth, shape.searches, Path("clicks.csv"), shape.page, shape.skew, seed)
    write_truth(Path("some.jsonl"), dict(islice(truth.items(), 300)))
    Path("stump.json").write_text(json.dumps([STUMP]))


def measure(shape, url, seed, folder):
    stock, cells = catalogue.products(shape.products, seed), defaultdict(list)
    truth = catalogue.wishes(stock)
    catalogue.load(url, INDEX, stock, folder, shape.shards)
    for interface in ("command", "call"):

        def timed(words, call, interface=interface):
            name = " ".join(words.split()[: 2 if words.startswith(("model", "featureset", "engine")) else 1])
            took = by_call(call) if interface == "call" else by_command(words.split())
            cells[name].append(took)

        (folder / interface).mkdir()
        with chdir(folder / interface):
            timed("engine status", engine.status)
            timed(
                f"init --cluster {url} --index {INDEX} --clicks *.csv",
                lambda: esltr.init(url, INDEX, clicks="*.csv"),
            )
            project = esltr.Project()
            prepare(project, shape, truth, seed)
            for step in steps(project):
                timed(*step)
            if interface == "call":
                cells.update((route, [took]) for route, took in routes(project, islice(truth, 200)))
    return {name: "; ".join(each) for name, each in cells.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--cluster", metavar="URL", help="default: the local engine")
    parser.add_argument("--seed", type=int, default=17)
    options = parser.parse_args()
    print(f"--help: {min(by_command(['--help']) for _ in range(9))} (target 0.15 s)")
    for name in options.shapes or SHAPES:
        with TemporaryDirectory() as scratch:
            found = measure(SHAPES[name], options.cluster or engine.up().url, options.seed, Path(scratch))
        print(f"\n{name}: {SHAPES[name]}. As a command; as a call.")
        print("\n".join(f"  {step:26}{took}" for step, took in found.items()), flush=True)
