"""Feature values from a real engine: in shared searches, beside faults, and after an interruption."""

import shutil
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest

from esltr import EsltrError, Project
from esltr.cluster.batches import Searches
from esltr.commands.log import feature_values
from esltr.core import progress
from esltr.core.tables import matrix_of
from esltr.features import cache
from esltr.features.files import write_featureset
from esltr.scoring import named
from esltr.scoring.featureset import Feature, FeatureSet
from tests.gateway import shop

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


def logged(url, folder, queries, index=INDEX, features=shop.FEATURES):
    """Each query has some documents of its own, some of its neighbours', and one that is gone."""
    folder.mkdir(exist_ok=True)
    write_featureset(folder / "features.yaml", features)
    project = shop.project(folder, url, index, "local", promote=False, featureset="features.yaml")
    pairs = [
        {"query": query, "doc": doc}
        for number, query in enumerate(queries)
        for doc in ["gone", *(f"{doc:03}" for doc in range(10 * number, 10 * number + 25))]
    ]
    return feature_values(project, pa.Table.from_pylist(pairs))


def test_shared_searches_are_fewer_and_give_the_same_values(url, tmp_path, monkeypatch):
    monkeypatch.setattr(Searches, "one_by_one", lambda *_: True)
    sizes, request = [], named.NamedLogger.request
    monkeypatch.setattr(
        named.NamedLogger, "request", lambda *given: sizes.append(len(given[2])) or request(*given)
    )
    shared = logged(url, tmp_path / "shared", QUERIES)
    assert max(sizes) == named.MOST_QUERIES
    monkeypatch.setattr(named, "MOST_QUERIES", 1)
    alone = logged(url, tmp_path / "alone", QUERIES)
    assert shared == alone
    assert (len(shared.table), shared.missing_docs) == (25 * len(QUERIES), len(QUERIES))
    assert len(np.unique(matrix_of(shared.table, ["title"]))) > 20


def test_a_query_that_is_too_long_costs_its_neighbours_nothing(url, tmp_path):
    endless = "m " + " ".join(f"w{number}" for number in range(70_000))
    found = logged(url, tmp_path / "long", [*QUERIES, endless])
    assert found.table == logged(url, tmp_path / "plain", QUERIES).table
    assert found.too_long == 25
    assert logged(url, tmp_path / "long", [*QUERIES, endless]).fetched == ()
    with pytest.raises(EsltrError, match="more words than the cluster takes"):
        Project(tmp_path / "long").search(endless, "bm25")


def test_an_id_that_two_indices_hold_is_refused(url, tmp_path):
    shop.stock(url, f"{INDEX}-copy")
    with pytest.raises(EsltrError, match=r"two documents in .* have the id '\d+'"):
        logged(url, tmp_path / "twice", QUERIES, f"{INDEX}*")


def test_the_feature_and_the_query_that_the_cluster_refuses_are_named(url, tmp_path):
    parsed = Feature("parsed", {"query_string": {"query": "{{keywords}}", "default_field": "title"}})
    with pytest.raises(EsltrError, match=r"'parsed'.* for the query 'oak \('"):
        logged(url, tmp_path, ["lamp", "oak (", "red"], features=FeatureSet((*shop.FEATURES, parsed)))


@pytest.mark.parametrize("seconds", [0, 3600], ids=["as time passes", "at the end"])
def test_an_interruption_keeps_what_was_answered(url, tmp_path, monkeypatch, seconds):
    totals, files = [], []

    class Impatient(progress.Listener):
        @contextmanager
        def task(self, description, total):
            done = iter(range(1, 100))

            def advance(_):
                if next(done) == 7:
                    files.extend(tmp_path.rglob("*.parquet"))
                    raise KeyboardInterrupt

            totals.append(total)
            yield advance

    monkeypatch.setattr(cache, "SAVE_SECONDS", seconds)
    with progress.listening(Impatient()):
        with pytest.raises(KeyboardInterrupt):
            logged(url, tmp_path / "cut", QUERIES)
        resumed = logged(url, tmp_path / "cut", QUERIES)
    assert totals == [1, len(QUERIES), len(QUERIES) - 7]
    assert len(files) == (1 if seconds else 8)
    assert resumed.table == logged(url, tmp_path / "whole", QUERIES).table


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-20], lambda data: b"", lambda data: data[:60] + bytes(40) + data[100:]],
    ids=["truncated", "emptied", "overwritten"],
)
def test_what_a_damaged_cache_held_is_logged_again(url, tmp_path, damage):
    whole = logged(url, tmp_path, QUERIES)
    for file in tmp_path.rglob("*.parquet"):
        file.write_bytes(damage(file.read_bytes()))
    assert logged(url, tmp_path, QUERIES) == whole
    assert logged(url, tmp_path, QUERIES).fetched == ()


def test_a_cache_that_is_deleted_on_the_way_costs_no_row(url, tmp_path, monkeypatch):
    class Tidier(progress.Listener):
        @contextmanager
        def task(self, description, total):
            yield lambda _: shutil.rmtree(tmp_path / "tidied/workspace/feature-cache", ignore_errors=True)

    monkeypatch.setattr(cache, "SAVE_SECONDS", 0)
    logged(url, tmp_path / "tidied", QUERIES[:3])
    with progress.listening(Tidier()):
        found = logged(url, tmp_path / "tidied", QUERIES)
    assert (found.table, found.too_long) == (logged(url, tmp_path / "whole", QUERIES).table, 0)
