"""An XGBoost model that was trained elsewhere, as its file has it, and the scores that it gives there."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.scoring import trees as forms
from esltr.scoring.model import Matrix

if TYPE_CHECKING:
    import xgboost


@dataclass(frozen=True)
class Original:
    trees: list[Json]
    """As XGBoost dumps them."""
    booster: xgboost.Booster | None = None
    """If the file is from `save_model`."""

    @property
    def splits(self) -> list[Json]:
        return [node for tree in self.trees for node in forms.nodes(tree) if "leaf" not in node]

    @property
    def columns(self) -> list[str]:
        """The names that its splits read."""
        return list(dict.fromkeys(str(node["split"]) for node in self.splits))

    def score(self, values: Mapping[str, Matrix]) -> Matrix:
        """Its score for each row, but for a constant. `values` has each column, with NaN for missing."""
        rows = len(next(iter(values.values())))
        if not self.booster:
            return np.sum([_walked(tree, values) * np.ones(rows, np.float32) for tree in self.trees], axis=0)
        names = self.booster.feature_names or [f"f{place}" for place in range(self.booster.num_features())]
        matrix = np.column_stack([values.get(name, np.full(rows, np.nan)) for name in names])
        scores: Matrix = self.booster.inplace_predict(matrix, predict_type="margin", validate_features=False)
        return scores


def read_original(path: Path) -> Original:
    """A `save_model` file, or a JSON dump, bare or as the plugin stores it."""
    if path.suffix.lower() == ".ubj":
        return _saved(path.read_bytes(), path)
    try:
        data: Any = orjson.loads(path.read_text(encoding="utf-8-sig"))
        while isinstance(data, dict) and "learner" not in data:
            if data.get("feature_normalizers"):
                raise InputError(
                    "its feature_normalizers cannot be imported. While the plugin has the model, "
                    "name it in `experiment.rankers`, and it ranks as it does there",
                    path,
                )
            data = data[next(key for key in ("_source", "model", "definition", "splits") if key in data)]
            data = orjson.loads(data) if isinstance(data, str) else data
        if isinstance(data, dict):
            return _saved(orjson.dumps(data), path)
        original = Original([orjson.loads(tree) if isinstance(tree, str) else tree for tree in data])
        for node in (node for node in original.splits if "split_condition" not in node):
            raise InputError(
                f"'{node['split']}' was dumped as an indicator, without its thresholds. Give the file from "
                "`save_model`, or dump it with the type q in the feature map",
                path,
            )
        for tree in original.trees:
            forms.from_dump(tree)
    except ValueError, KeyError, TypeError, AttributeError, StopIteration, RecursionError:
        raise InputError(
            "this is not an XGBoost model of numeric splits. Give a .json or .ubj file from `save_model`, "
            "or the trees of `dump_model(..., dump_format='json')`",
            path,
        ) from None
    return original


def _saved(saved: bytes, path: Path) -> Original:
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
    # After early stopping, XGBoost's own ranker predicts without the later trees.
    if (best := booster.attr("best_iteration")) is not None:
        booster = booster[: int(best) + 1]
    # With types, XGBoost would dump whole-number thresholds rounded, and indicators without one.
    booster.feature_types = None
    return Original(list(map(orjson.loads, booster.get_dump(with_stats=True, dump_format="json"))), booster)


def _walked(node: Json, values: Mapping[str, Matrix]) -> Matrix:
    """Each row's leaf in a dumped tree."""
    if "leaf" in node:
        return np.array(node["leaf"], np.float32)
    below = {child["nodeid"]: _walked(child, values) for child in node["children"]}
    value = values[str(node["split"])]
    value = value if "missing" in node else np.nan_to_num(value)
    present = np.where(value < np.float32(node["split_condition"]), below[node["yes"]], below[node["no"]])
    return np.where(np.isnan(value), below[node.get("missing", node["no"])], present)
