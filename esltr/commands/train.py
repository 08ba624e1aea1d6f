"""`train`: fit a model to the logged features."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pyarrow as pa
import pyarrow.compute as pc

from esltr.cluster.layout import Layout
from esltr.commands.context import Context
from esltr.core.errors import InputError
from esltr.core.files import Json, digest
from esltr.core.settings.training import TrainingSettings
from esltr.core.tables import read_table
from esltr.core.workspace import read_manifest, stamps
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.latency import latencies
from esltr.scoring.model import Model
from esltr.training.dataset import TrainingData
from esltr.training.examples import sample_of, spelling
from esltr.training.fit import Trainer
from esltr.training.leaks import leaking
from esltr.training.remembering import memory_of, prior_of
from esltr.training.train import train as train_model
from esltr.training.train import train_like

CHOICE_DAYS, CHOICE_GROWTH = 7, 0.25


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
    leaking: list[str]
    """Those of them that were computed from the same clicks as the labels."""
    trials: int
    cut_short: bool
    """Whether tuning ran out of time, so that a faster machine might give another model."""
    added_ms: float | None
    """What the model adds to the median search at the widest window, if there was a latency budget."""
    remembered: int
    """The queries in the model's click memory."""


@dataclass(frozen=True)
class Choice:
    """What a choice of objective, features and parameters was made from."""

    settings: str
    rows: int
    until: float
    """The end of the log, in seconds since 1970."""

    def holds_for(self, now: Choice) -> bool:
        recent = abs(now.until - self.until) < CHOICE_DAYS * 86_400
        return now.settings == self.settings and recent and abs(now.rows / self.rows - 1) < CHOICE_GROWTH


def train(
    project: Context,
    latency_budget: float | None = None,
    seed: int | None = None,
    scheduler: str | None = None,
    routine: bool = False,
) -> TrainResult:
    """A `routine` training keeps the last one's choice of features and parameters, while that is recent."""
    given = {"latency_budget": latency_budget, "seed": seed}
    settings = project.config.training.model_copy(
        update={key: value for key, value in given.items() if value is not None}
    )
    features, file = project.features(), project.workspace.features
    if not (manifest := read_manifest(file)):
        raise InputError("not there yet. Run `esltr log` first, or `esltr run`", file)
    if manifest["inputs"]["features"] != digest(features.to_plugin()):
        raise InputError("the feature set has changed since these were logged. Run `esltr log`", file)
    data = TrainingData(
        file.resolve(),
        file.stat().st_mtime_ns,
        settings,
        project.config.language,
        _site_score(project, features),
    )
    table, leaks = data.table(), _leaking(project, features)
    honest = [name for name in features.names if not set(leaks) & set(features.only([name]).names)]
    if not honest:
        raise InputError(f"every feature was computed from the same clicks as the labels: {', '.join(leaks)}")
    trainer, choice = (
        Trainer(data, scheduler),
        Choice(digest(features.to_plugin(), honest, settings), len(table), late_period(project)[1]),
    )
    last = _last_training(project) if routine and not settings.latency_budget else {}
    if "choice" in last and Choice(**last["choice"]).holds_for(choice):
        trained, choice = train_like(trainer, features.only(honest), last["result"]), Choice(**last["choice"])
    else:
        trained = train_model(
            trainer, features.only(honest), lambda model: _added_ms(project, model, sample_of(table, []))
        )
    labels = clicks_to_remember(project) if settings.memory else None
    prior = labels and prior_of(trained.model, table, labels)
    memory = memory_of(labels, prior, project.config.language) if prior else None
    model, queries = trained.model.remembering(memory), pc.unique(table["query"]).to_pylist()
    result = TrainResult(
        model.name,
        len(queries),
        len(table),
        len(model.trees) - 1,
        trained.params,
        trained.ndcg,
        trained.importance,
        [name for name in features.names if name not in model.features.by_name],
        [name for name in features.names if name not in honest],
        trained.trials,
        trained.cut_short,
        trained.added_ms,
        memory.queries if memory else 0,
    )
    project.models.add(
        model,
        training={
            "inputs": _train_inputs(project, settings),
            "result": asdict(result),
            "prior": prior,
            "choice": choice,
            "until": late_period(project)[1],
        },
        sample={"searches": sample_of(table, model.features.names)},
        queries={"trained_on": sorted(map(spelling, queries))},
    )
    return result


def model_is_current(project: Context) -> bool:
    """Whether `train` would give the model that it gave last."""
    return _last_training(project).get("inputs") == _train_inputs(project, project.config.training)


def _last_training(project: Context) -> Json:
    name = project.models.state.trained
    return (project.models.read(name, "training") if name else None) or {}


def clicks_to_remember(project: Context) -> pa.Table | None:
    """The labels, unless the project has none, or only those of a release that did not date them."""
    labels = None if project.judgments_alone() else read_table(project.workspace.labels, "label")
    return labels if labels and "late_views" in labels.column_names else None


def late_period(project: Context) -> Sequence[float]:
    """When the last fifth of the labels' log begins and ends."""
    late: Sequence[float] = (
        (read_manifest(project.workspace.labels) or {}).get("result", {}).get("late", (0, 0))
    )
    return late


def _site_score(project: Context, features: FeatureSet) -> str | None:
    plain = project.site.search(project.site.params(""), Layout()).plain
    return next((each.name for each in features if plain and each.template == project.config.query), None)


def _leaking(project: Context, features: FeatureSet) -> list[str]:
    workspace = project.workspace
    if project.judgments_alone():
        return []
    return leaking(
        read_table(workspace.features, "log"), read_table(workspace.labels, "label"), features.names
    )


def _train_inputs(project: Context, settings: TrainingSettings) -> str:
    return digest(stamps([project.workspace.features]), settings)


def _added_ms(project: Context, model: Model, sample: list[Json]) -> float:
    queries = [project.site.params(search["query"], search["params"]) for search in sample]
    ours = not project.scorer.has(model.name)
    project.install(model)
    try:
        rankers = {"model": project.scorer.ranker(model, project.windows[-1])}
        return latencies(rankers, queries, project.site, project.searches)["model"].added
    finally:
        if ours:
            project.scorer.remove(model.name)
