"""The smallest model that ranks as well as the best: every feature and every tree adds to each search."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from esltr.training.fit import Recipe, Trainer, Validation

KEPT_A_STEP = 0.7
FEATURE_TOLERANCE = 0.0005
TREE_TOLERANCE = 0.0003
"""The losses in cross-validated nDCG that are taken for nothing."""


def fewer_features(trainer: Trainer, start: Validation) -> Iterator[Validation]:
    """Ever smaller sets, each without the features that did least in the last one."""
    last = start
    while len(names := last.recipe.features) > 1:
        ranked = sorted(names, key=lambda name: -last.gains[name])
        useful = sum(gain > 0 for gain in last.gains.values())
        kept = ranked[: max(1, min(int(len(names) * KEPT_A_STEP), useful))]
        (last,) = trainer.validate(
            [replace(last.recipe, features=tuple(name for name in names if name in kept))]
        )
        yield last


def paying_features(trainer: Trainer, start: Validation) -> Validation:
    chosen, best = start, start.score
    for smaller in fewer_features(trainer, start):
        if smaller.score < best - FEATURE_TOLERANCE:
            break
        chosen, best = smaller, max(best, smaller.score)
    return chosen


def stopped_early(validation: Validation) -> tuple[Recipe, float]:
    """The recipe with the fewest trees that do as well as any number, and its score."""
    look = int((validation.curve >= validation.score - TREE_TOLERANCE).argmax())
    return replace(validation.recipe, trees=validation.trees_at(look)), float(validation.curve[look])


def cheaper(validations: Sequence[Validation]) -> list[tuple[Recipe, float]]:
    """Each feature set at its own number of trees, at half of that, and so on; the best score first."""
    choices = []
    for validation in validations:
        full, _ = stopped_early(validation)
        looks = (
            next(look for look in range(len(validation.curve)) if validation.trees_at(look) == full.trees) + 1
        )
        while looks:
            choices.append(
                (replace(full, trees=validation.trees_at(looks - 1)), float(validation.curve[looks - 1]))
            )
            looks //= 2
    return sorted(choices, key=lambda choice: -choice[1])
