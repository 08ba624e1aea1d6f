"""Under load: a worker is killed, the model is deleted, and the engine is killed and started again."""

import os
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
import requests

from tests.gateway import shop
from tests.gateway.shop import Site, ids
from tests.servers import launch

SEARCHERS = 4
NO_PLUGIN = "killing a server cannot be replayed: this needs the plugin's zip"
NEEDS_ZIP = pytest.mark.skipif(not launch.plugin_zip("elasticsearch"), reason=NO_PLUGIN)


@pytest.fixture(scope="module")
def server(request):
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
        shown, search = ids(reply.json()), reply.headers["X-Esltr-Search"]
        if self.site.event(search, f"event-{turn}").status_code == 204:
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


@pytest.mark.parametrize(
    ("scorer", "server"),
    [
        ("local", "opensearch"),
        ("plugin", "opensearch"),
        ("local", "elasticsearch"),
        pytest.param("plugin", "elasticsearch", marks=NEEDS_ZIP),
    ],
    indirect=["server"],
    scope="module",
)
def test_no_wrong_reply_no_lost_event_and_service_resumes(server, scorer, tmp_path):
    project = shop.project(tmp_path, server.url, "shop", scorer)
    if scorer == "plugin" and not project.cluster.server.plugin:
        pytest.skip(NO_PLUGIN)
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
            server.start()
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
