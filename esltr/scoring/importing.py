"""XGBoost models that were trained elsewhere."""

import difflib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import orjson

from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.scoring import trees as forms
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.model import Model

type Absent = Literal["zero", "missing"]
"""What the model was given, in training, for a feature that did not match."""

HUGE = 1e30
"""Above any real feature value."""
LEARNT_SHARE = 0.1
"""With this share of its splits sending a missing value the less usual way, a model has learnt from some."""


def read_dump(path: Path) -> list[Json]:
    """The trees of a `save_model` file, or of a JSON dump, bare or as the plugin stores it."""
    if path.suffix.lower() == ".ubj":
        return _dump_of_saved(path.read_bytes(), path)
    try:
        data: Any = orjson.loads(path.read_text(encoding="utf-8-sig"))
        while isinstance(data, dict) and "learner" not in data:
            data = data[next(key for key in ("_source", "model", "definition", "splits") if key in data)]
            data = orjson.loads(data) if isinstance(data, str) else data
        if isinstance(data, dict):
            return _dump_of_saved(orjson.dumps(data), path)
        dump = [orjson.loads(tree) if isinstance(tree, str) else tree for tree in data]
        for tree in dump:
            forms.from_dump(tree)
    except ValueError, KeyError, TypeError, StopIteration, RecursionError:
        raise InputError(
            "this is not an XGBoost model of numeric splits. Give a .json or .ubj file from `save_model`, "
            "or the trees of `dump_model(..., dump_format='json')`",
            path,
        ) from None
    return dump


def absent_in(dump: Sequence[Json]) -> Absent:
    """A model that never met a missing value sends it one way, but for a few splits that rounding turned."""
    ways = [node.get("missing") == node["yes"] for node in _splits(dump)]
    fewer = min(ways.count(True), ways.count(False))
    if 0 < fewer < LEARNT_SHARE * len(ways):
        raise InputError(
            "its trees do not tell what it was trained with where a feature did not match. "
            "Say --absent zero, or --absent missing"
        )
    return "missing" if fewer else "zero"


def convert(dump: Sequence[Json], features: FeatureSet, absent: Absent, rename: Mapping[str, str]) -> Model:
    """The same ranking, as a model that every release of the plugin scores alike.

    Our features give 0 where they do not match. A split that would send a missing value another way than 0
    reads a twin of its feature instead, which gives a huge number there.
    """
    named = _match(list(dict.fromkeys(str(node["split"]) for node in _splits(dump))), features, rename)
    twins: dict[str, Feature] = {}

    def tree(node: Json) -> forms.Tree:
        if "leaf" in node:
            return forms.from_dump(node)
        feature, threshold = named[str(node["split"])], min(float(node["split_condition"]), HUGE)
        by_id = {child["nodeid"]: child for child in node["children"]}
        yes, no = tree(by_id[node["yes"]]), tree(by_id[node["no"]])
        as_zero = (node.get("missing") == node["yes"]) == (threshold > 0)
        if absent == "zero" or as_zero or feature.language != "mustache":
            return forms.split(feature.name, threshold, [yes, no])
        twin = twins.setdefault(feature.name, _twin(feature)).name
        # No score is negative, so a threshold of 0 or less parts only the missing from the rest.
        return (
            forms.split(twin, threshold, [yes, no]) if threshold > 0 else forms.split(twin, HUGE, [no, yes])
        )

    trees = [tree(each) for each in dump]
    return Model.of(trees, FeatureSet((*features, *twins.values())))


def _dump_of_saved(saved: bytes, path: Path) -> list[Json]:
    import xgboost

    try:
        booster = xgboost.Booster(model_file=bytearray(saved))
    except xgboost.core.XGBoostError:
        raise InputError("XGBoost cannot read this file as a saved model", path) from None
    learner = orjson.loads(booster.save_raw("json"))["learner"]
    shape, grower = learner["learner_model_param"], learner["gradient_booster"]
    if (
        grower["name"] != "gbtree"
        or "weight_drop" in grower
        or int(shape["num_class"]) > 1
        or int(shape["num_target"]) > 1
    ):
        raise InputError("only a gbtree model with one score for each row can rank on the cluster", path)
    if any(any(tree["split_type"]) for tree in grower["model"]["trees"]):
        raise InputError("the plugin cannot score categorical splits", path)
    # With types, XGBoost would dump whole-number thresholds rounded, and indicators without one.
    booster.feature_types = None
    return [orjson.loads(tree) for tree in booster.get_dump(with_stats=True, dump_format="json")]


def _splits(dump: Sequence[Json]) -> list[Json]:
    return [node for tree in dump for node in forms.nodes(tree) if "leaf" not in node]


def _match(used: Sequence[str], features: FeatureSet, rename: Mapping[str, str]) -> dict[str, Feature]:
    """Each feature of the model by name, or else by place for XGBoost's own names f0, f1 and so on."""
    known = {f"f{place}": feature for place, feature in enumerate(features)} | features.by_name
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


def _twin(feature: Feature) -> Feature:
    unmatched = (
        f'{{"constant_score":{{"filter":{{"bool":{{"must_not":{feature.text} }} }},"boost":{HUGE} }} }}'
    )
    return Feature(f"{feature.name}_or_huge", f'{{"bool":{{"should":[{feature.text},{unmatched}]}} }}')
