"""A ranking model: trees, the features that they read, and perhaps a click memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import orjson
from numpy.typing import NDArray

from esltr.core.files import Json, digest
from esltr.scoring import trees as forms
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.memory import Memory, Recalled
from esltr.scoring.templates import KEYWORDS, Params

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
    memory: Memory | None = None

    @classmethod
    def of(cls, trees: Sequence[forms.Tree], features: FeatureSet) -> Model:
        """The model of these trees, with only the features that they use: the plugin runs all it is given."""
        used = features.only(node.get("split", "") for tree in trees for node in forms.nodes(tree))
        trees = (*trees, forms.offset_tree(trees))
        content = digest(used.to_plugin(wrapped=True), [forms.to_plugin(tree) for tree in trees])
        return cls(PREFIX + content, used, trees)

    def remembering(self, memory: Memory | None) -> Model:
        """The model of these trees with a click memory, which is part of its name."""
        return replace(self, name=PREFIX + digest(self.name, memory.name), memory=memory) if memory else self

    def recall(self, params: Params) -> Recalled | None:
        return self.memory.recall(str(params[KEYWORDS])) if self.memory else None

    @classmethod
    def from_record(cls, record: Json, memory: Path | bytes = b"") -> Model:
        """`memory` is the file of its click memory, or that file's content, if the record names one."""
        features = FeatureSet(tuple(map(Feature.from_plugin, record["features"])))
        return cls(
            record["name"],
            features,
            tuple(record["trees"]),
            record.get("memory") and Memory(**record["memory"], source=memory),
        )

    def to_record(self) -> Json:
        memory = {"memory": self.memory.to_record()} if self.memory else {}
        return {"name": self.name, "features": self.features.to_plugin(), "trees": self.trees, **memory}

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
