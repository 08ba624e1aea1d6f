"""Which objective suits a log, and how few features and trees will do, since each slows every search."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from esltr.training.fit import FOR_REGRESSION, ModelSpec, Trainer, Validation

IDLE_SHARES = (0.005, 0.0)
"""The share of all gain that the dropped features may have had between them, boldest first."""
KEPT_A_STEP = 0.7
TOLERANCE = 0.001
"""The loss in cross-validated merit that is taken for nothing."""


def objective(trainer: Trainer, spec: ModelSpec) -> Validation:
    """LambdaMART, unless the labels are from clicks and a regression clearly does better.

    Labels may take some of a good ranker's merit for bias. LambdaMART keeps more of the old order than a
    regression does, which makes it the safe one.
    """
    dataset, other = trainer.data.load(), replace(spec, params=spec.params | FOR_REGRESSION)
    from_clicks = (dataset.credit != dataset.relevance).any()
    ranking, *others = trainer.validate([spec, other] if from_clicks else [spec])
    return next((each for each in others if each.beats(ranking)), ranking)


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
    """The spec that stops where more trees begin to harm, and its nDCG."""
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
    ndcg = np.average(validation.ndcg[checkpoint], weights=validation.weights)
    return replace(validation.spec, trees=validation.trees_at(checkpoint)), float(ndcg)
