"""What `train` makes of tables whose truth is known: the objective, and judged documents out of reach."""

import numpy as np
import pyarrow as pa

from esltr.core.settings.training import TrainingSettings
from esltr.core.tables import FEATURE_PREFIX, write_table
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.training.dataset import Dataset, TrainingData
from esltr.training.fit import RANKING, Trainer
from esltr.training.train import train

QUERIES, PAGE = 400, 10
SETTINGS = TrainingSettings(tune_seconds=0, max_trees=30)
RANK = np.tile(np.arange(1.0, PAGE + 1), QUERIES)


def table(relevance, source, **features):
    rows = np.arange(QUERIES * PAGE)
    fixed = {"params": "{}", "confidence": 1.0, "searches": 1, "source": source}
    return pa.table(
        {
            "query": [f"q{row // PAGE:03}" for row in rows],
            "doc": rows.astype(str),
            "relevance": relevance,
            "rank": pa.array(RANK, mask=np.full(len(rows), source != "clicks")),
            "first_seen": pa.nulls(len(rows), pa.timestamp("us", "UTC")),
            **{name: [value] * len(rows) for name, value in fixed.items()},
            **{FEATURE_PREFIX + name: np.float32(values) for name, values in features.items()},
        }
    )


def test_to_copy_the_old_order_earns_less_merit_than_ndcg():
    random = np.random.default_rng(0)
    good = random.random(len(RANK))
    dataset = Dataset.of(table(good / RANK**0.6, "clicks", good=good), SETTINGS)
    (copied, copied_merit), (true, true_merit) = (np.mean(dataset.measured(s), axis=1) for s in (-RANK, good))
    assert true_merit - copied_merit > max(true - copied, 0) + 0.03


def test_judged_documents_that_the_site_does_not_find_teach_nothing(tmp_path):
    """The best documents have no word of the query. Among the others, a higher score is better."""
    score = np.where(RANK <= 4, 0, PAGE + 1 - RANK)
    write_table(file := tmp_path / "features", table(np.where(score, score / 10, 1), "judgments", bm25=score))
    trainer = Trainer(TrainingData(file, 0, SETTINGS, site_score="bm25"))
    trained = train(trainer, FeatureSet((Feature("bm25", {}),)), None)
    assert trained.params["objective"] == RANKING
    assert (np.diff(trained.model.score(np.float32([[1], [3], [6]]))) > 0).all()


def test_a_good_old_ranker_is_not_unlearnt_where_labels_have_taken_its_merit_for_bias(tmp_path):
    """Only the clicks' confidence and the order of results without any still tell of the old ranker."""
    random = np.random.default_rng(0)
    rating, confidence = random.random(len(RANK)), 0.2 / RANK**0.7
    clicked = random.random(len(RANK)) < 0.25 * (0.7 + 0.6 * rating) / RANK**0.7
    labels = table(0.1 * clicked + 0.01 / RANK, "clicks", bm25=-RANK, rating=rating)
    labels = labels.set_column(labels.column_names.index("confidence"), "confidence", pa.array(confidence))
    write_table(file := tmp_path / "features", labels)
    features = FeatureSet((Feature("bm25", {}), Feature("rating", {})))
    model = train(Trainer(TrainingData(file, 0, SETTINGS)), features, None).model
    first_and_poor, last_and_good = model.score(np.float32([[-1, 0.1], [-10, 0.9]]))
    assert first_and_poor > last_and_good
