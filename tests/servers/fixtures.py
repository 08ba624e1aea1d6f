"""The pytest plugin that gives tests their servers. docs/testing.md tells how to use it."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from tests.servers import launch, loopback
from tests.servers.recordings import Recording

TESTS = Path(__file__).parent.parent
ENGINES = ("opensearch", "elasticsearch")


@dataclass(frozen=True)
class Scored:
    url: str
    scorer: str
    engine: str
    replayed: bool
    name: str  # for an index or a store: the same in every run, and used by no other module or scorer


@pytest.fixture(scope="session")
def opensearch():
    with launch.shared_server("opensearch") as url:
        yield url


@pytest.fixture(scope="session")
def elasticsearch():
    with launch.shared_server("elasticsearch") as url:
        yield url


@pytest.fixture(scope="session", params=ENGINES)
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module", params=[f"{s}-{e}" for s in ("local", "plugin") for e in ENGINES])
def scored(request):
    """A server for each scorer on each engine."""
    scorer, engine = request.param.split("-")
    module = "-".join(request.path.relative_to(TESTS).with_suffix("").parts).replace("test_", "")
    made = partial(Scored, scorer=scorer, engine=engine, name=f"test-{module}-{scorer}")
    options, tapes = request.config.option, request.config.pluginmanager.get_plugin("tapes")
    url = None if scorer == "plugin" and options.replay else request.getfixturevalue(engine)
    live = url and (scorer == "local" or Cluster(Endpoint(url)).server.plugin)
    if scorer == "local" or (live and not options.record):
        tapes.live.update([engine] * (scorer == "plugin"))
        yield made(url, replayed=False)
        return
    if options.record and not live:
        pytest.fail(f"--record needs {engine} with the real plugin", pytrace=False)
    recording = tapes.open(TESTS / "recordings" / f"{module}.{engine}.json.xz", replay=not live)
    with loopback.serving(partial(recording.record, url=url) if live else recording.replay) as proxy:
        yield made(proxy, replayed=not live)


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="record the plugin's exchanges again")
    parser.addoption("--replay", action="store_true", help="replay them even where the plugin is at hand")


def pytest_configure(config):
    if config.option.record and (config.option.keyword or any("::" in arg for arg in config.args)):
        raise pytest.UsageError("--record takes whole modules, since each has one recording")
    if config.option.numprocesses:
        if config.option.record:
            raise pytest.UsageError("--record runs in one process")
        _share_servers(config)
    config.pluginmanager.register(Tapes(config.option.record), "tapes")


def _share_servers(config):
    """Start the servers here, so that all of pytest-xdist's processes use the same two."""
    config.add_cleanup((stack := ExitStack()).close)
    with ThreadPoolExecutor() as threads:
        urls = threads.map(lambda engine: stack.enter_context(launch.shared_server(engine)), ENGINES)
        os.environ |= {f"ESLTR_TEST_{engine.upper()}": url for engine, url in zip(ENGINES, urls, strict=True)}


class Tapes:
    """Keeps the run's recordings, tells them who is sending, and reports on them."""

    def __init__(self, recording):
        self.live = set()
        self._recording = recording
        self._open = {}
        self._senders = ["session"]
        self._saved = False

    def open(self, path, replay):
        if path not in self._open:
            if replay and not path.exists():
                pytest.fail(f"{path.name} is missing: run `pytest --record` with the plugin", pytrace=False)
            self._open[path] = Recording(path, lambda: self._senders[-1])
            if replay:
                self._open[path].load()
        return self._open[path]

    def pytest_collection_modifyitems(self, items):
        if self._recording:
            items[:] = [item for item in items if _param(item, "scored").startswith("plugin")]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        return (yield from self._sending(item.name))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        shared = fixturedef.scope != "function"
        return (yield from self._sending(fixturedef.argname if shared else self._senders[-1]))

    def _sending(self, name):
        self._senders.append(name)
        try:
            return (yield)
        finally:
            self._senders.pop()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        """A request that differs fails the test, even if the code under test got over the refusal."""
        report = yield
        for recording in filter(None, self._open.values()):
            if recording.misses:
                report.outcome = "failed"
                report.longrepr = (
                    f"This request is not in {recording.path.name}. If the change is meant, run "
                    f"`pytest --record` with the real plugin.\n{recording.misses[0]}"
                )
                recording.misses.clear()
        return report

    def pytest_testnodedown(self, node):
        told = getattr(node, "workeroutput", {})
        self.live.update(told.get("live", ()))
        self._open |= dict.fromkeys(map(Path, told.get("recordings", ())))

    def pytest_sessionfinish(self, session, exitstatus):
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput |= {
                "live": sorted(self.live),
                "recordings": list(map(str, self._open)),
            }
        if self._recording and exitstatus == 0:
            for recording in self._open.values():
                recording.save()
            self._saved = True

    def pytest_terminal_summary(self, terminalreporter):
        say = terminalreporter.write_line
        if self.live:
            say(f"The plugin's tests ran live on {' and '.join(sorted(self.live))}.")
        if self._recording:
            say(
                f"Wrote {len(self._open)} recordings."
                if self._saved
                else "Tests failed: nothing was recorded."
            )
        elif self._open:
            engines = " and ".join(sorted({path.name.split(".")[-3] for path in self._open}))
            say(
                f"The plugin's tests on {engines} were REPLAYED from {len(self._open)} recordings.",
                yellow=True,
            )


def _param(item, name):
    return item.callspec.params.get(name, "") if hasattr(item, "callspec") else ""
