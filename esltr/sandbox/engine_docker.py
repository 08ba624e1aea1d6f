"""Elasticsearch in the container of `docker/`."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from esltr.core import progress
from esltr.core.errors import EsltrError
from esltr.core.files import shipped
from esltr.sandbox.engine_process import complaint

NAME = "esltr-engine"
WITH_PLUGIN, STOCK = f"{NAME}:plugin", f"{NAME}:stock"


def docker_runs() -> bool:
    try:
        return subprocess.run(["docker", "info"], capture_output=True, timeout=10).returncode == 0
    except OSError, subprocess.TimeoutExpired:
        return False


def build_image(plugin: Path | None = None) -> str:
    """The name of an image with the plugin; of one without, if it is neither given nor downloadable."""
    if not plugin and _ask("image", "inspect", WITH_PLUGIN):
        return WITH_PLUGIN
    with tempfile.TemporaryDirectory() as context, progress.task("Building the engine's image"):
        shutil.copyfile(shipped("docker") / "elasticsearch.Dockerfile", Path(context, "Dockerfile"))
        if plugin:
            shutil.copyfile(plugin, Path(context, "plugin.zip"))
            _docker("build", "--tag", WITH_PLUGIN, "--build-arg", "PLUGIN=plugin.zip", context)
        elif _ask("build", "--tag", WITH_PLUGIN, context) is None:
            _docker("build", "--tag", STOCK, "--target", "stock", context)
            return STOCK
    return WITH_PLUGIN


class Container:
    name = "docker"
    _image = WITH_PLUGIN

    def port(self) -> int | None:
        address = _ask("port", NAME, "9200/tcp")
        return int(address.rpartition(":")[2]) if address else None

    def prepare(self, plugin: Path | None) -> bool:
        self._image = build_image(plugin)
        built = _docker("image", "inspect", "--format", "{{.Id}}", self._image)
        if built != _ask("container", "inspect", "--format", "{{.Image}}", NAME):
            self.stop()
        return self._image == WITH_PLUGIN

    def start(self, port: int) -> None:
        _ask("rm", NAME)
        ports, volume = f"127.0.0.1:{port}:9200", f"{NAME}:/usr/share/elasticsearch/data"
        _docker("run", "--detach", "--name", NAME, "--publish", ports, "--volume", volume, self._image)

    def stop(self) -> None:
        if self.port():
            _docker("stop", NAME)

    def last_words(self) -> str:
        return f"{complaint(_ask('logs', '--tail', '200', NAME) or '')}. See `docker logs {NAME}`"


def _docker(*arguments: str) -> str:
    done = subprocess.run(["docker", *arguments], capture_output=True, text=True)
    if done.returncode:
        reason = done.stderr.strip()[-400:]
        raise EsltrError(f"docker {arguments[0]} failed: {reason}. ESLTR_ENGINE=native needs no Docker")
    return done.stdout.strip()


def _ask(*arguments: str) -> str | None:
    """Docker's answer, or None where it fails."""
    try:
        return _docker(*arguments)
    except EsltrError:
        return None
