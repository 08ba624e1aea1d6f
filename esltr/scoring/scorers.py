"""The scorers by name, and which one a project uses."""

from esltr.cluster.client import Cluster
from esltr.core.config import Config
from esltr.core.errors import ClusterError, InputError
from esltr.scoring.local import LocalScorer
from esltr.scoring.plugin.scorer import PluginScorer
from esltr.scoring.scorer import Scorer
from esltr.scoring.templates import Params

SCORERS: dict[str, type[Scorer]] = {
    "plugin": PluginScorer,
    "local": LocalScorer,
}


def choose_scorer(cluster: Cluster, config: Config, example: Params) -> Scorer:
    """The scorer that the config names. If it names none, the plugin is used wherever it is installed."""
    return SCORERS[config.scorer or ("plugin" if cluster.server.plugin else "local")](
        cluster, config, example
    )


def check_rights(cluster: Cluster, config: Config) -> None:
    """Raise if this user cannot search with a model. It needs no right but that to search the index."""
    scorer = SCORERS[config.scorer or "plugin"]
    try:
        if trial := scorer.trial_of_rights(config):
            cluster.search(config.index, trial)
    except ClusterError as error:
        if fault := scorer.missing_right(str(error)):
            raise InputError(fault) from None
