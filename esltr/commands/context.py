"""What every command of a project works on."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.cluster.batches import Searches
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.cluster.layout import Layout
from esltr.core.config import CONFIG_FILE, read_config
from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.core.settings.experiment import ExperimentSettings
from esltr.core.workspace import Workspace, read_manifest
from esltr.core.yamlfile import read_document
from esltr.features.files import read_featureset
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.model import Model
from esltr.scoring.registry import Registry
from esltr.scoring.rules import Rules
from esltr.scoring.scorer import Scorer
from esltr.scoring.scorers import choose_scorer
from esltr.scoring.search import UnrankableError
from esltr.scoring.site import Site
from esltr.scoring.templates import Template, checked_template

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch

type File = str | PathLike[str]


class Context:
    """The config, the workspace, the cluster and the models of a project. Each is opened on first use."""

    def __init__(self, path: File = ".", client: Elasticsearch | None = None):
        """Open the project at `path`: its folder, or its config file.

        A ready `Elasticsearch` client, if given, carries the requests in place of the config's `cluster`.
        """
        self.file = Path(path) if Path(path).is_file() else Path(path) / CONFIG_FILE
        self.config = read_config(self.file)
        self.root = self.file.parent
        self.workspace = Workspace(self.root / self.config.workspace)
        self.workspace.protect()
        self._client = client

    @cached_property
    def cluster(self) -> Cluster:
        ca_file = self.config.ca_file and self.root / self.config.ca_file
        return Cluster(Endpoint.from_environment(self.config.cluster, ca_file), self._client)

    @cached_property
    def searches(self) -> Searches:
        return Searches(self.cluster, self.config.index, self.config.logging, self.config.id_field)

    @cached_property
    def site(self) -> Site:
        filters = {
            name: self.template({"bool": {"should": some}}, "rules", name)
            for name, some in self.config.rules
            if some
        }
        self.template(self.config.query, "query")
        site = Site(self.template(self.config.body, "request"), self.config.params, Rules(**filters))
        try:
            site.search(site.params("example"), Layout())
        except UnrankableError as error:
            raise read_document(self.file).error(f"request: {error}", ["request"]) from None
        return site

    def template(self, query: Json, *keys: str) -> Template:
        """The template of a query that the config has under these keys."""
        try:
            return checked_template(query, self.config.params)
        except InputError as error:
            raise read_document(self.file).error(f"{keys[-1]}: {error}", list(keys)) from None

    @cached_property
    def scorer(self) -> Scorer:
        return choose_scorer(self.cluster, self.config, self.site.params("example"))

    @cached_property
    def models(self) -> Registry:
        return Registry(self.workspace.models)

    def install(self, model: Model) -> None:
        """Make the model usable by this project's scorer, beside the promoted one."""
        for error in model.features.undeclared(self.site):
            raise error
        self.scorer.install(model, [self.models.promoted_model()] if self.models.promoted else [])

    @property
    def windows(self) -> list[int]:
        """The rescore windows of the config's rankers, narrowest first. Without any, the default ones."""
        return self.config.experiment.windows or ExperimentSettings().windows

    def features(self) -> FeatureSet:
        """The project's feature set, with each feature after those that it reads."""
        written = read_featureset(self.root / self.config.featureset)
        for error in written.undeclared(self.site):
            raise error
        return written.only(written.names)

    def judgments_alone(self) -> Path | None:
        """The file of judgments, if the project has no `clicks`, and `label` was not given a log."""
        made_from = (read_manifest(self.workspace.labels) or {}).get("inputs", {})
        has_clicks = self.config.clicks or made_from.get("named")
        return None if has_clicks or not self.config.judgments else self.root / self.config.judgments
