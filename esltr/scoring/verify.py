"""Whether the cluster gives a model the feature values and scores that XGBoost had."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from esltr.cluster.batches import Searches
from esltr.cluster.layout import Layout
from esltr.cluster.steps import Request, Steps, unless_too_long
from esltr.core import progress
from esltr.core.files import Json
from esltr.scoring.loggers import Logger, log_values
from esltr.scoring.model import Matrix, Model
from esltr.scoring.page import ranked_hits
from esltr.scoring.rankers import Ranker
from esltr.scoring.rules import Rules
from esltr.scoring.scorer import Scorer
from esltr.scoring.search import Search
from esltr.scoring.site import Site
from esltr.scoring.templates import Params

MAX_DRIFT = 0.25
"""Ordinary changes to an index move BM25 by far less. Another engine or analyzer moves it by more."""
TRIES = 3


@dataclass(frozen=True)
class Verification:
    rows: int
    equal: int
    """Rows whose score on the cluster is XGBoost's, to the last bit."""
    largest_error: float
    drifted: dict[str, float]
    """Features whose values have moved since training, each with its mean change as a share of its mean."""

    @property
    def fault(self) -> str | None:
        if not self.rows:
            return "none of its sample documents is in the index, so it cannot be checked. Train it again"
        if self.equal < self.rows:
            return (
                f"the cluster's score differs from XGBoost's on {self.rows - self.equal:,} of {self.rows:,} "
                f"rows, by up to {self.largest_error:.3g}. Look for a feature that changes between searches"
            )
        return None

    @property
    def drift(self) -> str | None:
        moved = ", ".join(f"{name} by {share:.0%}" for name, share in list(self.drifted.items())[:5])
        advice = "The index or the engine has changed: train again with `esltr run`"
        return f"its features have moved since it was trained: {moved}. {advice}" if moved else None


def verify(
    model: Model, sample: Sequence[Json], scorer: Scorer, site: Site, searches: Searches
) -> Verification:
    """Score the sample on the cluster. It has `query`, `params`, `docs`, and their `values` in training."""
    ranker = scorer.ranker(model, max(len(search["docs"]) for search in sample))
    errors, then, now = list[Matrix](), list[list[float]](), list[Matrix]()
    nothing = list[str](), np.zeros((0, len(model.features)), np.float32), np.zeros(0, np.float32)
    with scorer.logger(model.features) as logger, progress.task("Verifying scores", len(sample)) as advance:
        for search in sample:
            params = site.params(search["query"], search["params"])
            # A write to the index between the two requests moves the scores, and is no fault.
            for _ in range(TRIES):
                steps = _compare(ranker, model, logger, searches.layout, params, search["docs"])
                docs, values, error = searches.run(unless_too_long(_on_same_copies(steps))) or nothing
                if not error.any():
                    break
            errors.append(error)
            now.append(values)
            then += [search["values"][search["docs"].index(doc)] for doc in docs]
            advance(1)
    error = np.concatenate(errors)
    drifted = _drifted(model, np.array(then, np.float32), np.concatenate(now)) if then else {}
    return Verification(len(error), int((error == 0).sum()), float(error.max(initial=0)), drifted)


def _compare(
    ranker: Ranker, model: Model, logger: Logger, layout: Layout, params: Params, docs: Sequence[str]
) -> Steps[tuple[list[str], Matrix, Matrix]]:
    """The documents that the index has, their feature values, and how far off the score of each is."""
    ((found, values),) = yield from log_values(logger, [(params, docs)], layout)
    body = {"query": layout.among(docs), "_source": False, **layout.asking_for_ids}
    these = Search(body, params, layout, Rules(), ids_only=not layout.id_field)
    (hits,) = yield from ranked_hits(these, [ranker], len(docs))
    served = {hit["_id"]: hit["_score"] for hit in hits}
    scores = np.array([served.get(doc, 0) for doc in found], np.float32)
    expected = model.score(values) if found else scores
    if recalled := model.recall(params):
        expected = recalled.applied(expected, found)
    return found, values, np.abs(scores - expected)


def _on_same_copies[Result](steps: Steps[Result]) -> Steps[Result]:
    """Copies of a shard can differ in their term statistics, so all requests go to the same ones."""
    try:
        request = next(steps)
        while True:
            request = steps.send((yield Request(request.body, {**request.url_params, "preference": "esltr"})))
    except StopIteration as end:
        result: Result = end.value
        return result


def _drifted(model: Model, then: Matrix, now: Matrix) -> dict[str, float]:
    scale = np.minimum(np.abs(then).mean(axis=0), np.abs(now).mean(axis=0))
    change = np.abs(now - then).mean(axis=0)
    shares = np.divide(change, scale, out=np.sign(change), where=scale > 0)
    # A feature that reads no parameter, such as stock, changes by its nature, unless it is gone.
    by_nature = [not model.features.only([name]).params for name in model.features.names]
    shares = np.where(np.logical_and(by_nature, now.any(axis=0)), 0, shares)
    return {
        model.features.names[at]: float(shares[at]) for at in np.argsort(-shares) if shares[at] > MAX_DRIFT
    }
