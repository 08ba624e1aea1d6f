"""Fields that a nightly job computed from the log are found, and honest ones are not, however good."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from esltr.core.tables import FEATURE_PREFIX
from esltr.training.leaks import leaking


def world(seed, queries, documents, searches):
    """Labels, and features of which some know the truth and others the clicks."""
    chance = np.random.default_rng(seed)
    doc = np.concatenate([chance.choice(documents, 10, replace=False) for _ in range(queries)])
    rank, quality = np.tile(np.arange(1, 11), queries), chance.beta(2, 3, documents)
    views = np.repeat(searches(chance, queries), 10)
    appeal = quality[doc] * chance.uniform(0.6, 1, len(doc))
    earlier, later = (chance.binomial(part, appeal / rank**0.7) for part in (views // 4, views - views // 4))
    clicks, elsewhere = earlier + later, chance.binomial(views, appeal / rank**0.7)

    def total(values):
        return np.bincount(doc, values, documents)[doc]

    honest = {
        "quality": quality[doc],
        "truth": appeal / rank**0.7,
        "place": -rank,
        "last_years_clicks": total(elsewhere),
        "constant": np.ones(len(doc)),
    }
    leaks = {
        "click_through": np.round(total(clicks) / total(views), 3),
        "log_clicks": np.log1p(total(clicks)),
        "smoothed": (total(clicks) + 1) / (total(views) + 20),
        "for_this_query": clicks / views * rank**0.7,
    }
    keys = {"query": np.repeat(np.arange(queries), 10).astype(str), "params": ["{}"] * len(doc), "doc": doc}
    labels = pa.table(keys | {"views": views, "clicks": clicks, "rank": rank.astype(float)})
    values = {FEATURE_PREFIX + name: np.float32(each) for name, each in (honest | leaks).items()}
    return pa.table(keys | values), labels, list(honest), list(leaks)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("queries", "documents", "searches"),
    [
        (150, 100_000, lambda chance, count: np.full(count, 12)),
        (3000, 4000, lambda chance, count: np.minimum(2 + chance.zipf(1.8, count), 5000)),
        (600, 1500, lambda chance, count: chance.integers(3, 40, count)),
    ],
    ids=["a query for each document", "a long tail", "documents of many queries"],
)
def test_only_features_that_saw_the_clicks_leak(seed, queries, documents, searches):
    logged, labels, honest, leaks = world(seed, queries, documents, searches)
    assert leaking(logged, labels, honest + leaks) == leaks


def test_a_small_log_nearly_always_shows_a_leak_and_never_a_false_one():
    found = Counter()
    for seed in range(50):
        logged, labels, honest, _ = world(seed, 60, 300, lambda chance, count: chance.integers(5, 80, count))
        found.update(leaking(logged, labels, [*honest, "click_through"]))
    assert list(found) == ["click_through"]
    assert found["click_through"] >= 45
