"""What every command of a project shares: its config, workspace, cluster, scorer and models."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core.config import CONFIG_FILE, read_config
from esltr.core.errors import InputError
from esltr.core.workspace import Workspace
from esltr.core.yamlfile import read_document

if TYPE_CHECKING:
    from esltr.cluster.batches import Searches
    from esltr.cluster.client import Cluster, OfficialClient
    from esltr.scoring.model import Model
    from esltr.scoring.registry import Registry
    from esltr.scoring.scorers import Scorer
    from esltr.scoring.templates import SiteQuery


class ProjectBase:
    def __init__(self, path: str | PathLike[str] = ".", client: OfficialClient | None = None):
        """Open the project at `path`: its folder, or its config file.

        A ready `Elasticsearch` client, if given, carries the requests in place of the config's `cluster`.
        """
        self.file = Path(path) if Path(path).is_file() else Path(path) / CONFIG_FILE
        self.config = read_config(self.file)
        self.root = self.file.parent
        self.workspace = Workspace(self.root / self.config.workspace)
        self._client = client

    @cached_property
    def cluster(self) -> Cluster:
        from esltr.cluster.client import Cluster
        from esltr.cluster.endpoint import Endpoint

        ca_file = self.config.ca_file and self.root / self.config.ca_file
        return Cluster(Endpoint.from_environment(self.config.cluster, ca_file), self._client)

    @cached_property
    def searches(self) -> Searches:
        from esltr.cluster.batches import Searches

        return Searches(self.cluster, self.config.index, self.config.logging)

    @cached_property
    def site(self) -> SiteQuery:
        from esltr.scoring.templates import SiteQuery, Template

        try:
            return SiteQuery(Template(self.config.query), self.config.params)
        except InputError as error:
            raise read_document(self.file).error(str(error), ["query"]) from None

    @cached_property
    def scorer(self) -> Scorer:
        from esltr.scoring.scorers import choose_scorer

        return choose_scorer(self.cluster, self.config, self.site.params("example"))

    @cached_property
    def models(self) -> Registry:
        from esltr.scoring.registry import Registry

        return Registry(self.workspace.models)

    def _install(self, model: Model) -> None:
        """Make the model usable by this project's scorer, beside the promoted one."""
        for error in model.features.undeclared(self.site):
            raise error
        self.scorer.install(model, [self.models.promoted_model()] if self.models.promoted else [])
