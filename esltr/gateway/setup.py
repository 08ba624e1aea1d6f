"""All that a gateway needs of its project. Workers are handed a copy, and never read the project again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from esltr.cluster.endpoint import Endpoint
from esltr.core.config import Config
from esltr.experiment.experiment import Experiment
from esltr.scoring.rankers import Ranker
from esltr.scoring.scorer import Scorer
from esltr.scoring.templates import SiteQuery


@dataclass(frozen=True)
class Setup:
    config: Config
    endpoint: Endpoint
    nodes: Sequence[str]
    """The URLs of the cluster's nodes."""
    scorer: Scorer
    site: SiteQuery
    experiment: Experiment
    rankers: Mapping[str, Ranker]
    log_folder: Path

    def restore_models(self) -> list[str]:
        """Install those of the experiment's models that the scorer has lost, and give their names."""
        models = {ranker.model.name: ranker.model for ranker in self.rankers.values() if ranker.model}
        lost = [name for name in models if not self.scorer.has(name)]
        for name in lost:
            self.scorer.install(models[name], list(models.values()))
        return lost
