"""Queries that share a search get the values that each would get alone."""

import numpy as np
import pyarrow as pa
import pytest

from esltr import EsltrError
from esltr.core.tables import matrix_of
from esltr.features.files import write_featureset
from esltr.scoring import loggers
from tests.live import shop

INDEX = "test-fetching"
QUERIES = [
    "lamp",
    "red lamp",
    "oak chair",
    "tall desk",
    "brass",
    "small red oak",
    "owl",
    shop.HOSTILE,
    "none",
]


@pytest.fixture(scope="module")
def url(engine):
    shop.stock(engine, INDEX, shards=2)
    return engine


def logged(url, folder, queries, index=INDEX):
    """Each query has some documents of its own, some of its neighbours', and one that is gone."""
    folder.mkdir()
    write_featureset(folder / "features.yaml", shop.FEATURES)
    project = shop.project(folder, url, index, "local", promote=False, featureset="features.yaml")
    pairs = [
        {"query": query, "doc": doc}
        for number, query in enumerate(queries)
        for doc in ["gone", *(f"{doc:03}" for doc in range(10 * number, 10 * number + 25))]
    ]
    return project.feature_values(pa.Table.from_pylist(pairs))


def test_shared_searches_are_fewer_and_give_the_same_values(url, tmp_path, monkeypatch):
    sizes, request = [], loggers.NamedLogger.request
    monkeypatch.setattr(
        loggers.NamedLogger, "request", lambda *given: sizes.append(len(given) - 2) or request(*given)
    )
    shared = logged(url, tmp_path / "shared", QUERIES)
    assert max(sizes) == loggers.MOST_TURNS
    monkeypatch.setattr(loggers, "MOST_TURNS", 1)
    alone = logged(url, tmp_path / "alone", QUERIES)
    assert shared == alone
    assert (len(shared.table), shared.missing_docs) == (25 * len(QUERIES), len(QUERIES))
    assert len(np.unique(matrix_of(shared.table, ["title"]))) > 20


def test_a_query_that_is_too_long_costs_its_neighbours_nothing(url, tmp_path):
    endless = "m " + " ".join(f"w{number}" for number in range(70_000))
    found = logged(url, tmp_path / "long", [*QUERIES, endless])
    assert found.table == logged(url, tmp_path / "plain", QUERIES).table
    assert found.too_long == 25


def test_an_id_that_two_indices_hold_is_refused(url, tmp_path):
    shop.stock(url, f"{INDEX}-copy")
    with pytest.raises(EsltrError, match=r"two documents in .* have the id '\d+'"):
        logged(url, tmp_path / "twice", QUERIES, f"{INDEX}*")
