"""Ranking by a model in this process."""

import numpy as np

from esltr.cluster.steps import Steps, hits_for
from esltr.core.files import Json
from esltr.scoring.local import sequence_numbers
from esltr.scoring.local.named import WITH_SCORES, NamedQueries
from esltr.scoring.model import Model
from esltr.scoring.rankers import QUERY_WEIGHT, Ranker, Ranking, filtered, for_ids
from esltr.scoring.templates import Params


class LocalRanker(Ranker):
    """Gets the window's feature values from named queries, and scores them with XGBoost."""

    model: Model
    ids_only = True

    def __init__(self, model: Model, window: int):
        self.model, self.window = model, window
        self._named = NamedQueries(model.features)

    def prepare(self) -> None:
        self.model.booster.num_features()

    def rank(self, body: Json, params: Params, depth: int) -> Steps[Ranking]:
        request = {
            **filtered(for_ids(body), self._named.filter(params)),
            "size": max(depth, self.window),
            # This is the usual order. To ask for it gives Lucene's ids, by which the plugin breaks ties.
            "sort": ["_score", "_doc"],
        }
        if sequence_numbers.saves_time(self.window, depth):
            best = self.best((yield from hits_for(sequence_numbers.without_ids(request), WITH_SCORES)), depth)
            if (hits := (yield from sequence_numbers.look_up(body, best))) is not None:
                return Ranking(hits, whole=True)
        return Ranking(self.best((yield from hits_for(request, WITH_SCORES)), depth), whole=False)

    def best(self, hits: list[Json], depth: int) -> list[Json]:
        """The first `depth` hits in the model's order, each with its new score."""
        if not (inside := hits[: self.window]):
            return []
        scores = self.model.score(self._named.values(inside))
        order = np.lexsort(([hit["sort"][1] for hit in inside], -scores))[:depth]
        return [
            *({**inside[place], "_score": float(scores[place])} for place in order),
            *({**hit, "_score": hit["sort"][0] * QUERY_WEIGHT} for hit in hits[self.window : depth]),
        ]
