"""Rankers against judgments, each compared with BM25 query by query."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esltr.core.files import digest
from esltr.core.wording import plural
from esltr.training.dataset import BIAS, Floats, usual_at_rank
from esltr.training.metrics import CUTOFF, Difference, Judged

DEPTH = 100
"""How many hits MRR and MAP look at."""
MOVERS = 5
FEWEST_QUERIES = 20
"""With fewer, even the width of an interval is a guess."""
COMMON, ENOUGH_QUERIES = 10, 100
"""The searches from which a query is common, and how many queries can do without the rare ones."""
FAINT = 0.1
"""A confidence below which a label tells next to nothing."""
CLEAR_LOSS = 0.01
"""In nDCG: too much to risk, even where there are too few queries to be sure of it."""
LEAST_LEAD = 0.002
"""Over a model in use. Near twins differ so little that, night after night, one would soon lead by chance."""

type Search = tuple[str, str]
"""A query, and its other parameters as JSON."""
type Run = Sequence[Sequence[str]]
"""A ranker's hits for each search."""

_METRICS = {"ndcg": Judged.ndcg, "mrr": Judged.reciprocal_rank, "map": Judged.average_precision}


@dataclass(frozen=True)
class Mover:
    query: str
    delta: float
    """In nDCG, over BM25."""


@dataclass(frozen=True)
class RankerScores:
    ranker: str
    ndcg: float
    mrr: float
    map: float
    unjudged: float
    """The share of the first ten hits that have no judgment."""
    over_bm25: dict[str, Difference]
    """For each metric."""
    gained: list[Mover]
    lost: list[Mover]


def judged_by_grades(judgments: pa.Table) -> dict[Search, Judged]:
    """As trec_eval reads them: the gain is the grade, and any grade above 0 is relevant."""
    found = _by_search(judgments.append_column("params", pa.repeat("{}", len(judgments))), "grade")
    return {search: Judged(gains, math.ulp(0)) for search, gains in found.items()}


def judged_by_labels(examples: pa.Table) -> dict[Search, Judged]:
    """Labels as judgments that do not favour the ranker which made the log, the most searched query first.

    As they are, any change would seem a loss, for three reasons. A label is low where its document was seldom
    examined: so it is divided by its confidence, and the log's mean stands in only below FAINT. It is low at
    low ranks: so the share BIAS of that trend is taken out. And only the old ranker's documents have labels:
    so the others are passed over.

    Thin labels lean to the old order all the same, so rare queries serve only where too few are common.

    The gain is then a label's lead over the query's lowest, and half of the greatest lead is relevant.
    """
    examples = examples.sort_by([("searches", "descending")])
    relevance, confidence = (examples[name].to_numpy() for name in ("relevance", "confidence"))
    mean, usual = relevance.sum() / (confidence.sum() or 1), usual_at_rank(examples)
    trend = np.divide(usual, mean, out=np.ones(len(usual)), where=usual > 0)
    fair = (relevance / trend**BIAS + (FAINT - confidence).clip(0) * mean) / confidence.clip(FAINT)
    judged, from_clicks = dict[Search, Judged](), "clicks" in examples["source"].unique().to_pylist()
    rare = _by_search(
        examples.filter((pc.field("searches") < COMMON) & (pc.field("source") == "clicks")), "searches"
    )
    for search, labels in _by_search(examples.append_column("fair", pa.array(fair)), "fair").items():
        lowest, highest = min(labels.values()), max(labels.values())
        if highest > lowest and not (search in rare and len(judged) >= ENOUGH_QUERIES):
            gains = {doc: label - lowest for doc, label in labels.items()}
            judged[search] = Judged(gains, (highest - lowest) / 2, condensed=from_clicks)
    return judged


def completed(hits: Sequence[str], judged: Judged) -> Sequence[str]:
    """The hits, and after them those documents with click labels that have sunk below DEPTH.

    To pass those over would count their gain as lost, though every better document comes before them.
    """
    sunk = judged.gains.keys() - hits if judged.condensed and len(hits) >= DEPTH else ()
    return [*hits, *sorted(sunk, key=digest)]


def lead(
    judged: Mapping[Search, Judged], ours: Sequence[Run], theirs: Sequence[Run], weights: Floats | None = None
) -> Difference:
    """By how much the mean nDCG of our runs is above that of theirs."""
    means = (
        np.mean([list(map(Judged.ndcg, judged.values(), run)) for run in runs], axis=0)
        for runs in (ours, theirs)
    )
    return Difference.between(next(means), next(means), weights)


def loses(gap: Difference) -> bool:
    """Whether a lead is below 0 by more than noise, or by CLEAR_LOSS."""
    return gap.delta < -CLEAR_LOSS or (gap.high or 0) < 0


def lacking(
    judged: Mapping[Search, Judged],
    ours: Sequence[Run],
    over_bm25: Difference,
    over_incumbent: Difference | None,
    incumbent: str = "the promoted model",
) -> str | None:
    """What these judgments lack as evidence for promoting the model that gave our runs; None if nothing.

    Labels from BM25's own log understate any gain over it, so there a lead need only rule out a clear loss.
    """
    if (queries := len({query for query, _ in judged})) < FEWEST_QUERIES:
        return (
            f"only {plural(queries, 'judged query')} can test it, and it takes {FEWEST_QUERIES}. Collect more"
        )
    known = max(np.mean(list(map(Judged.judged_share, judged.values(), run))) for run in ours)
    if known < 0.5 and any(each.condensed for each in judged.values()):
        return f"nobody has judged {1 - known:.0%} of its first results. Collect clicks on today's documents"
    for rival, gap, least in (("BM25", over_bm25, -CLEAR_LOSS), (incumbent, over_incumbent, LEAST_LEAD)):
        if gap and (gap.delta <= 0 or gap.low is None or gap.low <= least):
            interval = f"{gap.delta:+.3f} [{gap.low or 0:+.3f}, {gap.high or 0:+.3f}]"
            return f"its lead over {rival} in nDCG, {interval}, may be noise. Collect more"
    return None


def score_runs(judged: Mapping[Search, Judged], runs: Mapping[str, Run]) -> list[RankerScores]:
    """`runs` has `bm25`, and follows the order of `judged`."""
    values = {
        name: {
            metric: np.array([measure(each, hits) for each, hits in zip(judged.values(), run, strict=True)])
            for metric, measure in _METRICS.items()
        }
        for name, run in runs.items()
    }
    queries, scores = [query for query, _ in judged], []
    for name, own in values.items():
        gaps = own["ndcg"] - values["bm25"]["ndcg"]
        movers = [Mover(queries[at], float(gaps[at])) for at in np.argsort(-gaps, kind="stable")]
        shown = [
            doc in each.gains
            for each, hits in zip(judged.values(), runs[name], strict=True)
            for doc in hits[:CUTOFF]
        ]
        scores.append(
            RankerScores(
                name,
                **{metric: float(each.mean()) for metric, each in own.items()},
                unjudged=shown.count(False) / max(1, len(shown)),
                over_bm25={metric: Difference.between(own[metric], values["bm25"][metric]) for metric in own},
                gained=[mover for mover in movers[:MOVERS] if mover.delta > 0],
                lost=[mover for mover in movers[::-1][:MOVERS] if mover.delta < 0],
            )
        )
    return scores


def _by_search(table: pa.Table, column: str) -> dict[Search, dict[str, float]]:
    found = defaultdict[Search, dict[str, float]](dict)
    for query, params, doc, value in zip(
        *(table[name].to_pylist() for name in ("query", "params", "doc", column)), strict=True
    ):
        found[query, params][doc] = value
    return found
