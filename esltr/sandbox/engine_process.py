"""An Elasticsearch or OpenSearch server as a process on this machine."""

import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.core.errors import ClusterError, EsltrError
from esltr.core.workspace import read_record, write_record

NOBODY = 65534
START_SECONDS = 240
STOP_SECONDS = 30
SETTINGS = {
    "discovery.type": "single-node",
    "network.host": "127.0.0.1",
    "transport.port": "0",
    # On a nearly full disk, indices would otherwise turn read-only.
    "cluster.routing.allocation.disk.threshold_enabled": "false",
}
JAVA_OPTIONS = (
    "-Xms1g -Xmx1g -XX:-AlwaysPreTouch -XX:InlineSmallCode=1000 -XX:FreqInlineSize=150 "
    "-XX:Tier4InvocationThreshold=50000 -XX:Tier4MinInvocationThreshold=6000 "
    "-XX:Tier4CompileThreshold=100000"
)
"""For a small server on few cores. By its defaults, Java's optimising compiler takes a third of the server's
CPU time in the first minutes. Here it waits until code is hotter, and inlines less.
"""
BRIEF = "-XX:TieredStopAtLevel=1"
"""A program that runs for seconds loses more to the optimising compiler than it gains."""
_SHORT_WAITS = "-Dsun.net.client.defaultConnectTimeout=5000 -Dsun.net.client.defaultReadTimeout=10000"


@dataclass(frozen=True)
class Node:
    """A server in `folder`: a copy of its distribution in `home/`, and its indices in `data/`."""

    folder: Path
    java: Path
    engine: str = "opensearch"
    java_options: str = JAVA_OPTIONS

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def log(self) -> Path:
        return self.folder / "server.log"

    def install(self, distribution: Path, plugin: Path | str | None = None) -> None:
        """Make `home/`, with the plugin from a zip or by its Maven coordinates. A failure changes nothing."""
        draft, old = self.folder / "draft", self.folder / "old"
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)
        shutil.copytree(distribution, draft)
        (draft / "plugins").mkdir(exist_ok=True)
        (self.folder / "data").mkdir(exist_ok=True)
        if isinstance(plugin, Path):
            plugin = shutil.copyfile(plugin, draft / "plugin.zip").as_uri()
        if as_server_user():
            for path in (self.folder / "data", draft, *draft.rglob("*")):
                os.chown(path, NOBODY, NOBODY)
        try:
            if plugin:
                self.run("plugin", "install", "--batch", plugin, home=draft)
            self.stop()
            if self.home.exists():
                self.home.rename(old)
            draft.rename(self.home)
        finally:
            for leftover in (draft, old):
                shutil.rmtree(leftover, ignore_errors=True)

    def run(self, tool: str, *arguments: str, home: Path | None = None) -> None:
        """Run one of the server's own tools, such as `plugin`."""
        home = home or self.home
        command = [str(home / "bin" / f"{self.engine}-{tool}"), *arguments]
        options = self._options(home, f"{BRIEF} {_SHORT_WAITS}")
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, **options)
        if done.returncode:
            raise EsltrError(f"{self.engine}-{tool} failed: {complaint(done.stdout)}")

    def start(self, port: int, settings: Mapping[str, str] | None = None) -> None:
        """Start the server, to outlive this process. It is not ready yet on return."""
        settings = {**SETTINGS, "http.port": str(port), "path.data": "../data", **(settings or {})}
        command = [str(self.home / "bin" / self.engine), *(f"-E{k}={v}" for k, v in settings.items())]
        with self.log.open("wb") as log:
            process = psutil.Popen(
                command, stdout=log, start_new_session=True, **self._options(self.home, self.java_options)
            )
        write_record(self.folder / "process.json", {"pid": process.pid, "born": _born(process), "port": port})

    def port(self) -> int | None:
        running = self._running()
        return running[1] if running else None

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if not (running := self._running()):
            return
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            family = [running[0], *running[0].children(recursive=True)]
            os.killpg(running[0].pid, how)
            deadline = time.monotonic() + STOP_SECONDS
            while any(map(_lives, family)):
                if time.monotonic() > deadline:
                    os.killpg(running[0].pid, signal.SIGKILL)
                time.sleep(0.05)

    def last_words(self) -> str:
        return f"{complaint(self.log.read_text(errors='replace'))}. Its log is {self.log}"

    def _running(self) -> tuple[psutil.Process, int] | None:
        if record := read_record(self.folder / "process.json"):
            with suppress(psutil.Error):
                process = psutil.Process(record["pid"])
                # After a reboot the same number may be another program's.
                if _lives(process) and abs(_born(process) - record["born"]) < 1.5:
                    return process, record["port"]
        return None

    def _options(self, home: Path, java_options: str) -> dict[str, Any]:
        """The server gets none of the caller's environment, which may hold secrets."""
        prefix = "ES" if self.engine == "elasticsearch" else "OPENSEARCH"
        env = {
            "PATH": os.getenv("PATH", os.defpath),
            "LC_ALL": "C.UTF-8",
            f"{prefix}_JAVA_HOME": str(self.java),
            f"{prefix}_JAVA_OPTS": java_options,
            "CLI_JAVA_OPTS": BRIEF,
        }
        streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        return {"cwd": home, "env": env, **streams, **as_server_user()}


def as_server_user() -> dict[str, Any]:
    """Arguments for `subprocess`. Neither server runs as root, so root starts it as `nobody`."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def wait_until_ready(endpoint: Endpoint, lives: Callable[[], bool], last_words: Callable[[], str]) -> None:
    """Return once every index can be searched; raise as soon as the server has died."""
    cluster, deadline = Cluster(endpoint, pauses=()), time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        if not lives():
            raise EsltrError(f"the engine stopped while starting: {last_words()}")
        with suppress(ClusterError):
            cluster.request("GET", "/_cluster/health", params={"wait_for_status": "yellow", "timeout": "1s"})
            return
        time.sleep(0.2)
    raise EsltrError(f"the engine was not ready after {START_SECONDS} s: {last_words()}")


def complaint(output: str) -> str:
    """The line of a Java program's output that names the deepest cause of its failure."""
    lines = [line.strip() for line in output.splitlines() if line.strip() and not line.startswith("\t")]
    causes = [line for line in lines if re.search(r"^(ERROR|Error|Caused by)|\w(Exception|Error)\b", line)]
    return (causes or ["it gave no reason, as when the system kills it for lack of memory"])[-1][:400]


def _born(process: psutil.Process) -> float:
    """In seconds since boot, which setting the clock does not change."""
    return process.create_time() - psutil.boot_time()


def _lives(process: psutil.Process) -> bool:
    try:
        # A zombie's other threads may still hold its port and its locks.
        return process.is_running() and (process.status() != "zombie" or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False
