"""How many features and trees a model needs: each of them adds to the time of every search."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from esltr.training.fit import ModelSpec, Trainer, Validation

IDLE_SHARES = (0.005, 0.0)
"""The share of all gain that the dropped features may have had between them, boldest first."""
KEPT_A_STEP = 0.7
TOLERANCE = 0.001
"""The loss in cross-validated nDCG that is taken for nothing."""


def useful_features(trainer: Trainer, start: Validation) -> Validation:
    """Drop the features that the trees hardly used, if the folds agree that nothing is lost.

    The folds alone cannot choose: click labels lean towards the old ranker, so they would also let go of
    the features that correct it.
    """
    for features in dict.fromkeys(_busiest(start, 1 - share) for share in IDLE_SHARES):
        if features == start.spec.features:
            break
        (smaller,) = trainer.validate([replace(start.spec, features=features)])
        if smaller.score >= start.score - TOLERANCE:
            return smaller
    return start


def stopped_early(validation: Validation) -> tuple[ModelSpec, float]:
    """The spec that stops where more trees begin to harm, and its score."""
    return _at(validation, _last_good_checkpoint(validation))


def cheaper(trainer: Trainer, start: Validation) -> list[tuple[ModelSpec, float]]:
    """Ever fewer features, each set with all its trees, with half of them, and so on; the best first."""
    choices = []
    for validation in (start, *_fewer_features(trainer, start)):
        checkpoints = _last_good_checkpoint(validation) + 1
        choices += [
            _at(validation, (checkpoints >> halved) - 1) for halved in range(checkpoints.bit_length())
        ]
    return sorted(choices, key=lambda choice: -choice[1])


def _fewer_features(trainer: Trainer, last: Validation) -> Iterator[Validation]:
    while len(names := last.spec.features) > 1:
        features = _busiest(last, 1, most=int(len(names) * KEPT_A_STEP))
        (last,) = trainer.validate([replace(last.spec, features=features)])
        yield last


def _busiest(validation: Validation, share: float, most: int | None = None) -> tuple[str, ...]:
    """The fewest features that have this share of the gain, in their first order."""
    names = validation.spec.features
    ranked = sorted(names, key=lambda name: -validation.gains[name])
    gained = np.cumsum([validation.gains[name] for name in ranked])
    kept = ranked[: np.searchsorted(gained, share * gained[-1]) + 1][:most]
    return tuple(name for name in names if name in kept)


def _last_good_checkpoint(validation: Validation) -> int:
    return int(np.flatnonzero(validation.curve >= validation.score - TOLERANCE)[-1])


def _at(validation: Validation, checkpoint: int) -> tuple[ModelSpec, float]:
    return replace(validation.spec, trees=validation.trees_at(checkpoint)), float(
        validation.curve[checkpoint]
    )
