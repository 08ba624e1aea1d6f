"""`featureset push / pull / list / delete`: feature sets in the plugin's store."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core.errors import InputError
from esltr.core.files import digest, write_json
from esltr.project.base import ProjectBase

if TYPE_CHECKING:
    from esltr.cluster.store import Store
    from esltr.core.files import Json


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


class FeatureSets(ProjectBase):
    """Each method takes `store`, a named store in place of the config's."""

    def featureset_push(
        self, file: str | PathLike[str] | None = None, name: str | None = None, store: str | None = None
    ) -> StoredSet:
        """Store a feature set, once the plugin has tried it on the index. It is named after its file.

        `file` is by default the project's own, and may be the name of a ready set.
        """
        from esltr.features.files import locate, read_featureset
        from esltr.features.lint import naming_the_feature

        path = locate(file) if file else self.root / self.config.featureset
        features, name, opened = read_featureset(path), name or path.stem, self._store(store)
        features = features.only(features.names)
        content = {"name": name, "features": features.to_plugin()}
        backup = self._back_up(name, opened.get("featureset", name))
        # A set may be for another application, with parameters that this project does not give.
        params = {**dict.fromkeys(features.params, 1), **self.site.params("example")}
        with naming_the_feature(features, opened, self.config.index, params):
            opened.replace_featureset(content, {"index": self.config.index, "params": params})
        return StoredSet(name, opened.name, features.names, path, backup)

    def featureset_pull(
        self, name: str, output: str | PathLike[str] | None = None, store: str | None = None
    ) -> StoredSet:
        """Write a stored set to a new file: YAML, or the plugin's JSON if `output` ends in .json."""
        from esltr.features.files import write_featureset
        from esltr.scoring.featureset import Feature, FeatureSet

        opened = self._store(store)
        features = FeatureSet(tuple(map(Feature.from_plugin, _stored(opened, name)["features"])))
        path = Path(output) if output else self.root / "featuresets" / f"{Path(name).name}.yaml"
        if path.exists() and not output:
            raise InputError("this file exists. Name the file to write with --output", path)
        write_featureset(path, features)
        return StoredSet(name, opened.name, features.names, path)

    def featureset_list(self, store: str | None = None) -> StoredSets:
        """The sets in the store, each with the names of its features."""
        opened = self._store(store)
        found = [StoredSet(name, opened.name, features) for name, features in opened.featuresets().items()]
        return StoredSets(opened.name, found)

    def featureset_delete(self, name: str, store: str | None = None) -> StoredSet:
        """Delete a stored set, and keep a copy in the workspace. Models have their own copies."""
        opened = self._store(store)
        content = _stored(opened, name)
        backup = self._back_up(name, content)
        opened.delete("featureset", name)
        return StoredSet(name, opened.name, [each["name"] for each in content["features"]], backup=backup)

    def _store(self, name: str | None) -> Store:
        from esltr.scoring.scorers import open_store

        return open_store(self.cluster, name or self.config.store)

    def _back_up(self, name: str, content: Json | None) -> Path | None:
        if not content:
            return None
        path = self.workspace.replaced_featuresets / f"{Path(name).name[:80]}-{digest(content)}.json"
        write_json(path, {"featureset": content})
        return path


def _stored(store: Store, name: str) -> Json:
    if not (content := store.get("featureset", name)):
        raise InputError(f"{store} has no feature set '{name}'. `esltr featureset list` shows those it has")
    return content
