"""OpenSearch from conda-forge, kept in the user's cache."""

import hashlib
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from esltr.core import progress
from esltr.core.errors import EsltrError
from esltr.core.files import digest, write_text
from esltr.sandbox.engine_process import Node, as_server_user

VERSION = "3.5.0"
PLUGIN = f"org.opensearch:ltr:{VERSION}.0"


@dataclass(frozen=True)
class Places:
    downloads: Path
    node: Path


def places() -> Places:
    """In ESLTR_CACHE or the user's cache; in the system's where root's is closed to the server's user."""
    cache = Path(os.getenv("ESLTR_CACHE") or platformdirs.user_cache_path("esltr")).resolve()
    found = Places(cache, _open_folder(cache / "engine"))
    if as_server_user() and subprocess.run(["test", "-x", found.node], **as_server_user()).returncode:
        shared = platformdirs.site_cache_path("esltr")
        return Places(shared, _open_folder(shared / f"engine-{digest(cache)}"))
    return found


def download(prefix: Path, *packages: str) -> Path:
    """Install conda-forge's `packages` in `prefix`, unless they are there."""
    if (prefix / "complete").exists():
        return prefix
    # A process of its own, since the installer's threads cannot be interrupted.
    command = [sys.executable, "-P", "-m", "esltr.sandbox.engine_download", str(prefix), *packages]
    progress.note(f"Downloading {', '.join(packages)} into {prefix}. This happens once")
    said = []
    with (
        progress.task("Downloading the engine", total=1) as advance,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, umask=0o022
        ) as installer,
    ):
        try:
            for line in installer.stdout or ():
                if line.startswith("+"):
                    advance(float(line))
                else:
                    said.append(line.strip())
        except BaseException:
            installer.kill()
            raise
    if installer.returncode:
        reason = " ".join(said)[-400:] or "it was interrupted"
        raise EsltrError(f"the download from conda-forge failed: {reason}. Run this again to go on")
    return prefix


def opensearch(downloads: Path) -> tuple[Path, Path]:
    """Where OpenSearch's distribution and its JDK are, or will be."""
    prefix = downloads / f"opensearch-{VERSION}"
    return prefix / "libexec" / "opensearch", prefix / "lib" / "jvm"


def download_opensearch(downloads: Path) -> None:
    download(downloads / f"opensearch-{VERSION}", f"opensearch=={VERSION}", "openjdk=25")


class NativeEngine:
    name = "native"

    def __init__(self, where: Places):
        self._downloads = where.downloads
        self._distribution, java = opensearch(where.downloads)
        self._node = Node(where.node, java)
        self.port, self.start = self._node.port, self._node.start
        self.stop, self.last_words = self._node.stop, self._node.last_words

    def prepare(self, plugin: Path | None) -> bool:
        download_opensearch(self._downloads)
        stamp = self._node.folder / "plugin"
        installed = stamp.read_text() if stamp.exists() and self._node.home.exists() else None
        wanted = hashlib.sha256(plugin.read_bytes()).hexdigest() if plugin else installed or PLUGIN
        if wanted == installed:
            return True
        with progress.task("Installing the plugin"):
            try:
                self._node.install(self._distribution, plugin or PLUGIN)
            except EsltrError:
                if plugin:
                    raise
                if not self._node.home.exists():
                    self._node.install(self._distribution)
                return False
        write_text(stamp, wanted)
        return True


def _open_folder(path: Path) -> Path:
    """Make a folder that the server's user can enter, whatever the umask."""
    for folder in (*reversed(path.parents), path):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)
    return path
