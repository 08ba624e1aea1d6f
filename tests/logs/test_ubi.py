"""User Behavior Insights: its traps, its public sample, and its indices on a real server."""

import json
from collections import Counter

import pyarrow.parquet as pq
import pytest
import requests

from esltr import Project
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.commands.label import labels_are_current
from esltr.core.errors import ClusterError, InputError
from esltr.logs import ubi
from tests.logs import files
from tests.logs.files import labelled, ledger, read, save


def asked(id, text, hits, second=0, **more):
    return {"query_id": id, "user_query": text, "query_response_hit_ids": hits, **at(second), **more}


def did(action, id, doc, second=1):
    about = {"object": {"object_id": doc}}
    return {"query_id": id, "action_name": action, "event_attributes": about, **at(second)}


def at(second):
    return {"timestamp": f"2025-03-13T09:30:{second:02}Z"}


def test_the_ledger_has_all_that_is_left_out(tmp_path):
    records = [asked("a", "lamp", ["1", "2"])] * 2 + [did("click", "a", "2")] * 2
    records += [
        did("hover", "a", "1"),
        did("click", "a", "9"),
        did("click", "b", "1"),
        did("click", None, "1"),
    ]
    result, labels = labelled(tmp_path, save(tmp_path / "log.jsonl", records))
    assert labels["clicks"].to_pylist() == [0, 1]
    assert ledger(result) == {
        ("clicks outside a search", "clicks"): 1,
        ("events of other types", "rows"): 1,
        ("repeated events", "rows"): 1,
        ("orphan clicks", "clicks"): 1,
        ("clicks on documents not shown", "clicks"): 1,
        ("repeated clicks", "clicks"): 1,
    }


def test_clicks_are_in_the_order_of_time_and_have_the_names_that_the_config_gives(tmp_path):
    records = [asked("a", "lamp", ["1", "2", "3"]), did(" Open", "a", "1", 9), did("open", "a", 3, 4)]
    log = save(tmp_path / "log.jsonl", [*records, did("click", "a", "2")])
    assert read(log, "clicks", click_actions=["open"]) == [(["3", "1"],)]


def test_one_id_for_two_texts_is_two_searches(tmp_path):
    records = [asked("a", "la", ["1"]), asked("a", "lamp", ["1", "2"], 5), did("click", "a", "1", 7)]
    assert sorted(read(save(tmp_path / "log.jsonl", records))) == [
        ("la", ["1"], []),
        ("lamp", ["1", "2"], ["1"]),
    ]


def test_older_releases_of_ubi(tmp_path):
    """They name the hits otherwise, have an object as the ordinal, and the session among the attributes."""
    old = {"query_id": "a", "user_query": "lamp", "query_response_object_ids": ["1", "2"], **at(0)}
    seen = [did("impression", "b", doc) for doc in "789"]
    for event, index in zip(seen, (10, 2, 3), strict=True):
        event["event_attributes"] |= {"position": {"ordinal": {"index": index}}, "session_id": "s"}
    log = save(tmp_path / "log.jsonl", [old, asked("b", "rug", None), *seen])
    assert sorted(read(log, "query, hits, session")) == [
        ("lamp", ["1", "2"], None),
        ("rug", ["8", "9", "7"], "s"),
    ]


def test_later_pages_of_one_query_id_are_one_search(tmp_path):
    pages = [(9, "56"), (0, "12"), (4, "34"), (12, "12")]
    records = [asked("a", "lamp", list(hits), second) for second, hits in pages]
    assert read(save(tmp_path / "log.jsonl", [*records, did("click", "a", "5", 10)])) == [
        ("lamp", list("123456"), ["5"])
    ]


def test_cart_and_purchase_events_are_conversions(tmp_path):
    bought = did("purchase", None, "2", 50) | {"session_id": "s"}
    bought["event_attributes"]["object"] |= {"transaction_id": "t", "object_detail": {"price": 59.9}}
    records = [asked("a", "lamp", ["1", "2"]), did("click", "a", "2") | {"session_id": "s"}]
    log = save(tmp_path / "log.jsonl", [*records, did("add_to_cart", "a", "1", 9), bought, bought | at(55)])
    assert read(log, "conversions") == [([("add_to_cart", "1", None), ("purchase", "2", 59.9)],)]


def test_query_attributes_give_template_parameters(tmp_path):
    log = save(tmp_path / "log.jsonl", [asked("a", "lamp", ["1"], query_attributes={"country": "de"})])
    assert read(log, "params", {"country": "us"}) == [('{"country":"de"}',)]


def test_every_click_of_the_public_sample_is_used_or_in_the_ledger(data, tmp_path):
    sample = data / "ubi" / "ubi_queries_events.ndjson"
    records = list(map(json.loads, sample.read_text().splitlines()))[1::2]
    about = [(each.get("event_attributes") or {}).get("object") or {} for each in records]
    actions = Counter(
        each.get("action_name") for each, it in zip(records, about, strict=True) if it.get("object_id")
    )
    result, _ = labelled(tmp_path, sample)
    lost = sum(count for (_, unit), count in ledger(result).items() if unit == "clicks")
    assert result.clicks_used > 0
    clicks = actions["click"] + actions["item_click"]
    assert clicks <= result.clicks_used + lost <= clicks + result.conversions_used  # a cart needs no click
    assert result.conversions_used > 0


@pytest.fixture
def indexed(engine, tmp_path):
    """Gives a project whose click log is these records, in two indices."""
    cluster, names = Cluster(Endpoint(engine)), ("test-ubi-queries", "test-ubi-events")

    def clear():
        for name in names:
            cluster.request("DELETE", f"/{name}", allow=(404,))

    def index(*parts):
        for name, records in zip(names, parts, strict=True):
            settings = {"number_of_shards": 2, "number_of_replicas": 0}
            cluster.request("PUT", f"/{name}", {"settings": settings, "mappings": {"dynamic": False}})
            lines = files.as_lines(line for record in records for line in ({"index": {}}, record))
            assert not requests.post(
                f"{engine}/{name}/_bulk?refresh", lines, headers={"Content-Type": "application/x-ndjson"}
            ).json()["errors"]
        config = {"cluster": engine, "index": "none", "query": {"match_all": {}}, "featureset": "none"}
        return Project(
            save(tmp_path / "esltr.yaml", json.dumps(config | {"clicks": "ubi:" + ",".join(names)}))
        )

    clear()
    yield index
    clear()


def test_indices_give_the_labels_that_files_do(indexed, tmp_path, monkeypatch):
    monkeypatch.setattr(ubi, "SCROLL_SIZE", 200)
    queries, events = files.ubi(files.searches(dwell=False), impressions=True)
    project, (from_files, _) = (
        indexed(queries, events),
        labelled(tmp_path, save(tmp_path / "a", queries + events)),
    )
    assert pq.read_table(project.label().output) == pq.read_table(from_files.output)
    assert labels_are_current(project)
    project.cluster.request("POST", "/test-ubi-events/_doc?refresh=true", events[0])
    assert not labels_are_current(project)
    with pytest.raises(ClusterError, match="test-ubi-absent"):
        project.label("ubi:test-ubi-absent")


def test_the_public_sample_in_indices(indexed, data, tmp_path):
    sample = data / "ubi" / "ubi_queries_events.ndjson"
    records = list(map(json.loads, sample.read_text().splitlines()))[1::2]
    project = indexed(*([r for r in records if ("action_name" in r) == event] for event in (False, True)))
    assert pq.read_table(project.label().output) == pq.read_table(labelled(tmp_path, sample)[0].output)


def test_indices_need_a_project(tmp_path):
    with pytest.raises(InputError, match="Run this in a project"):
        labelled(tmp_path, "ubi:")
