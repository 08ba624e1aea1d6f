"""From labels to a click memory, by empirical Bayes.

The trees' score x predicts a rate of satisfied clicks, exp(a + b x), for each examination. That is multiplied
by g to the power c, where g is how the document has done for other queries. A pair's true rate is this times
a Gamma factor of mean 1 and shape k. With s clicks where e were expected, the factor's posterior mean is
(k + s) / (k + e). The score moves by the logarithms of both factors, over b. The log gives a, b, c and k.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esltr.core.queries import keys_of
from esltr.core.tables import matrix_of
from esltr.scoring.memory import Memory, Recalled
from esltr.scoring.model import Model
from esltr.training.dataset import Floats

FEWEST_SESSIONS = 3
"""A query that fewer typed may say who they are, and one or two visitors must not decide a ranking."""
MOST_DOCS = 20
"""For each query, since each is a clause of its searches. Those with the most evidence are kept."""
STEADY = 10
"""In the fit of the prior, a pair with many examinations weighs about as much as one with this many."""
FLATTEST = 0.4
"""The least slope b, for each standard deviation of the scores. Labels that are corrected too far for
position hide what the trees know, and a few chance clicks would then overrule them."""
FIRMEST = 5
"""The greatest shape k. Trees fit their own training pairs too well, most of all in a small log."""


@dataclass(frozen=True)
class Prior:
    usual_score: float
    usual_rate: float
    """The clicks for each examination at that score."""
    slope: float
    shape: float
    worth: float
    """What a click adds to a label on average, since not all satisfy."""
    overall: float = 0
    """The power, from 0 to 1, to which a document's factor from other queries enters."""


def evidence(labels: pa.Table, period: str = "faded") -> tuple[Floats, Floats]:
    """Each label's satisfied clicks and examinations: all `faded` by age, or the `early` or `late` ones."""
    views, clicks, examinations, relevance, confidence = (
        labels[name].to_numpy() for name in ("views", "clicks", "examinations", "relevance", "confidence")
    )
    faded, late = (
        np.array([labels[f"{age}_{what}"].to_numpy() for what in ("views", "clicks")])
        for age in ("faded", "late")
    )
    own_views, own_clicks = {"faded": faded, "late": late, "early": np.maximum(faded - late, 0)}[period]
    satisfied = relevance * examinations / np.maximum(confidence, 1e-12)
    share = np.where(clicks > 0, own_clicks / np.maximum(clicks, 1), own_views / views)
    return satisfied * share, examinations * own_views / views


def elsewhere(labels: pa.Table, period: str = "faded") -> Floats:
    """For each label: the logarithm of its document's clicks for other queries, over the usual.

    No query counts for more than STEADY examinations, and the usual is worth as many.
    """
    satisfied, trials = evidence(labels, period)
    weight, doc = STEADY / (trials + STEADY), pc.dictionary_encode(labels["doc"].combine_chunks()).indices
    usual = (weight @ satisfied) / (weight @ trials or 1) or 1
    found, seen = (
        (np.bincount(doc, each)[doc] - each).clip(0) for each in (weight * satisfied / usual, weight * trials)
    )
    factors: Floats = np.log((found + STEADY) / (seen + STEADY))
    return factors


def prior_of(model: Model, logged: pa.Table, labels: pa.Table) -> Prior | None:
    """None if no query that may be remembered has a click."""
    scores = pa.array(model.score(matrix_of(logged, model.features.names)), pa.float64())
    keys = ["query", "params", "doc"]
    labels = labels.append_column("elsewhere", pa.array(elsewhere(labels)))
    pairs = logged.select(keys).append_column("score", scores).join(labels, keys, join_type="inner")
    pairs = pairs.filter(pc.field("searches") >= FEWEST_SESSIONS).sort_by(
        [(key, "ascending") for key in keys]
    )
    if not (len(pairs) and (clicked := pairs["faded_clicks"].to_numpy().sum())):
        return None
    (satisfied, trials), score = evidence(pairs), pairs["score"].to_numpy()
    worth, weight = satisfied.sum() / clicked, 1 / (trials + STEADY)
    clicks, lead = satisfied / worth, score - score.mean()
    terms = np.stack([np.ones_like(lead), lead, pairs["elsewhere"].to_numpy()])
    line = np.array([np.log(clicks.sum() / trials.sum()), 0, 0])
    for _ in range(25):  # Poisson regression, by Newton's method in short steps
        expected = trials * np.exp(line @ terms)
        step = np.linalg.lstsq(terms * (weight * expected) @ terms.T, terms @ (weight * (clicks - expected)))[
            0
        ]
        line += step / max(1, np.abs(step @ terms).max())
    excess, chances = weight**2 @ ((clicks - expected) ** 2 - expected), weight**2 @ expected**2
    slope, shape = max(line[1], FLATTEST / (lead.std() or 1)), chances / max(excess, chances / FIRMEST)
    return Prior(*map(float, (score.mean(), np.exp(line[0]), slope, shape, worth, np.clip(line[2], 0, 1))))


def memory_of(labels: pa.Table, prior: Prior, language: str, period: str = "faded") -> Memory | None:
    satisfied, trials = evidence(labels, period)
    keys = keys_of(labels["query"].combine_chunks(), language)
    counts = {"clicks": satisfied / prior.worth, "trials": trials, "elsewhere": elsewhere(labels, period)}
    pairs = pa.table({"key": keys, "doc": labels["doc"], **counts})
    # A query's evidence is pooled over its other parameters, such as filters.
    often = pc.is_in(
        keys, pc.unique(keys.filter(pc.greater_equal(labels["searches"], FEWEST_SESSIONS).combine_chunks()))
    )
    pairs = pairs.filter(often).group_by(["key", "doc"], use_threads=False)
    pairs = pairs.aggregate([("clicks", "sum"), ("trials", "sum"), ("elsewhere", "max")])
    pairs = pairs.filter(pc.field("trials_sum") > 0)
    clicks, expected = pairs["clicks_sum"].to_numpy(), pairs["trials_sum"].to_numpy() * prior.usual_rate
    # The posterior, as a line through the usual score: evidence takes the place of the trees' opinion.
    keep = prior.shape / (prior.shape + expected)
    own = np.log((prior.shape + clicks) / (prior.shape + expected))
    overall = keep * prior.overall * pairs["elsewhere_max"].to_numpy()
    add = (1 - keep) * prior.usual_score + (own + overall) / prior.slope
    columns = {
        "key": pairs["key"],
        "doc": pairs["doc"],
        "keep": keep,
        "add": add,
        "weight": clicks + expected,
    }
    ordered = pa.table(columns).sort_by(
        [("key", "ascending"), ("weight", "descending"), ("doc", "ascending")]
    )
    return Memory.of(_recalled(ordered), language)


def _recalled(pairs: pa.Table) -> Iterator[tuple[str, Recalled]]:
    runs = pc.run_end_encode(pairs["key"].combine_chunks())
    bounds, keep, add = (
        np.concatenate([[0], runs.run_ends]),
        pairs["keep"].to_numpy(),
        pairs["add"].to_numpy(),
    )
    # No score may fall below 1, which the trees' own never do.
    lifts = (
        np.ceil(np.maximum(np.maximum.reduceat(1 - keep - add, bounds[:-1]), 0))
        if len(pairs)
        else np.zeros(0)
    )
    lifted = np.maximum(add + np.repeat(lifts, np.diff(bounds)), 0)
    docs, keeps, adds = pairs["doc"].to_pylist(), keep.round(4).tolist(), lifted.round(4).tolist()
    for key, lift, (start, end) in zip(
        runs.values.to_pylist(), lifts.tolist(), pairwise(bounds), strict=True
    ):
        own = slice(start, min(end, start + MOST_DOCS))
        yield key, Recalled(lift, docs[own], keeps[own], adds[own])


def late_labels(labels: pa.Table) -> pa.Table:
    """The labels of the log's last fifth alone, on which a memory of the rest can be judged."""
    satisfied, trials = evidence(labels, "late")
    examinations, confidence = labels["examinations"].to_numpy(), labels["confidence"].to_numpy()
    strength = examinations * (1 - confidence) / np.maximum(confidence, 1e-12)
    late = {"relevance": satisfied / (trials + strength), "confidence": trials / (trials + strength)}
    for name, values in late.items():
        labels = labels.set_column(labels.column_names.index(name), name, pa.array(values))
    return labels.filter(pc.field("late_views") > 0)
