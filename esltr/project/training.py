"""`train`."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from esltr.core.errors import InputError
from esltr.core.files import Json, digest
from esltr.core.workspace import read_manifest, stamps
from esltr.project.features import Features

if TYPE_CHECKING:
    from esltr.core.settings.training import TrainingSettings
    from esltr.scoring.model import Model


@dataclass(frozen=True)
class TrainResult:
    model: str
    queries: int
    rows: int
    trees: int
    params: Json
    ndcg: float
    """nDCG@10 by cross-validation, among each query's logged documents. `evaluate` compares with BM25."""
    importance: dict[str, float]
    """Each feature's share of the model's gain, greatest first."""
    dropped: list[str]
    """The features that the model does without."""
    trials: int
    cut_short: bool
    """Whether tuning ran out of time, so that a faster machine might give another model."""
    added_ms: float | None
    """What the model adds to the median search at window 1024, if there was a latency budget."""


class Training(Features):
    def train(
        self, latency_budget: float | None = None, seed: int | None = None, scheduler: str | None = None
    ) -> TrainResult:
        """Train a model on the logged features. It needs the cluster only to meet a latency budget.

        `latency_budget` and `seed` take the place of those in the config. `scheduler` is the address of a
        Dask scheduler whose workers see the workspace at the same path.
        """
        import pyarrow.compute as pc

        from esltr.training.dataset import TrainingData
        from esltr.training.examples import sample_of, spelling
        from esltr.training.fit import Trainer
        from esltr.training.train import train

        given = {"latency_budget": latency_budget, "seed": seed}
        settings = self.config.training.model_copy(
            update={key: value for key, value in given.items() if value is not None}
        )
        features, file = self.features(), self.workspace.features
        if not (manifest := read_manifest(file)):
            raise InputError("not there yet. Run `esltr log` first, or `esltr run`", file)
        if manifest["inputs"]["features"] != digest(features.to_plugin()):
            raise InputError("the feature set has changed since these were logged. Run `esltr log`", file)
        data = TrainingData(file.resolve(), file.stat().st_mtime_ns, settings)
        table = data.table()
        trained = train(
            Trainer(data, scheduler), features, lambda model: self._added_ms(model, sample_of(table, []))
        )
        model, queries = trained.model, pc.unique(table["query"]).to_pylist()
        result = TrainResult(
            model.name,
            len(queries),
            len(table),
            len(model.trees) - 1,
            trained.params,
            trained.ndcg,
            trained.importance,
            [name for name in features.names if name not in model.features.by_name],
            trained.trials,
            trained.cut_short,
            trained.added_ms,
        )
        self.models.add(
            model,
            training={"inputs": self._train_inputs(settings), "result": asdict(result)},
            sample={"searches": sample_of(table, model.features.names)},
            queries={"trained_on": sorted(map(spelling, queries))},
        )
        return result

    def model_is_current(self) -> bool:
        """Whether `train` would give the model that it gave last."""
        name = self.models.state.trained
        record = self.models.read(name, "training") if name else None
        return bool(record and record["inputs"] == self._train_inputs(self.config.training))

    def _train_inputs(self, settings: TrainingSettings) -> str:
        return digest(stamps([self.workspace.features]), settings)

    def _added_ms(self, model: Model, sample: list[Json]) -> float:
        from esltr.scoring.latency import latencies
        from esltr.scoring.rankers import WINDOWS

        asked = [self.site.params(search["query"], search["params"]) for search in sample]
        ours = not self.scorer.has(model.name)
        self._install(model)
        try:
            rankers = {"model": self.scorer.ranker(model, WINDOWS[-1])}
            return latencies(rankers, asked, self.site, self.searches)["model"].added
        finally:
            if ours:
                self.scorer.remove(model.name)
