"""A project's outputs, each with a manifest that says what it was made from."""

import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import orjson
from filelock import FileLock, Timeout

from esltr.core.errors import BusyError, InputError
from esltr.core.files import Json, digest, write_json, write_text

FORMAT = 1

_PRIVATE = (
    "*.parquet",
    "*.manifest.json",
    "*.html",
    "*.jsonl",
    "feature-cache",
    "models",
    "gateway",
    "gateway.*",
    ".lock",
)
"""What in a workspace may hold searchers' text, or the gateway's secret."""


@dataclass(frozen=True)
class Workspace:
    root: Path

    def protect(self) -> None:
        """Keep what is private out of git, and close it to other users. A read-only disk is left as it is."""
        with suppress(OSError):
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            ignored = self.root / ".gitignore"
            lines = ignored.read_text(errors="replace").splitlines() if ignored.exists() else []
            if lacking := [f"/{name}" for name in _PRIVATE if f"/{name}" not in lines]:
                write_text(ignored, "\n".join([*lines, *lacking, ""]), private=False)
            for path in (path for name in _PRIVATE for path in self.root.glob(name)):
                if (mode := path.stat().st_mode) & stat.S_IRWXO:
                    path.chmod(mode & ~stat.S_IRWXO)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep out any other process that would change the same outputs. The lock ends with its process."""
        try:
            held = FileLock(self.root / ".lock", is_singleton=True).acquire(timeout=0)
        except Timeout:
            raise BusyError(
                f"another esltr command is at work in {self.root}. Try again when it is done"
            ) from None
        with held:
            yield

    @property
    def labels(self) -> Path:
        return self.root / "labels.parquet"

    @property
    def calibration(self) -> Path:
        return self.root / "calibration.html"

    @property
    def graded(self) -> Path:
        """Graded judgments, put on the click scale by `calibrate`."""
        return self.root / "graded.parquet"

    @property
    def features(self) -> Path:
        return self.root / "features.parquet"

    @property
    def feature_cache(self) -> Path:
        return self.root / "feature-cache"

    @property
    def replaced_featuresets(self) -> Path:
        """Copies of the sets that `featureset` replaced or deleted in the plugin's store."""
        return self.root / "replaced-featuresets"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def experiment(self) -> Path:
        """The record of which models the running experiment keeps."""
        return self.root / "experiment.json"

    @property
    def shipped(self) -> Path:
        """The record of the ranker that serves all traffic. Running gateways watch it."""
        return self.root / "shipped.json"

    @property
    def gateway_log(self) -> Path:
        return self.root / "gateway"

    @property
    def report(self) -> Path:
        return self.root / "report.html"


def write_record(path: Path, record: Json) -> None:
    """Store a JSON record with the workspace's format version."""
    write_json(path, {"format": FORMAT, **record})


def read_record(path: Path) -> Json | None:
    """The record at `path`, or None if there is none."""
    if not path.exists():
        return None
    try:
        record: Json = orjson.loads(path.read_bytes())
        version = record.pop("format")
    except orjson.JSONDecodeError, KeyError, TypeError, AttributeError:
        raise InputError("this is not a record that esltr wrote. Restore it, or delete it", path) from None
    if version != FORMAT:
        raise InputError(f"written in format {version} by a newer esltr. Upgrade esltr", path)
    return record


def write_manifest(output: Path, inputs: object, settings: object, result: object) -> None:
    """Record what `output`, which is already written, was made from and what came of it."""
    manifest = {"output": stamps([output]), "inputs": inputs, "settings": settings, "result": result}
    write_record(_manifest_of(output), manifest)


def read_manifest(output: Path) -> Json | None:
    """The manifest of `output`, unless one of them is missing or the output has changed since."""
    manifest = read_record(_manifest_of(output))
    return manifest if manifest and output.exists() and manifest["output"] == stamps([output]) else None


def is_current(output: Path, inputs: object, settings: object) -> bool:
    """Whether `output` was made from just these inputs and settings."""
    manifest = read_manifest(output)
    return bool(manifest and digest(manifest["inputs"], manifest["settings"]) == digest(inputs, settings))


def stamps(files: Iterable[Path]) -> list[Json]:
    """What tells a changed file without reading it."""
    found = [(file.name, file.stat()) for file in files]
    return [{"file": name, "bytes": each.st_size, "modified": each.st_mtime_ns} for name, each in found]


def _manifest_of(output: Path) -> Path:
    return output.with_name(f"{output.name}.manifest.json")
