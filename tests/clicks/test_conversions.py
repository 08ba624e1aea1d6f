"""Conversions move labels as far as they tell results apart, and no further."""

import numpy as np
import pyarrow as pa
import pytest

from scripts.click_logs import World
from tests.clicks.test_dbn import labels_of

WORLD = World.graded(200)


def relevance(folder, searches, chances=None):
    """The labels, where a click on each document has these chances of each type of conversion in turn."""
    query, shown, clicked = WORLD.search(searches)
    log, random, reached, made = WORLD.table(query, shown, clicked), np.random.default_rng(0), clicked, []
    for type, chance in (chances or {}).items():
        reached = reached & (
            random.random(shown.shape) < np.broadcast_to(chance, WORLD.relevance.shape)[query]
        )
        docs = WORLD.table(query, shown, reached)["clicks"].to_pylist()
        made.append([[{"doc": doc, "type": type} for doc in each] for each in docs])
    if made:
        log = log.append_column(
            "conversions", pa.array([[e for each in row for e in each] for row in zip(*made, strict=True)])
        )
    labels, found = labels_of(log, folder)[1], np.zeros(WORLD.relevance.shape)
    found[WORLD.place(labels)] = labels["relevance"].to_numpy()
    return found


SELLS = np.random.default_rng(1).random(WORLD.relevance.shape) < 0.5


@pytest.mark.parametrize(
    "chances",
    [{"purchase": np.where(SELLS, 0.15, 0.01)}, {"add_to_cart": 0.3, "purchase": np.where(SELLS, 0.6, 0.05)}],
    ids=["purchases", "carts that are left"],
)
def test_a_result_that_sells_rises_above_one_that_is_only_clicked(tmp_path, chances):
    plain, informed = (relevance(tmp_path, 60_000, each) for each in (None, chances))
    assert informed[SELLS].sum() / plain[SELLS].sum() > 1.5 * informed[~SELLS].sum() / plain[~SELLS].sum()


@pytest.mark.parametrize(
    ("searches", "chance"), [(3000, 0.01), (3000, 0.05), (40_000, 0.002), (40_000, 0.05)]
)
def test_sparse_purchases_that_say_nothing_add_no_noise(tmp_path, searches, chance):
    plain, noisy = (
        np.corrcoef(relevance(tmp_path, searches, each).ravel(), WORLD.attractiveness.ravel())[0, 1]
        for each in (None, {"purchase": chance})
    )
    assert noisy > plain - 0.01
