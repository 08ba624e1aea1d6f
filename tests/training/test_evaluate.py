"""Labels from a ranker's own log must not make that ranker look the best."""

import json
from random import Random

import pyarrow as pa
import pytest

import esltr
from esltr.core.settings.training import TrainingSettings
from esltr.core.tables import read_table
from esltr.sandbox.simulate import Traffic
from esltr.training.evaluate import DEPTH, completed, judged_by_labels, lacking, lead, loses, score_runs
from esltr.training.examples import from_clicks
from esltr.training.metrics import Judged

DOCS = [f"d{number}" for number in range(30)]


def ranked(truth, noise, seed):
    chance = Random(seed)
    return {
        query: sorted(DOCS, key=lambda doc: chance.gauss(-wanted.get(doc, 0), noise))
        for query, wanted in truth.items()
    }


@pytest.mark.parametrize("searcher", ["position", "cascade", "trust"])
def test_held_out_clicks_tell_a_better_ranker_from_a_worse(tmp_path, searcher):
    chance = Random(0)
    truth = {f"q{number}": dict.fromkeys(chance.sample(DOCS, 3), 1.0) for number in range(600)}
    old, better, worse = ranked(truth, 0.5, 1), ranked(truth, 0.35, 2), ranked(truth, 1.5, 3)
    searches = Traffic.drawn(truth, 12_000, searcher, 0).search_log({query: old[query][:10] for query in old})
    lines = [json.dumps({key: search[key] for key in ("query", "hits", "clicks")}) for search in searches]
    (tmp_path / "log.jsonl").write_text("\n".join(lines))
    labels = read_table(esltr.label(tmp_path / "log.jsonl", tmp_path / "labels.parquet").output, "label")

    judged = judged_by_labels(from_clicks(labels, TrainingSettings()))
    old, better, worse = ([ranker[query] for query, _ in judged] for ranker in (old, better, worse))
    _, gained = score_runs(judged, {"bm25": old, "better": better})
    assert gained.over_bm25["ndcg"].low > 0
    assert gained.unjudged > 0.4
    assert [loses(lead(judged, [run], [old])) for run in (worse, better, old)] == [True, False, False]


def test_a_result_that_is_no_longer_shown_gets_no_benefit_of_the_doubt():
    """A label is its rate times its confidence. The rare ones are from a ranker that was replaced."""
    rates = {"good": (0.6, 0.9), "poor": (0.05, 0.9), "good, rare": (0.6, 0.2), "poor, rare": (0.05, 0.2)}
    shared = {"query": "q", "params": "{}", "searches": 50, "rank": 3.0}
    rows = [
        shared | {"doc": doc, "relevance": rate * sure, "confidence": sure}
        for doc, (rate, sure) in rates.items()
    ]
    (judged,) = judged_by_labels(from_clicks(pa.Table.from_pylist(rows), TrainingSettings())).values()
    assert judged.gains == pytest.approx({"good": 0.55, "poor": 0, "good, rare": 0.55, "poor, rare": 0})


def evidence(queries=60, better=60, new=0, page=10, promoted=None):
    """BM25 has the best result second.

    The model puts it first for `better` queries, under `new` unseen ones.
    """
    shown = DOCS[:page]
    judged = {
        (f"q{number}", "{}"): Judged({doc: doc == "d1" for doc in shown}, condensed=True)
        for number in range(queries)
    }

    def run(mended):
        orders = [["d1", "d0"] if number < mended else ["d2", "d0", "d1"] for number in range(queries)]
        return [[*dict.fromkeys([*DOCS[20 : 20 + new], *order, *DOCS[:20]])] for order in orders]

    over_promoted = promoted and lead(judged, [run(better)], [run(promoted)])
    return lacking(judged, [run(better)], lead(judged, [run(better)], [[shown] * queries]), over_promoted)


@pytest.mark.parametrize("case", [{}, {"page": 3}, {"new": 2}, {"queries": 20}, {"promoted": 40}])
def test_a_clear_lead_on_judged_results_is_evidence(case):
    assert evidence(**case) is None


@pytest.mark.parametrize(
    ("case", "lack"),
    [
        ({"queries": 8}, "only 8 judged queries"),
        ({"queries": 500, "better": 500, "new": 10}, "nobody has judged 100%"),
        ({"new": 5}, "nobody has judged 65%"),
        ({"better": 17}, "lead over BM25"),
        ({"promoted": 59}, "lead over the promoted model"),
        ({"promoted": 60}, "lead over the promoted model"),
    ],
)
def test_what_is_lacking_is_named(case, lack):
    assert lack in evidence(**case)


def test_to_sink_poor_results_far_down_is_no_loss():
    judged = Judged({"good": 1.0, "fair": 0.6, "poor": 0.5, "worst": 0.0}, condensed=True)
    unseen = [f"unseen {number}" for number in range(DEPTH - 1)]
    shown, sinking = ["poor", "worst", "fair", "good"], completed(["good", *unseen], judged)
    assert judged.ndcg(["good", *unseen]) < judged.ndcg(shown) < 0.9 < judged.ndcg(sinking)
    assert completed(["good"], judged) == ["good"]  # a short list was not cut, so it lacks the others
