"""All that a gateway needs of its project. Workers are handed a copy, and never read the project again."""

from dataclasses import dataclass
from pathlib import Path

from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.core.config import Config
from esltr.experiment.experiment import Experiment
from esltr.scoring.scorers import choose_scorer
from esltr.scoring.templates import SiteQuery


@dataclass(frozen=True)
class Setup:
    config: Config
    """With `scorer` settled."""
    endpoint: Endpoint
    site: SiteQuery
    experiment: Experiment
    log_folder: Path

    def restore_models(self) -> list[str]:
        """Upload those of the experiment's models that the cluster has lost, and give their names."""
        scorer = choose_scorer(Cluster(self.endpoint, pauses=()), self.config, self.site.params("example"))
        models = {model.name: model for model in self.experiment.models.values()}
        lost = [name for name in models if not scorer.has(name)]
        for name in lost:
            scorer.install(models[name], list(models.values()))
        return lost
