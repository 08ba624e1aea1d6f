"""A local search engine on loopback: Elasticsearch in Docker, or else a native OpenSearch."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from zipfile import is_zipfile

from filelock import FileLock

from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.core import progress
from esltr.core.errors import ClusterError, EsltrError, InputError
from esltr.sandbox.engine_docker import Container, docker_runs
from esltr.sandbox.engine_native import NativeEngine, places
from esltr.sandbox.engine_process import wait_until_ready

USUAL_PORT = 9200


class Runtime(Protocol):
    """A way to run the server. Its indices outlast a stop."""

    name: str

    def port(self) -> int | None:
        """Where it listens; None unless it is running."""

    def prepare(self, plugin: Path | None) -> bool:
        """Install what is missing. It stops a running server only to give it another plugin.

        False if the plugin could not be downloaded.
        """

    def start(self, port: int) -> None: ...

    def stop(self) -> None: ...

    def last_words(self) -> str:
        """What the server's log says went wrong."""


@dataclass(frozen=True)
class EngineStatus:
    running: bool
    url: str | None = None
    engine: str | None = None
    version: str | None = None
    plugin: bool = False
    runtime: str | None = None  # "docker" or "native"


def up(plugin: str | os.PathLike[str] | None = None, port: int | None = None) -> EngineStatus:
    """Start the engine, unless it runs already, and wait until it answers.

    `plugin` is the plugin's zip, where it is not to be downloaded. Without `port`, the engine takes the
    one it had before, so that projects still find it, or else the first free one from 9200.
    """
    archive = Path(plugin).resolve() if plugin else None
    if archive and not is_zipfile(archive):
        raise InputError("this is not a zip file" if archive.exists() else "no such file", archive)
    runtime, folder = _runtime(), places().node
    with FileLock(folder / "lock"):
        now = runtime.port()
        if now and port and now != port:
            raise EsltrError(f"the engine already runs on port {now}. Stop it first: esltr engine down")
        port = now or _choose(port, folder / "port")
        if (archive or not now) and not runtime.prepare(archive):
            progress.note(
                "The plugin could not be downloaded, so this is a stock server. "
                "To add it: esltr engine up --plugin ZIP"
            )
        if not runtime.port():
            runtime.start(port)
            (folder / "port").write_text(str(port))
        with progress.task("Starting the engine"):
            wait_until_ready(_endpoint(port), lambda: bool(runtime.port()), runtime.last_words)
    return _status(runtime)


def down() -> EngineStatus:
    """Stop the engine, if it runs. Its indices are kept."""
    runtime = _runtime()
    with FileLock(places().node / "lock"), progress.task("Stopping the engine"):
        runtime.stop()
    return _status(runtime)


def status() -> EngineStatus:
    return _status(_runtime())


def uses_docker() -> bool:
    """Whether ESLTR_ENGINE asks for Docker or, where it is unset, a daemon answers."""
    wish = os.getenv("ESLTR_ENGINE")
    if wish and wish not in ("docker", "native"):
        raise InputError("ESLTR_ENGINE should be docker or native")
    return wish == "docker" if wish else docker_runs()


def _runtime() -> Runtime:
    native = NativeEngine(places())
    # A daemon that has started since must not hide the server that is running.
    return Container() if not native.port() and uses_docker() else native


def _status(runtime: Runtime) -> EngineStatus:
    if not (port := runtime.port()):
        return EngineStatus(running=False)
    endpoint = _endpoint(port)
    try:
        server = Cluster(endpoint).server
    except ClusterError:
        return EngineStatus(True, str(endpoint), runtime=runtime.name)
    return EngineStatus(True, str(endpoint), server.engine, server.version, server.plugin, runtime.name)


def _endpoint(port: int) -> Endpoint:
    return Endpoint(f"http://127.0.0.1:{port}")


def _choose(asked: int | None, last: Path) -> int:
    if asked:
        if not _is_free(asked):
            raise EsltrError(f"port {asked} is taken by another program. Stop it, or choose another --port")
        return asked
    usual = int((last.exists() and last.read_text()) or USUAL_PORT)
    port = next(port for port in (usual, *range(USUAL_PORT, 65536)) if _is_free(port))
    if port != usual:
        progress.note(f"Port {usual} is taken by another program, so the engine takes {port}")
    return port


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
