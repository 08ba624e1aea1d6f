"""Outages: a node, a worker or the whole engine is killed, the model is deleted, and the disk is full."""

import os
import resource
import shutil
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from urllib.parse import urlsplit

import pytest
import requests

import esltr
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.core import progress
from tests.commands import films
from tests.gateway import shop
from tests.gateway.shop import Site, ids, serve
from tests.servers import launch

SEARCHERS = 4


def needs_zip(engine):
    reason = "killing a server cannot be replayed: this needs the plugin's zip"
    return pytest.mark.skipif(not launch.plugin_zip(engine), reason=reason)


@pytest.fixture(scope="module")
def pair():
    with launch.two_nodes() as nodes:
        shop.stock(nodes[0].url, "shop")
        cluster = Cluster(Endpoint(nodes[0].url))
        cluster.request("PUT", "/shop/_settings", {"number_of_replicas": 1})
        wait_for_copies(cluster)
        yield nodes


def wait_for_copies(cluster):
    cluster.request("GET", "/_cluster/health", params={"wait_for_status": "green", "timeout": "90s"})


@pytest.fixture
def nodes(pair):
    """Both nodes, with the second started again if an earlier test has killed it."""
    if not pair[1].node.port():
        pair[1].restart()
    return pair


@pytest.fixture
def server(request):
    """A node that is all of its cluster, and has the shop."""
    if request.param == "elasticsearch":
        first, second = request.getfixturevalue("pair")
        second.kill()
        yield first
        return
    with launch.native_server(request.param) as own:
        own.start()
        shop.stock(own.url, "shop")
        yield own


class Load:
    """Searchers who check each reply against what their session was shown in calm weather."""

    def __init__(self, site):
        self.site, self.stop = site, threading.Event()
        self.control = ids(site.direct())
        sessions = [name for names in site.sessions.values() for name in names[:3]]
        self.expected = {name: ids(site.post({}, name).json()) for name in sessions}
        self.outcomes, self.acknowledged, self.in_a_row = Counter(), [], 0
        self._turns = count()

    def run(self):
        while not self.stop.is_set():
            try:
                outcome = self._search(next(self._turns))
            except requests.ConnectionError, requests.exceptions.ChunkedEncodingError:
                outcome = "cut off"
            self.outcomes[outcome] += 1
            self.in_a_row = self.in_a_row + 1 if outcome == "as ever" else 0

    def _search(self, turn):
        session = list(self.expected)[turn % len(self.expected)]
        reply = self.site.post({}, session)
        if reply.status_code >= 500:
            time.sleep(0.05)
            return "engine down"
        shown, search = ids(reply.json()), reply.headers.get("X-Esltr-Search")
        if search and self.site.event(search, f"event-{turn}").status_code == 204:
            self.acknowledged.append((search.split(".")[0], f"event-{turn}"))
        return (
            "as ever" if shown == self.expected[session] else "control" if shown == self.control else "wrong"
        )

    def wait_for(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, self.outcomes
            time.sleep(0.05)

    def wait_until_calm(self):
        self.in_a_row = 0
        self.wait_for(lambda: self.in_a_row > 100)


def test_run_finishes_though_a_node_is_killed(nodes, tmp_path):
    master, other = nodes
    cluster = films.load(master.url, "films", tmp_path, shards=2)
    cluster.request("PUT", "/films/_settings", {"number_of_replicas": 1})
    wait_for_copies(cluster)
    esltr.init([other.url, master.url], "films", tmp_path, scorer="local")
    films.write_judgments(tmp_path / "judgments.jsonl", films.judgments())
    settings = {"training": {"tune_seconds": 0, "max_trees": 20}, "logging": {"batch": 2}}
    project = films.configured(tmp_path, clicks=[], judgments="judgments.jsonl", **settings)

    class Killer(progress.Listener):
        @contextmanager
        def task(self, description, total):
            yield lambda amount: description == "Logging features" and total > 50 and other.kill()

    with progress.listening(Killer()):
        ran = project.run()
    assert not other.node.port()
    assert ran.promoted
    assert (ran.log.missing_docs, ran.log.too_long) == (0, 0)


def test_no_search_fails_with_a_node_killed_a_crowd_of_idle_connections_and_a_full_disk(nodes, tmp_path):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    first, second = nodes
    with ExitStack() as stack:
        cluster = Cluster(Endpoint(first.url))
        scorer = "plugin" if cluster.server.plugin else "local"
        project = shop.project(tmp_path, [first.url, second.url], "shop", scorer)
        if scorer == "plugin":
            project.install(shop.model())
        wait_for_copies(cluster)
        # The usual limit of 1,024 open files, which the gateway may not raise.
        limited = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (1024, 1024))
        process, served = serve(project, "--public-port", "0", preexec_fn=limited)
        stack.callback(process.terminate)
        site = Site(served["url"], project, shop.sessions_by_group(project))
        load, threads = Load(site), stack.enter_context(ThreadPoolExecutor(SEARCHERS))
        running = [threads.submit(load.run) for _ in range(SEARCHERS)]
        try:
            load.wait_until_calm()
            public = urlsplit(served["public_url"])
            for _ in range(5000):
                stack.enter_context(socket.create_connection((public.hostname, public.port)))
            resource.prlimit(served["workers"][0], resource.RLIMIT_FSIZE, (1, 1))
            second.kill()
            load.wait_until_calm()
            load.wait_until_calm()
            assert requests.get(f"{served['public_url']}/healthz").json()["log"] == "failing"
            assert requests.get(f"{site.url}/readyz").status_code == 200
        finally:
            load.stop.set()
        for searcher in running:
            searcher.result()
    assert load.outcomes.keys() <= {"as ever", "control"}
    assert load.outcomes["control"] < load.outcomes["as ever"] / 10


@pytest.mark.parametrize(
    ("scorer", "server"),
    [
        ("local", "elasticsearch"),
        *(
            pytest.param("plugin", engine, marks=needs_zip(engine))
            for engine in ("elasticsearch", "opensearch")
        ),
    ],
    indirect=["server"],
)
def test_no_wrong_reply_no_lost_event_and_service_resumes(server, scorer, tmp_path):
    project = shop.project(tmp_path, server.url, "shop", scorer)
    with project.serve(port=0, workers=2) as served, ThreadPoolExecutor(SEARCHERS) as threads:
        site = Site(served.url, project, shop.sessions_by_group(project))
        load = Load(site)
        running = [threads.submit(load.run) for _ in range(SEARCHERS)]
        try:
            load.wait_until_calm()
            project.scorer.remove(shop.model().name)
            shutil.rmtree(project.workspace.models)
            for worker in served.workers:
                os.kill(worker, signal.SIGKILL)
            load.wait_for(lambda: starts(site) == 4)
            load.wait_until_calm()
            assert not load.outcomes["engine down"]

            server.kill()
            load.wait_for(lambda: load.outcomes["engine down"] > 10)
            server.restart()
            load.wait_until_calm()
            assert project.scorer.has(shop.model().name)
        finally:
            load.stop.set()
        for searcher in running:
            searcher.result()

    assert len(load.acknowledged) > 300
    assert not load.outcomes["wrong"]
    assert load.outcomes["cut off"] <= 2 * SEARCHERS
    searches = shop.log_lines(project, "search")
    clicks = {(line["search"], line["doc"]) for line in shop.log_lines(project, "click")}
    assert clicks >= set(load.acknowledged)
    assert {search for search, _ in clicks} <= {line["search"] for line in searches}
    assert all((line["teams"], line["hits"]) == (None, load.control) for line in searches if line["fallback"])


def starts(site):
    with suppress(requests.ConnectionError):
        return site.counted("worker_starts")
