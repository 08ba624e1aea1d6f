"""Carrying a model to an engine that scores the same matches on another scale.

Elasticsearch's BM25 is 2.2 times OpenSearch 3's. Trees ask only on which side of a threshold a value is, so
with the thresholds scaled alike they rank as before.
"""

from collections.abc import Mapping

import numpy as np

from esltr.scoring import trees as forms
from esltr.scoring.model import Matrix, Model

LEAST_CHANGE, MOST_SCATTER = 0.25, 0.05
ROUNDING = 2e-6
"""A threshold is often a value from training, which must stay on its side however the product is rounded."""


def scales_of(model: Model, then: Matrix, now: Matrix) -> dict[str, float]:
    """The features whose values for the same rows are now one multiple of what they were, and that factor."""
    scales = {}
    for feature, before, after in zip(model.features, then.T, now.T, strict=True):
        if feature.query.params and (matched := before > 0).any():
            factor = float(np.median(after[matched] / before[matched]))
            scatter = np.abs(after - factor * before).sum()
            if factor and abs(np.log(factor)) > LEAST_CHANGE and scatter <= MOST_SCATTER * after.sum():
                scales[feature.name] = factor
    return scales


def rescaled(model: Model, scales: Mapping[str, float]) -> Model:
    def scaled(node: forms.Tree) -> forms.Tree:
        if "leaf" in node:
            return node
        factor = scales[node["split"]] * (1 - ROUNDING) if node["split"] in scales else 1
        return forms.split(
            node["split"], node["split_condition"] * factor, list(map(scaled, node["children"]))
        )

    return Model.of(list(map(scaled, model.trees[:-1])), model.features).remembering(model.memory)
