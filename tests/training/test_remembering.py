"""The click memory, from simulated logs of a site whose trees know a little and whose clicks know more."""

import json
from dataclasses import replace
from datetime import timedelta
from random import Random

import numpy as np
import pyarrow as pa
import pytest

import esltr
from esltr.core.tables import FEATURE_PREFIX, read_table
from esltr.sandbox.simulate import Traffic
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.model import Model
from esltr.scoring.trees import split
from esltr.training.metrics import Judged
from esltr.training.remembering import late_labels, memory_of, prior_of

DOCS = [f"d{number}" for number in range(10)]
LEAVES = [{"leaf": value, "cover": 1.0} for value in (0.0, 0.3)]
MODEL = Model.of(
    [split("text", step / 4, LEAVES) for step in range(-4, 8)], FeatureSet((Feature("text", {}),))
)


def wishes(seed):
    chance = Random(seed)
    return {f"lamps {number}": dict.fromkeys(chance.sample(DOCS, 2), 1.0) for number in range(300)}


def text_scores(truth):
    chance = Random(0)
    return {
        query: np.float32([chance.gauss(wanted.get(doc, 0), 1) for doc in DOCS])
        for query, wanted in truth.items()
    }


def learnt(folder, texts, *periods, searcher="position"):
    """The labels and the prior, from 20,000 searches for each truth and day."""
    pages = {query: [DOCS[at] for at in np.argsort(-scores)] for query, scores in texts.items()}
    rows = [
        row | {"time": (row["time"] + timedelta(day)).isoformat(), "session": f"{day}{row['session']}"}
        for truth, day in periods
        for row in Traffic.drawn(truth, 20_000, searcher, 0).search_log(pages)
    ]
    rows += [
        {"query": "my own name", "hits": DOCS, "clicks": ["d9"], "session": f"me{n % 2}"} for n in range(9)
    ]
    (folder / "log.jsonl").write_text("\n".join(json.dumps(row | {"source": None}) for row in rows))
    labels = read_table(esltr.label(folder / "log.jsonl", folder / "labels.parquet").output, "label")
    pairs = [
        {"query": query, "params": "{}", "doc": doc, f"{FEATURE_PREFIX}text": float(score)}
        for query, scores in texts.items()
        for doc, score in zip(DOCS, scores, strict=True)
    ]
    return labels, prior_of(MODEL, pa.Table.from_pylist(pairs), labels)


def ndcg(memory, texts, truth):
    values = []
    for query, text in texts.items():
        scores, recalled = (
            MODEL.score(text[:, None]),
            memory and memory.recall(query.upper().replace("S", "")),
        )
        scores = recalled.applied(scores, DOCS) if recalled else scores
        assert scores.min() >= 0.999
        values.append(Judged(truth[query]).ndcg([DOCS[at] for at in np.argsort(-scores)]))
    return np.mean(values)


@pytest.mark.parametrize("searcher", ["position", "cascade"])
def test_the_memory_mends_the_trees_for_any_spelling_and_keeps_no_rare_query(tmp_path, searcher):
    truth = wishes(0)
    labels, prior = learnt(tmp_path, texts := text_scores(truth), (truth, 0), searcher=searcher)
    memory = memory_of(labels, prior, "english")
    assert ndcg(memory, texts, truth) > ndcg(None, texts, truth) + 0.08
    assert "my own name" in labels["query"].to_pylist() and memory.recall("my own name") is None
    assert b"lamp" not in memory.content
    assert memory_of(labels.sort_by("doc"), prior, "english").name == memory.name


def test_old_clicks_fade_and_the_early_memory_knows_nothing_of_the_late_ones(tmp_path):
    old, new = wishes(0), wishes(1)
    labels, prior = learnt(
        tmp_path, texts := text_scores(old), *((old, day) for day in range(0, 56, 14)), (new, 200)
    )
    memory, early = (memory_of(labels, prior, "english", period) for period in ("faded", "early"))
    assert ndcg(memory, texts, new) > ndcg(None, texts, new) + 0.1
    assert ndcg(early, texts, new) < ndcg(memory, texts, new) - 0.1
    best = late_labels(labels).sort_by([("relevance", "descending")])[:50].to_pylist()
    assert sum(row["doc"] in new[row["query"]] for row in best) >= 45  # by chance, 10


def test_a_document_that_other_queries_want_rises_where_its_own_clicks_are_few(tmp_path):
    chance = Random(0)
    truth = {f"lamps {number}": {"d0": 1.0, chance.choice(DOCS): 1.0} for number in range(2000)}
    labels, prior = learnt(tmp_path, texts := text_scores(truth), (truth, 0))
    both, own = (memory_of(labels, each, "english") for each in (prior, replace(prior, overall=0)))
    assert prior.overall > 0.5
    assert ndcg(both, texts, truth) > ndcg(own, texts, truth) + 0.02
