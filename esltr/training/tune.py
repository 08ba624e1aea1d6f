"""A search for better parameters, which most trials leave after one fold (successive halving)."""

import time
from dataclasses import dataclass, replace

import optuna

from esltr.core import progress
from esltr.training.fit import Trainer, Validation

TRIALS_A_ROUND, MAX_TRIALS = 4, 64
SECONDS_A_CELL = 6e-9
"""A cautious time for one tree to pass one feature of one row."""
SECONDS_A_TREE = 4e-3

_SPACE: dict[str, optuna.distributions.BaseDistribution] = {
    "max_depth": optuna.distributions.IntDistribution(3, 6),
    "eta": optuna.distributions.FloatDistribution(0.05, 0.3, log=True),
    "min_child_weight": optuna.distributions.FloatDistribution(0.1, 20, log=True),
    "colsample_bynode": optuna.distributions.FloatDistribution(0.3, 1),
    "lambda": optuna.distributions.FloatDistribution(0.1, 1000, log=True),
}


@dataclass(frozen=True)
class Tuned:
    best: Validation
    trials: int
    cut_short: bool
    """Whether time ran out before the planned trials did."""


def tune(trainer: Trainer, start: Validation) -> Tuned:
    """The best trial if it leads `start` by more than chance would, and else `start`.

    The number of trials comes from the data's size and not from the clock, so that the same seed gives the
    same model. The clock only ends the search on a machine that is slower than the plan allows for.
    """
    settings, spec = trainer.data.settings, start.spec
    rounds = _rounds(len(trainer.data.load().values), start, settings.folds, settings.tune_seconds)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=settings.seed, n_startup_trials=2 * TRIALS_A_ROUND)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    deadline, best, done = time.monotonic() + settings.tune_seconds, start, 0
    with progress.task("Tuning", rounds) as advance:
        while done < rounds and time.monotonic() < deadline:
            trials = [study.ask(_SPACE) for _ in range(TRIALS_A_ROUND)]
            specs = [replace(spec, params=spec.params | trial.params) for trial in trials]
            firsts = trainer.validate(specs, [0])
            for trial, first in zip(trials, firsts, strict=True):
                study.tell(trial, first.score)
            whole = _halved(trainer, firsts)
            if whole.score > best.score and whole.beats(start):
                best = whole
            done += 1
            advance(1)
    return Tuned(best, done * TRIALS_A_ROUND, done < rounds)


def _halved(trainer: Trainer, field: list[Validation]) -> Validation:
    """Give each further fold to the better half of those that are left."""
    for fold in range(1, trainer.data.settings.folds):
        field = sorted(field, key=lambda each: -each.score)[: max(1, len(field) // 2)]
        more = trainer.validate([each.spec for each in field], [fold])
        field = [Validation.joined(pair) for pair in zip(field, more, strict=True)]
    return max(field, key=lambda each: each.score)


def _rounds(rows: int, start: Validation, folds: int, seconds: float) -> int:
    trees = start.trees_at(len(start.merit) - 1)
    a_fit = trees * (SECONDS_A_TREE + rows * len(start.spec.features) * SECONDS_A_CELL)
    fits = sum(max(1, TRIALS_A_ROUND >> fold) for fold in range(folds))
    return min(int(seconds / (a_fit * fits)), MAX_TRIALS // TRIALS_A_ROUND)
