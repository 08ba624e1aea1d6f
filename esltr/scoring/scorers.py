"""The scorers by name, and which one a project uses."""

from collections.abc import Callable

from esltr.cluster.client import Cluster
from esltr.core.config import Config
from esltr.scoring.local import LocalScorer
from esltr.scoring.plugin.scorer import PluginScorer
from esltr.scoring.scorer import Scorer
from esltr.scoring.templates import Params

SCORERS: dict[str, Callable[[Cluster, Config, Params], Scorer]] = {
    "plugin": PluginScorer,
    "local": LocalScorer,
}
"""Each refuses a cluster that cannot have it. The parameters are those of any one search."""


def choose_scorer(cluster: Cluster, config: Config, example: Params) -> Scorer:
    """The scorer that the config names. If it names none, the plugin is used wherever it is installed."""
    return SCORERS[config.scorer or ("plugin" if cluster.server.plugin else "local")](
        cluster, config, example
    )
