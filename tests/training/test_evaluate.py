"""Labels from a ranker's own log must not make that ranker look the best."""

import json
from random import Random

import pytest

import esltr
from esltr.core.settings.training import TrainingSettings
from esltr.core.tables import read_table
from esltr.sandbox.simulate import Traffic
from esltr.training.evaluate import judged_by_labels, loses, score_runs
from esltr.training.examples import from_clicks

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
    assert loses(judged, [worse], [old])
    assert not loses(judged, [better], [old])
    assert not loses(judged, [old], [old])
