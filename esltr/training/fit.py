"""LambdaMART (Burges 2010) by XGBoost: one model, and its score on queries that it has not seen."""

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
ROWS_A_THREAD = 150_000

DEFAULTS: Json = {
    "max_depth": 5,
    "eta": 0.1,
    "min_child_weight": 1.0,
    "subsample": 0.5,
    "colsample_bynode": 0.3,
    "lambda": 5.0,
}
_FIXED: Json = {
    "objective": "rank:ndcg",
    "ndcg_exp_gain": False,
    "lambdarank_pair_method": "topk",
    "lambdarank_num_pair_per_sample": 10,
    "tree_method": "hist",
    "base_score": 0,
    "disable_default_eval_metric": True,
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
    ndcg: Floats
    """A row for every STEP trees, and a column for each search."""
    weights: Floats
    """For each search."""
    gains: dict[str, float]
    """What each feature's splits took off the loss."""

    @classmethod
    def joined(cls, folds: Sequence[Validation]) -> Validation:
        checkpoints = max(len(fold.ndcg) for fold in folds)
        ndcg = np.hstack(
            [np.pad(fold.ndcg, ((0, checkpoints - len(fold.ndcg)), (0, 0)), "edge") for fold in folds]
        )
        spec = folds[0].spec
        gains = {name: sum(fold.gains.get(name, 0) for fold in folds) for name in spec.features}
        return cls(spec, ndcg, np.concatenate([fold.weights for fold in folds]), gains)

    @property
    def curve(self) -> Floats:
        curve: Floats = self.ndcg @ self.weights / self.weights.sum()
        return curve

    @property
    def score(self) -> float:
        return float(self.curve.max())

    def trees_at(self, checkpoint: int) -> int:
        return min((checkpoint + 1) * STEP, self.spec.trees)

    def lead_over(self, other: Validation) -> tuple[float, float]:
        """The mean gain in nDCG, each at its best, and the standard error of that."""
        gaps = self.ndcg[self.curve.argmax()] - other.ndcg[other.curve.argmax()]
        lead = self.score - other.score
        return lead, float(np.linalg.norm((gaps - lead) * self.weights) / self.weights.sum())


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
    rows = _rows(whole.part(whole.folds != fold, spec.features), 1)
    unseen = whole.part(whole.folds == fold, spec.features)
    unseen_rows = xgboost.DMatrix(unseen.values, nthread=1)
    booster = xgboost.Booster(_params(spec, data, 1), [rows, unseen_rows])
    checkpoints: list[Floats] = []
    for tree in range(1, spec.trees + 1):
        booster.update(rows, tree - 1)
        if tree % STEP == 0 or tree == spec.trees:
            checkpoints.append(unseen.ndcg(booster.predict(unseen_rows)))
            if len(checkpoints) - np.argmax(np.array(checkpoints) @ unseen.weights) > PATIENCE:
                break
    gains = booster.get_score(importance_type="total_gain")
    return Validation(
        spec,
        np.array(checkpoints),
        unseen.weights,
        {spec.features[int(key[1:])]: float(np.sum(gain)) for key, gain in gains.items()},
    )


def _fit(task: tuple[TrainingData, ModelSpec]) -> bytearray:
    data, spec = task
    whole = data.load()
    # On few rows, threads spend longer waiting for each other than they save.
    threads = min(1 + len(whole.values) // ROWS_A_THREAD, os.cpu_count() or 1)
    rows = _rows(whole.part(whole.folds >= 0, spec.features), threads)
    return xgboost.train(_params(spec, data, threads), rows, spec.trees).save_raw()


def _rows(dataset: Dataset, threads: int) -> xgboost.DMatrix:
    grades = np.rint(LEVELS * dataset.relevance / (dataset.relevance.max() or 1))
    weights = dataset.weights / (dataset.weights.mean() or 1)
    return xgboost.QuantileDMatrix(
        dataset.values, grades, group=dataset.sizes, weight=weights, nthread=threads
    )


def _params(spec: ModelSpec, data: TrainingData, threads: int) -> Json:
    directions = {"monotone_constraints": tuple(spec.directions.get(name, 0) for name in spec.features)}
    return {**_FIXED, **spec.params, **directions, "seed": data.settings.seed, "nthread": threads}
