"""What every command of a project shares: its config, workspace and cluster."""

from __future__ import annotations

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core.config import CONFIG_FILE, read_config
from esltr.core.workspace import Workspace

if TYPE_CHECKING:
    from esltr.cluster.client import Cluster, OfficialClient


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
