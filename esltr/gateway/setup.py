"""All that a gateway needs of its project. Workers are handed a copy, and never read the config again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from esltr.cluster.client import path_of
from esltr.cluster.endpoint import Endpoint
from esltr.cluster.layout import Layout
from esltr.core.config import Config
from esltr.core.settings.experiment import CONTROL, SHIPPED, ExperimentSettings, GroupSettings, RankerSettings
from esltr.core.workspace import Workspace, read_record
from esltr.experiment.experiment import Experiment
from esltr.scoring.model import PREFIX
from esltr.scoring.rankers import QueryRanker, Ranker
from esltr.scoring.registry import Registry
from esltr.scoring.scorer import Scorer
from esltr.scoring.site import Site
from esltr.scoring.templates import checked_template


@dataclass(frozen=True)
class Serving:
    """What the gateway serves: the config's experiment, or the one ranker that was shipped."""

    experiment: Experiment
    rankers: Mapping[str, Ranker]
    shipped: bool = False


@dataclass(frozen=True)
class Setup:
    config: Config
    endpoint: Endpoint
    nodes: Sequence[str]
    """The URLs of the cluster's nodes."""
    layout: Layout
    scorer: Scorer
    site: Site
    experiment: Experiment
    rankers: Mapping[str, Ranker]
    workspace: Workspace

    @property
    def search_path(self) -> str:
        return path_of(self.config.index, "_search")

    @property
    def groups(self) -> list[str]:
        """The names of all groups that may come to be served."""
        return list({group.name: 0 for group in self.experiment.groups} | {SHIPPED: 0})

    def serving(self) -> Serving:
        """What is to be served now, ready for its first search."""
        record = read_record(self.workspace.shipped) or {}
        if record.get("experiment") == self.experiment.name:
            serving = self._shipped(
                record["ranker"], record["settings"] and RankerSettings(**record["settings"])
            )
        else:
            serving = Serving(self.experiment, self.rankers)
        for ranker in serving.rankers.values():
            ranker.prepare()
        return serving

    def _shipped(self, name: str, settings: RankerSettings | None) -> Serving:
        rankers = {CONTROL: Ranker()}
        if settings and settings.query:
            rankers[name] = QueryRanker(checked_template(settings.query, self.config.params))
        elif settings and not str(settings.model).startswith(PREFIX):
            rankers[name] = self.scorer.ranker_of_other(str(settings.model), settings.window or 0)
        elif settings:
            model = Registry(self.workspace.models).load(settings.model or "")
            rankers[name] = self.scorer.ranker(model, settings.window or 0)
        alone = ExperimentSettings(
            name=f"{self.experiment.name[:70]}-{SHIPPED}",
            rankers={name: settings} if settings else {},
            groups=(GroupSettings(rankers=(name,), name=SHIPPED),),
        )
        models = {name: settings.model} if settings and settings.model else {}
        return Serving(Experiment(alone, models, self.experiment.keys), rankers, shipped=True)
