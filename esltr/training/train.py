"""From a feature table to a model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xgboost

from esltr.core import progress
from esltr.core.errors import EsltrError, InputError
from esltr.core.files import Json
from esltr.scoring import trees as forms
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.model import Model
from esltr.training import select
from esltr.training.dataset import Dataset
from esltr.training.fit import ModelSpec, Trainer, Validation, dump_of
from esltr.training.tune import tune

MIN_QUERIES_A_FOLD = 2
CHECKED_ROWS = 2000


@dataclass(frozen=True)
class Trained:
    model: Model
    params: Json
    ndcg: float
    """Cross-validated, among each query's logged documents."""
    importance: dict[str, float]
    """Each feature's share of what the splits took off the loss, greatest first."""
    trials: int
    cut_short: bool
    added_ms: float | None
    """What the model adds to a search, if there was a budget."""


def train(trainer: Trainer, features: FeatureSet, added_ms: Callable[[Model], float]) -> Trained:
    """Train on these features alone.

    `added_ms` times a model on the cluster, if there is a latency budget.
    """
    dataset, settings = trainer.data.load(), trainer.data.settings
    varying = _varying(dataset, settings.folds, features)
    directions = dataset.directions() if settings.monotone else {}
    with progress.task("Training"):
        best = select.objective(trainer, ModelSpec(varying, settings.max_trees, directions=directions))
    if settings.select_features:
        with progress.task("Choosing features"):
            best = select.useful_features(trainer, best)
    tuned = tune(trainer, best)
    spec, score = select.stopped_early(tuned.best)
    with progress.task("Training the final model"):
        model, importance = _fit(trainer, spec, features)
        took = added_ms(model) if settings.latency_budget else None
        if took is not None and settings.latency_budget and took > settings.latency_budget:
            model, importance, score, took = _within(
                settings.latency_budget, trainer, tuned.best, features, added_ms
            )
    return Trained(model, spec.params, score, importance, tuned.trials, tuned.cut_short, took)


def train_like(trainer: Trainer, features: FeatureSet, earlier: Json) -> Trained:
    """One fit, with the features, parameters and number of trees of an earlier result of `train`."""
    dataset, settings = trainer.data.load(), trainer.data.settings
    varying = _varying(dataset, settings.folds, features.only(earlier["importance"]))
    spec = ModelSpec(
        varying, earlier["trees"], earlier["params"], dataset.directions() if settings.monotone else {}
    )
    with progress.task("Training"):
        model, importance = _fit(trainer, spec, features)
    return Trained(model, spec.params, earlier["ndcg"], importance, 0, False, None)


def _within(
    budget: float,
    trainer: Trainer,
    best: Validation,
    features: FeatureSet,
    added_ms: Callable[[Model], float],
) -> tuple[Model, dict[str, float], float, float]:
    """Try smaller models from the best down, but none that has all that a slow one has."""
    slow, fastest = [select.stopped_early(best)[0]], float("inf")
    for spec, score in select.cheaper(trainer, best):
        if not any(spec.trees >= each.trees and set(spec.features) >= set(each.features) for each in slow):
            model, importance = _fit(trainer, spec, features)
            if (took := added_ms(model)) <= budget:
                return model, importance, score, took
            slow.append(spec)
            fastest = min(fastest, took)
    least = f": the smallest adds {fastest:.1f} ms" if fastest < float("inf") else ""
    raise InputError(f"no model fits in {budget:g} ms{least}. Raise the latency budget")


def _varying(dataset: Dataset, folds: int, features: FeatureSet) -> tuple[str, ...]:
    if len(dataset.sizes) < folds * MIN_QUERIES_A_FOLD or len(set(dataset.folds)) < folds:
        raise InputError(f"{len(dataset.sizes)} queries are too few to train on. Collect more of the log")
    varies = (np.ptp(dataset.values, axis=0) > 0) & np.isin(dataset.features, features.names)
    if not varies.any():
        raise InputError("no feature varies between documents. `esltr check` tells which never match")
    return tuple(name for name, kept in zip(dataset.features, varies, strict=True) if kept)


def _fit(trainer: Trainer, spec: ModelSpec, features: FeatureSet) -> tuple[Model, dict[str, float]]:
    booster = trainer.fit(spec)
    names = {f"f{place}": name for place, name in enumerate(spec.features)}
    model = Model.of([forms.from_dump(tree, names) for tree in dump_of(booster)], features)
    if not len(model.features):
        raise InputError("the labels tell no documents apart by these features. Collect more of the log")
    _check_export(model, booster, spec, trainer.data.load())
    gains = {
        names[column]: float(np.sum(gain))
        for column, gain in booster.get_score(importance_type="total_gain").items()
    }
    return model, {
        name: gains[name] / sum(gains.values()) for name in sorted(gains, key=lambda name: -gains[name])
    }


def _check_export(model: Model, booster: xgboost.Booster, spec: ModelSpec, dataset: Dataset) -> None:
    """From here on the exported trees stand for XGBoost, so they must give its scores to the last bit."""
    rows = dataset.values[:: 1 + len(dataset.values) // CHECKED_ROWS]
    theirs, ours = (
        rows[:, [dataset.features.index(name) for name in names]]
        for names in (spec.features, model.features.names)
    )
    expected = booster.inplace_predict(theirs, validate_features=False) + np.float32(model.trees[-1]["leaf"])
    if not np.array_equal(expected, model.score(ours)):
        raise EsltrError(f"XGBoost {xgboost.__version__} scores its own dump differently. Please report this")
