"""What the gateway costs: against a stub upstream, and with each scorer on a real engine.

`overhead` interleaves two rankings of 20 hits, of 1 kB each, in one worker that logs every search.
`scorers` times pages of 10 MSRD films through the proxy, and needs a cluster with the plugin.
`kinds` does the same for each kind of request, with the plugin, and `memory` for a click memory.
"""

import json
import os
import shutil
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from urllib.parse import quote

import loadgen
import msrd
import numpy as np
import orjson
import psutil
import pyarrow.parquet as pq
import xgboost

from esltr import Project
from esltr.cluster.endpoint import Endpoint
from esltr.cluster.layout import Layout
from esltr.core.config import Config
from esltr.core.tables import matrix_of
from esltr.core.words import key_of
from esltr.core.workspace import Workspace
from esltr.experiment.experiment import Experiment
from esltr.experiment.keys import Keys
from esltr.gateway.setup import Setup
from esltr.gateway.supervisor import Supervisor
from esltr.sandbox.collection import write_truth
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.memory import Memory, Recalled
from esltr.scoring.model import Model
from esltr.scoring.plugin.rankers import PluginRanker
from esltr.scoring.rankers import Ranker
from esltr.scoring.site import Site
from esltr.scoring.templates import Template
from esltr.scoring.trees import split

HITS, TIMED, STEPS = 20, 5000, 10
QUERY = {"multi_match": {"query": "{{keywords}}", "fields": ["title^2", "overview"]}}
SLOWEST = {20: 1.5, 1024: 2}
"""By window: the most time that the local scorer may take, as a multiple of the plugin's."""
KINDS = {
    "plain": ({}, ""),
    "tie-break": ({"sort": ["_score", {"year": "desc"}]}, ""),
    "tiers": ({"sort": [{"year": "desc"}, "_score"]}, ""),
    "collapse": ({"collapse": {"field": "votes"}}, ""),
    "rescore": ({"rescore": {"query": {"rescore_query": {"range": {"year": {"gt": 2000}}}}}}, ""),
    "dfs": ({}, "?search_type=dfs_query_then_fetch"),
    "filter_path": ({}, "?filter_path=hits.hits._source.title"),
}
"""What each adds to the request's body, and to its URL. The first and the last take the fast way."""


def search(index, body, session, keywords, url=""):
    headers = {"X-Esltr-Session": session, "X-Esltr-Keywords": quote(keywords)}
    return loadgen.message(f"POST /{index}/_search{url} HTTP/1.1", orjson.dumps(body), headers)


def two_rankings():
    """A reply to `_msearch` whose rankings share about two thirds of their documents."""
    chance = Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(500)]

    def hit(doc):
        title, overview = (" ".join(chance.choices(words, k=count)) for count in (3, 140))
        source = {"title": title, "overview": overview, "year": 1990 + doc, "genres": words[doc : doc + 3]}
        return {"_index": "films", "_id": f"{doc:06}", "_score": chance.random(), "_source": source}

    def reply():
        hits = [hit(doc) for doc in chance.sample(range(HITS * 3 // 2), HITS)]
        found = {"total": {"value": 900, "relation": "eq"}, "max_score": 1.0, "hits": hits}
        return {"took": 2, "timed_out": False, "_shards": {"total": 1, "failed": 0}, "hits": found}

    return orjson.dumps({"took": 4, "responses": [reply(), reply()]})


def stub_setup(url, folder):
    experiment, gateway = {"groups": [{"rankers": ["bm25", "ltr20"]}]}, {"port": 0, "model_timeout": 30}
    config = Config(
        cluster=url, index="films", query=QUERY, featureset="none", experiment=experiment, gateway=gateway
    )
    tree = split("bm25", 1.0, [{"leaf": value, "cover": 1.0} for value in (0.0, 1.0)])
    rankers = {"ltr20": PluginRanker(Model.of([tree], FeatureSet((Feature("bm25", QUERY),))), 20, None)}
    site = Site(Template({"query": QUERY}), {})
    test = Experiment(config.experiment, {"ltr20": rankers["ltr20"].model.name}, Keys(b"key"))
    return Setup(
        config,
        Endpoint(url),
        [url],
        Layout(),
        None,
        site,
        test,
        {"bm25": Ranker(), **rankers},
        Workspace(folder),
    )


def overhead(folder, options):
    template = Template(QUERY)

    def searches(first, count):
        for number in range(first, first + count):
            keywords = f"star wars {number}"
            body = {"query": template.render({"keywords": keywords}), "size": HITS}
            yield search("films", body, f"session-{number}", keywords)

    with loadgen.stub(two_rankings()) as (url, first), Supervisor(stub_setup(url, folder / "log")) as gateway:
        loadgen.flood(gateway.url, searches(0, TIMED))
        msearch, worker = first.recv_bytes(), psutil.Process(gateway.pids[0])
        with loadgen.timer(url) as direct, loadgen.timer(gateway.url) as through:
            times = [(direct(msearch)[0], through(each)[0]) for each in searches(TIMED, TIMED)]
        median, p99 = np.diff(np.percentile(times, [50, 99], axis=0)).ravel()
        step, seconds, memory, cpu = options.searches // STEPS, 0, [], sum(worker.cpu_times()[:2])
        for number in range(STEPS):
            seconds += loadgen.flood(gateway.url, searches(2 * TIMED + number * step, step))
            memory.append(worker.memory_info().rss / 1e6)
        cpu, counted, sent = sum(worker.cpu_times()[:2]) - cpu, gateway.metrics.totals(), STEPS * step
    assert counted["searches"] == {"bm25-vs-ltr20": sent + 2 * TIMED}, counted
    assert not counted["fallbacks"] and not counted["log_lines_lost"], counted
    print(f"Added latency: {median:.2f} ms at the median (target 0.8), {p99:.2f} ms at p99 (target 3)")
    print(
        f"One worker: {sent / seconds:,.0f} searches a second (target 2,200), "
        f"{cpu / sent * 1e6:.0f} µs of CPU each"
    )
    print(
        f"Memory: {memory[0]:.1f} MB after {step:,} searches, {memory[-1]:.1f} after {sent:,} (target: flat)"
    )
    return median <= 0.8 and p99 <= 3 and sent / seconds >= 2200 and memory[-1] <= 1.05 * memory[0]


def trained(folder, options):
    """A project with the default training's model, from the crowd's labels for 400 queries."""
    project = msrd.new_project(folder / "msrd", options.cluster, "--scorer", "plugin")
    write_truth(project / "crowd.jsonl", msrd.queries("log", 400))
    msrd.learn_from_crowd(project)
    return project, msrd.esltr(project, "run")["model"]


def large_model(project, folder):
    """100 trees of depth 6 on all the features. Only their cost matters here."""
    names, table = project.features().names, pq.read_table(project.workspace.features)
    rows = xgboost.DMatrix(matrix_of(table, names), table["relevance"].to_numpy(), feature_names=names)
    xgboost.train({"max_depth": 6, "eta": 0.1, "nthread": 1}, rows, 100).save_model(folder / "large.json")
    return msrd.esltr(project.root, "model", "import", folder / "large.json", "--absent", "zero")["model"]


@contextmanager
def serving(project, ranker, scorer, folder):
    """A timer of searches through a gateway that interleaves this ranker with BM25."""
    config = project.config.model_dump(mode="json", exclude_unset=True) | {
        "workspace": str(project.workspace.root.resolve()),
        "experiment": {"rankers": {"ltr": ranker}, "groups": [{"rankers": ["bm25", "ltr"]}]},
        "gateway": {"port": 0, "model_timeout": 30},
    }
    (folder / "esltr.yaml").write_text(json.dumps({**config, "scorer": scorer}))
    with Project(folder).serve(new=True) as served, loadgen.timer(served.url) as timer:
        yield timer


def page_times(project, ranker, pages, folder):
    """The median milliseconds with the plugin and with the local scorer, which must give the same pages."""
    with ExitStack() as stack:
        timers = [stack.enter_context(serving(project, ranker, each, folder)) for each in ("plugin", "local")]
        # The first round warms up the engine's JIT.
        pairs = [[timed(page) for timed in timers] for page in pages * 3][len(pages) :]
    for pair in pairs:
        plugin, local = (orjson.loads(reply.partition(b"\r\n\r\n")[2])["hits"] for _, reply in pair)
        assert plugin == local, "the scorers gave different pages"
    return np.median([[ms for ms, _ in pair] for pair in pairs], axis=0)


def copied_or_trained(folder, options):
    return (
        (shutil.copytree(options.project, folder / "msrd"), None)
        if options.project
        else trained(folder, options)
    )


def kinds(folder, options):
    project, met = Project(copied_or_trained(folder, options)[0]), True
    queries = [(each, project.site.request.parse({"keywords": each})) for each in msrd.queries("test", 100)]
    for window in SLOWEST:
        with (
            serving(project, {"window": window}, "plugin", folder) as through,
            loadgen.timer(project.cluster.nodes[0]) as direct,
        ):
            times = np.array(
                [
                    [
                        [
                            timer(search(msrd.INDEX, body | more, text, text, url))[0]
                            for timer in (through, direct)
                        ]
                        for more, url in KINDS.values()
                    ]
                    for text, body in queries * 4
                ][len(queries) :]
            )
        medians = np.median(times, axis=0)
        print(f"{project.cluster.server}, window {window}, interleaved with BM25")
        for name, (gateway, alone) in zip(KINDS, medians, strict=True):
            ratio = gateway / medians[0, 0]
            print(f"  {name}: {gateway:.1f} ms ({alone:.1f} alone), {ratio:.2f}x plain (target 2x)")
            met &= ratio <= 2
    assert not any(b'"fallback":"' in file.read_bytes() for file in project.workspace.gateway_log.iterdir())
    return met


def memory(folder, options):
    """The same trees with and without a memory of a million queries, among them all that are searched."""
    project, texts = Project(copied_or_trained(folder, options)[0]), list(msrd.queries("test", 150))
    plain, chance = replace(project.models.promoted_model(), memory=None), Random(0)
    pages = {
        key_of(each.query, "english"): each.hits
        for each in project.search(texts, "bm25").results
        if each.hits
    }
    others = ((f"query{number}", [str(number + doc) for doc in range(10)]) for number in range(10**6))
    rows = (
        (key, Recalled(1.0, docs, *([round(chance.random(), 4) for _ in docs] for _ in range(2))))
        for key, docs in chain(pages.items(), others)
    )
    project.models.add(model := plain.remembering(Memory.of(rows, "english")))
    project.install(model)
    requests, met = (
        [search(msrd.INDEX, project.site.request.parse({"keywords": q}), q, q) for q in texts],
        True,
    )
    for scorer in ("plugin", "local"):
        with ExitStack() as stack:
            without = stack.enter_context(
                serving(project, {"model": plain.name, "window": 20}, scorer, folder)
            )
            began = time.perf_counter()
            with_it = stack.enter_context(
                serving(project, {"model": model.name, "window": 20}, scorer, folder)
            )
            started = time.perf_counter() - began
            pairs = [(without(each)[0], with_it(each)[0]) for each in requests * 6][len(requests) :]
        added = np.median(np.diff(pairs))
        print(
            f"{scorer}: starts in {started:.1f} s (target 3), and a search gains {added:.2f} ms (target 0.3)"
        )
        met &= started <= 3 and added <= 0.3
    return met


def scorers(folder, options):
    where, default = copied_or_trained(folder, options)
    project, met = Project(where), True
    pages = [
        search(msrd.INDEX, project.site.request.parse({"keywords": each}), each, each)
        for each in msrd.queries("test", 150)
    ]
    for name in (default or project.models.promoted, large_model(project, folder)):
        model = project.models.load(name)
        print(f"{project.cluster.server}, {len(model.trees) - 1} trees, {len(model.features)} features")
        for window, slowest in SLOWEST.items():
            plugin, local = page_times(project, {"model": name, "window": window}, pages, folder)
            print(
                f"  Window {window}, interleaved with BM25: plugin {plugin:.1f} ms, local {local:.1f} ms, "
                f"{local / plugin:.2f}x (target {slowest}x)"
            )
            met &= local <= slowest * plugin
    return met


if __name__ == "__main__":
    parts = {"overhead": overhead, "scorers": scorers, "kinds": kinds, "memory": memory}
    parser = msrd.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--searches", type=int, default=50_000)
    parser.add_argument(
        "--project", type=Path, help="an MSRD project with a promoted model, to skip training"
    )
    given = parser.parse_args()
    os.environ["ESLTR_SECRET"] = "one secret, so that both scorers toss the same coins"
    with TemporaryDirectory() as scratch:
        met = [parts[name](Path(scratch), given) for name in given.parts]
    sys.exit(0 if all(met) else "A target was missed")
