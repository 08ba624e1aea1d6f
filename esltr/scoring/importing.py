"""Turning an XGBoost model that was trained elsewhere into one of esltr's, with the same ranking."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.scoring import trees as forms
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.model import Model
from esltr.scoring.originals import Original

type Absent = Literal["zero", "missing"]
"""What the model was given, in training, for a feature that did not match."""

HUGE = 1e30
"""Above any real feature value."""
LEARNT_SHARE = 0.1
"""With this share of its splits sending a missing value the less usual way, a model has learnt from some."""
CLEAR_FEATURES, CLEAR_SPLITS = 3, 20
"""So many would not all send a missing value the same way, if the model had met any."""


def absent_in(original: Original, unmatched: Collection[str]) -> Absent:
    """What the trees tell. `unmatched` are the model's columns whose queries do not match every document.

    A model that never met a missing value sends it one way, but for a few splits that rounding turned.
    """
    splits = [node for node in original.splits if str(node["split"]) in unmatched]
    ways = [node.get("missing") == node["yes"] for node in original.splits]
    fewer = min(ways.count(True), ways.count(False))
    if fewer and fewer >= LEARNT_SHARE * len(ways):
        return "missing"
    many = len({node["split"] for node in splits}) >= CLEAR_FEATURES and len(splits) >= CLEAR_SPLITS
    if all(map(_as_zero, splits)) or (many and not fewer):
        return "zero"
    raise InputError(
        "its trees do not tell what it was trained with where a feature did not match. "
        "Say --absent zero, or --absent missing"
    )


def convert(original: Original, named: Mapping[str, Feature], features: FeatureSet, absent: Absent) -> Model:
    """The same ranking, as a model that every release of the plugin scores alike.

    Our features give 0 where they do not match. A split that would send a missing value another way than 0
    reads a twin of its feature instead, which gives a huge number there.
    """
    twins: dict[str, Feature] = {}

    def tree(node: Json) -> forms.Tree:
        if "leaf" in node:
            return forms.from_dump(node)
        feature, threshold = named[str(node["split"])], min(float(node["split_condition"]), HUGE)
        by_id = {child["nodeid"]: child for child in node["children"]}
        yes, no = tree(by_id[node["yes"]]), tree(by_id[node["no"]])
        if absent == "zero" or _as_zero(node) or feature.language != "mustache":
            return forms.split(feature.name, threshold, [yes, no])
        twin = twins.setdefault(feature.name, twin_of(feature)).name
        # No score is negative, so a threshold of 0 or less parts only the missing from the rest.
        return (
            forms.split(twin, threshold, [yes, no]) if threshold > 0 else forms.split(twin, HUGE, [no, yes])
        )

    trees = [tree(each) for each in original.trees]
    return Model.of(trees, FeatureSet((*features, *twins.values())))


def _as_zero(split: Json) -> bool:
    """Whether it sends a missing value the way of 0, as one that says nothing of them does."""
    return "missing" not in split or (split["missing"] == split["yes"]) == (
        float(split["split_condition"]) > 0
    )


def _first_column(original: Original, numbers: Sequence[int], count: int) -> int:
    """The number of the first feature's column. From a LibSVM or RankLib file, XGBoost leaves f0 empty."""
    width = original.booster.num_features() if original.booster else None
    if not numbers or 0 in numbers or width == count:
        return 0
    if width == count + 1 or max(numbers) == count:
        return 1
    raise InputError(
        "it never reads the column f0, so it may count its features from 1, as LibSVM and RankLib files do. "
        "Say --first-column 0, or --first-column 1"
    )


def features_of(
    original: Original, features: FeatureSet, rename: Mapping[str, str], first_column: int | None = None
) -> dict[str, Feature]:
    """The feature for each column: by name, or else by place for XGBoost's own names f0, f1 and so on."""
    used = original.columns
    unnamed = (name for name in used if name not in rename and name not in features.by_name)
    numbers = [int(name[1:]) for name in unnamed if re.fullmatch(r"f\d+", name)]
    first = _first_column(original, numbers, len(features)) if first_column is None else first_column
    known = {f"f{place}": feature for place, feature in enumerate(features, first)} | features.by_name
    if not used:
        raise InputError("this model has no split, so it would give every document the same score")
    if lacking := [name for name in used if rename.get(name, name) not in known]:
        near = difflib.get_close_matches(lacking[0], features.names, n=1, cutoff=0.5) or ["FEATURE"]
        placed = all(re.fullmatch(r"f\d+", name) for name in lacking)
        raise InputError(
            f"the model reads {', '.join(lacking)}, which the feature set lacks"
            + (f": it has only {len(features)} features" if placed else "")
            + f". Give the model's own set with --featureset, or say --rename {lacking[0]}={near[0]}"
        )
    return {name: known[rename.get(name, name)] for name in used}


def twin_of(feature: Feature) -> Feature:
    """The same feature, with a huge value where its query does not match."""
    unmatched = (
        f'{{"constant_score":{{"filter":{{"bool":{{"must_not":{feature.text} }} }},"boost":{HUGE} }} }}'
    )
    return Feature(f"{feature.name}_or_huge", f'{{"bool":{{"should":[{feature.text},{unmatched}]}} }}')
