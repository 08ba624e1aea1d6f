"""`featureset`: push, pull, list and delete feature sets in the plugin's store."""

from dataclasses import dataclass
from pathlib import Path

from esltr.commands.context import Context, File
from esltr.core.errors import InputError
from esltr.core.files import Json, digest, write_json
from esltr.features.files import locate, read_featureset, write_featureset
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.plugin.store import Store
from esltr.scoring.plugin.trials import naming_the_feature


@dataclass(frozen=True)
class StoredSet:
    name: str
    store: str | None
    features: list[str]
    file: Path | None = None
    """The file that it came from or went to."""
    backup: Path | None = None
    """A copy of the set that was replaced or deleted."""


@dataclass(frozen=True)
class StoredSets:
    store: str | None
    featuresets: list[StoredSet]


def featureset_push(
    project: Context, file: File | None = None, name: str | None = None, store: str | None = None
) -> StoredSet:
    path = locate(file) if file else project.root / project.config.featureset
    features, name, opened = read_featureset(path), name or path.stem, _store(project, store)
    features = features.only(features.names)
    content = {"name": name, "features": features.to_plugin()}
    backup = _back_up(project, name, opened.get("featureset", name))
    # A set may be for another application, with parameters that this project does not give.
    params = {**dict.fromkeys(features.params, 1), **project.site.params("example")}
    with naming_the_feature(features, opened, project.config.index, params):
        opened.replace_featureset(content, {"index": project.config.index, "params": params})
    return StoredSet(name, opened.name, features.names, path, backup)


def featureset_pull(
    project: Context, name: str, output: File | None = None, store: str | None = None
) -> StoredSet:
    opened = _store(project, store)
    features = FeatureSet(tuple(map(Feature.from_plugin, _stored(opened, name)["features"])))
    path = Path(output) if output else project.root / "featuresets" / f"{Path(name).name}.yaml"
    if path.exists() and not output:
        raise InputError("this file exists. Name the file to write with --output", path)
    write_featureset(path, features)
    return StoredSet(name, opened.name, features.names, path)


def featureset_list(project: Context, store: str | None = None) -> StoredSets:
    opened = _store(project, store)
    found = [StoredSet(name, opened.name, features) for name, features in opened.featuresets().items()]
    return StoredSets(opened.name, found)


def featureset_delete(project: Context, name: str, store: str | None = None) -> StoredSet:
    opened = _store(project, store)
    content = _stored(opened, name)
    backup = _back_up(project, name, content)
    opened.delete("featureset", name)
    return StoredSet(name, opened.name, [each["name"] for each in content["features"]], backup=backup)


def _store(project: Context, name: str | None) -> Store:
    return Store(project.cluster, name or project.config.store)


def _back_up(project: Context, name: str, content: Json | None) -> Path | None:
    if not content:
        return None
    path = project.workspace.replaced_featuresets / f"{Path(name).name[:80]}-{digest(content)}.json"
    write_json(path, {"featureset": content})
    return path


def _stored(store: Store, name: str) -> Json:
    if not (content := store.get("featureset", name)):
        raise InputError(f"{store} has no feature set '{name}'. `esltr featureset list` shows those it has")
    return content
