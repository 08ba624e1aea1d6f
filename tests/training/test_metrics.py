from collections import defaultdict

import ir_measures
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from esltr.training.metrics import Difference, Judged

DOCS = st.sampled_from([f"d{number}" for number in range(30)])


def measured(judged, hits):
    return judged.ndcg(hits), judged.average_precision(hits), judged.reciprocal_rank(hits)


@pytest.mark.parametrize(
    ("qrels", "printed", "level"), [("qrels.test", "out.test.aq", 1), ("qrels.rel_level", "out.test.aql", 2)]
)
def test_metrics_are_those_that_trec_eval_prints(data, qrels, printed, level):
    def rows(name):
        return [line.split() for line in (data / "trec-eval" / name).read_text().splitlines()]

    gains, runs = defaultdict(dict), defaultdict(list)
    for topic, _, doc, grade in rows(qrels):
        gains[topic][doc] = int(grade)
    for topic, _, doc, _, score, *_ in rows("results.test"):
        runs[topic].append((float(score), doc))
    theirs = {(name, topic): value for name, topic, value in rows(printed)}
    assert len(runs) == 3
    for topic, run in runs.items():
        ours = measured(Judged(gains[topic], level), [doc for _, doc in sorted(run, reverse=True)])
        assert [f"{value:.4f}" for value in ours] == [
            theirs[name, topic] for name in ("ndcg_cut_10", "map", "recip_rank")
        ]


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(DOCS, st.integers(0, 4), min_size=1), st.lists(DOCS, unique=True, min_size=1))
def test_metrics_are_those_of_ir_measures(gains, hits):
    wanted = [ir_measures.nDCG @ 10, ir_measures.AP, ir_measures.RR]
    run = {"q": {doc: float(-rank) for rank, doc in enumerate(hits)}}
    theirs = ir_measures.calc_aggregate(wanted, {"q": gains}, run)
    assert measured(Judged(gains), hits) == pytest.approx([theirs[measure] for measure in wanted])


def test_the_interval_is_students_paired_one():
    one, other = np.random.default_rng(0).random((2, 40)).round(1)
    found = Difference.between(one, other)
    assert (found.low, found.high) == pytest.approx(ttest_rel(one, other).confidence_interval())
    assert (found.wins, found.ties, found.losses) == tuple(
        each.sum() for each in (one > other, one == other, one < other)
    )


def test_one_query_has_no_interval():
    assert Difference.between(np.ones(1), np.zeros(1)) == Difference(1, None, None, 1, 0, 0)
