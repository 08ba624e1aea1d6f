"""A ranking model: trees, and the features that they read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import orjson
from numpy.typing import NDArray

from esltr.core.files import Json, digest
from esltr.scoring import trees as forms
from esltr.scoring.featureset import Feature, FeatureSet

if TYPE_CHECKING:
    import xgboost


type Matrix = NDArray[np.float32]
"""Feature values, with a row for each document and a column for each feature."""

PREFIX = "esltr-"


@dataclass(frozen=True)
class Model:
    name: str
    """Made from the content, so that no name ever means two models."""
    features: FeatureSet
    trees: tuple[forms.Tree, ...]
    """The last is a single leaf that makes every score at least 1."""

    @classmethod
    def of(cls, trees: Sequence[forms.Tree], features: FeatureSet) -> Model:
        """The model of these trees, with only the features that they use: the plugin runs all it is given."""
        used = features.only(node.get("split", "") for tree in trees for node in forms.nodes(tree))
        trees = (*trees, forms.offset_tree(trees))
        content = digest(used.to_plugin(wrapped=True), [forms.to_plugin(tree) for tree in trees])
        return cls(PREFIX + content, used, trees)

    @classmethod
    def from_record(cls, record: Json) -> Model:
        features = FeatureSet(tuple(map(Feature.from_plugin, record["features"])))
        return cls(record["name"], features, tuple(record["trees"]))

    def to_record(self) -> Json:
        return {"name": self.name, "features": self.features.to_plugin(), "trees": self.trees}

    def to_plugin(self) -> Json:
        definition = orjson.dumps([forms.to_plugin(tree) for tree in self.trees]).decode()
        return {
            "name": self.name,
            "feature_set": {"name": self.name, "features": self.features.to_plugin(wrapped=True)},
            "model": {"type": "model/xgboost+json", "definition": definition},
        }

    @cached_property
    def nodes(self) -> int:
        return sum(1 for tree in self.trees for _ in forms.nodes(tree))

    @cached_property
    def booster(self) -> xgboost.Booster:
        """The same trees in XGBoost, which is safe to share between threads."""
        import xgboost

        saved = bytearray(orjson.dumps(forms.to_xgboost(self.trees, self.features.names)))
        return xgboost.Booster({"nthread": 1}, model_file=saved)

    def score(self, values: Matrix) -> Matrix:
        """XGBoost's score for each row of feature values."""
        scores: Matrix = self.booster.inplace_predict(values, validate_features=False)
        return scores

    def contributions(self, values: Matrix) -> Matrix:
        """Each feature's share of each row's score (TreeSHAP), and last the share that all rows have."""
        import xgboost

        return self.booster.predict(xgboost.DMatrix(values), pred_contribs=True)
