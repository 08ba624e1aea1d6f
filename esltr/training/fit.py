"""Trees by XGBoost: one model, and its score on queries that it has not seen."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import orjson
import xgboost

from esltr.core.files import Json
from esltr.core.workers import map_tasks
from esltr.training.dataset import Dataset, Floats, TrainingData

LEVELS = 30
"""XGBoost takes only whole grades, so relevance is rounded to this many steps. Gain is linear in them."""
STEP, PATIENCE = 10, 8
"""The held-back fold is scored every STEP trees. A fit stops after PATIENCE such checkpoints without gain."""
ROWS_A_THREAD = 40_000

RANKING, REGRESSION = "rank:ndcg", "reg:squarederror"
"""LambdaMART (Burges 2010), and a regression on the satisfied clicks for each examination."""
DEFAULTS: Json = {
    "objective": RANKING,
    "max_depth": 5,
    "eta": 0.1,
    "min_child_weight": 1.0,
    "subsample": 0.5,
    "colsample_bynode": 0.3,
    "lambda": 5.0,
}
FOR_REGRESSION: Json = {"objective": REGRESSION, "eta": 0.05, "lambda": 500.0}
"""A regression's leaves have far larger weights, so it needs a stronger penalty."""
_FIXED: Json = {"tree_method": "hist", "base_score": 0, "disable_default_eval_metric": True}
_OF_RANKING: Json = {
    "ndcg_exp_gain": False,
    "lambdarank_pair_method": "topk",
    "lambdarank_num_pair_per_sample": 10,
}


@dataclass(frozen=True)
class ModelSpec:
    """What to fit: the features, the number of trees and XGBoost's parameters."""

    features: tuple[str, ...]
    trees: int
    params: Json = field(default_factory=DEFAULTS.copy)
    directions: Mapping[str, int] = field(default_factory=dict)
    """1 for a feature that may only raise the score as it grows, and -1 for one that may only lower it."""


@dataclass(frozen=True)
class Validation:
    """How a model did on the searches of one or more held-back folds."""

    spec: ModelSpec
    merit: Floats
    """What models are compared by: a row for every STEP trees, and a column for each search."""
    ndcg: Floats
    """In the same shape."""
    weights: Floats
    """For each search, in the mean of nDCG."""
    gains: dict[str, float]
    """What each feature's splits took off the loss."""

    @classmethod
    def joined(cls, folds: Sequence[Validation]) -> Validation:
        checkpoints = max(len(fold.merit) for fold in folds)
        merit, ndcg = (
            np.hstack([np.pad(each, ((0, checkpoints - len(each)), (0, 0)), "edge") for each in measures])
            for measures in zip(*((fold.merit, fold.ndcg) for fold in folds), strict=True)
        )
        spec = folds[0].spec
        gains = {name: sum(fold.gains.get(name, 0) for fold in folds) for name in spec.features}
        return cls(spec, merit, ndcg, np.concatenate([fold.weights for fold in folds]), gains)

    @property
    def curve(self) -> Floats:
        curve: Floats = self.merit.mean(axis=1)
        return curve

    @property
    def score(self) -> float:
        return float(self.curve.max())

    def trees_at(self, checkpoint: int) -> int:
        return min((checkpoint + 1) * STEP, self.spec.trees)

    def beats(self, other: Validation) -> bool:
        """Whether its merit is higher by over two standard errors, with each at its best."""
        gaps = self.merit[self.curve.argmax()] - other.merit[other.curve.argmax()]
        return bool(gaps.mean() > 2 * gaps.std() / np.sqrt(len(gaps)))


@dataclass(frozen=True)
class Trainer:
    """Runs each fit as a task: in a thread here, or on a worker of the Dask `scheduler`."""

    data: TrainingData
    scheduler: str | None = None

    def validate(self, specs: Sequence[ModelSpec], folds: Sequence[int] | None = None) -> list[Validation]:
        folds = folds or range(self.data.settings.folds)
        tasks = [(self.data, spec, fold) for spec in specs for fold in folds]
        done = list(map_tasks(_validate, tasks, self.scheduler))
        return [Validation.joined(done[at : at + len(folds)]) for at in range(0, len(done), len(folds))]

    def fit(self, spec: ModelSpec) -> xgboost.Booster:
        """The model of all the training queries. It knows its features as f0, f1 and so on."""
        (saved,) = map_tasks(_fit, [(self.data, spec)], self.scheduler)
        return xgboost.Booster({"nthread": 1}, model_file=saved)


def dump_of(booster: xgboost.Booster) -> list[Json]:
    return [orjson.loads(tree) for tree in booster.get_dump(with_stats=True, dump_format="json")]


def _validate(task: tuple[TrainingData, ModelSpec, int]) -> Validation:
    data, spec, fold = task
    whole = data.load()
    rows = _rows(whole.part(whole.folds != fold, spec.features), spec, 1)
    unseen = whole.part(whole.folds == fold, spec.features)
    unseen_rows = xgboost.DMatrix(unseen.values, nthread=1)
    booster = xgboost.Booster(_params(spec, data, 1), [rows, unseen_rows])
    checkpoints: list[tuple[Floats, Floats]] = []
    for tree in range(1, spec.trees + 1):
        booster.update(rows, tree - 1)
        if tree % STEP == 0 or tree == spec.trees:
            checkpoints.append(unseen.measured(booster.predict(unseen_rows)))
            if len(checkpoints) - np.argmax([merit.mean() for _, merit in checkpoints]) > PATIENCE:
                break
    gains = booster.get_score(importance_type="total_gain")
    ndcg, merit = np.swapaxes(checkpoints, 0, 1)
    return Validation(
        spec,
        merit,
        ndcg,
        unseen.weights,
        {spec.features[int(key[1:])]: float(np.sum(gain)) for key, gain in gains.items()},
    )


def _fit(task: tuple[TrainingData, ModelSpec]) -> bytearray:
    data, spec = task
    whole = data.load()
    # On few rows, threads spend longer waiting for each other than they save.
    threads = min(1 + len(whole.values) // ROWS_A_THREAD, os.cpu_count() or 1)
    rows = _rows(whole.part(whole.folds >= 0, spec.features), spec, threads)
    return xgboost.train(_params(spec, data, threads), rows, spec.trees).save_raw()


def _rows(dataset: Dataset, spec: ModelSpec, threads: int) -> xgboost.DMatrix:
    if spec.params["objective"] == RANKING:
        targets = np.rint(LEVELS * dataset.relevance / (dataset.relevance.max() or 1))
        # nDCG would make as much of a search in which nothing was clicked as of any other.
        weights, groups = dataset.weights * dataset.ideal, dataset.sizes
    else:
        # A label is its rate times its confidence. A deep sample is as sure as its search's labels are.
        usual = np.repeat(np.sqrt(dataset.weights), dataset.sizes)
        sure = np.where(dataset.confidence > 0, dataset.confidence, usual)
        rates, weights, groups = dataset.relevance / sure.clip(1e-3), sure * usual, None
        targets = (rates - np.average(rates, weights=weights)) / (dataset.relevance.std() or 1)
    weights = weights / (weights.mean() or 1)
    return xgboost.QuantileDMatrix(dataset.values, targets, group=groups, weight=weights, nthread=threads)


def _params(spec: ModelSpec, data: TrainingData, threads: int) -> Json:
    directions = {"monotone_constraints": tuple(spec.directions.get(name, 0) for name in spec.features)}
    own = _OF_RANKING if spec.params["objective"] == RANKING else {}
    return {**_FIXED, **own, **spec.params, **directions, "seed": data.settings.seed, "nthread": threads}
