"""The client against a server that fails on cue."""

import base64
import json
from contextlib import contextmanager

import pytest

from esltr.cluster.batches import Searches
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.cluster.steps import hits_for
from esltr.core.errors import ClusterError, InputError
from esltr.core.settings.training import LoggingSettings
from tests.servers import loopback
from tests.servers.launch import free_port

JSON = {"content-type": "application/json"}
BUSY = {"error": {"type": "rejected_execution_exception", "reason": "queue is full"}, "status": 429}


@contextmanager
def answering(*replies):
    """A client, and the requests that it sent. The last reply repeats."""
    requests = []

    def answer(request):
        requests.append(request)
        reply = replies[min(len(requests), len(replies)) - 1]
        return (reply[0], JSON, json.dumps(reply[1]).encode()) if reply and len(reply) == 2 else reply

    with loopback.serving(answer) as url:
        yield Cluster(Endpoint.from_environment(url), pauses=(0.001,) * 3), requests


@pytest.mark.parametrize("status", [429, 500, 502, 503, 504])
def test_a_passing_fault_is_tried_again(status):
    with answering((status, BUSY), (status, BUSY), (200, {"n": 1})) as (cluster, requests):
        assert cluster.request("GET", "/") == {"n": 1}
    assert len(requests) == 3


@pytest.mark.parametrize(("status", "tries"), [(429, 4), (400, 1), (401, 1), (404, 1)])
def test_a_lasting_fault_ends_with_its_cause(status, tries):
    with answering((status, BUSY)) as (cluster, requests), pytest.raises(ClusterError, match="queue is full"):
        cluster.request("GET", "/")
    assert len(requests) == tries


def test_a_lost_link_is_tried_again_once_the_cluster_has_answered():
    with answering((200, {}), None, (200, {"n": 2})) as (cluster, _):
        cluster.request("GET", "/")
        assert cluster.request("GET", "/") == {"n": 2}


def test_only_the_searches_pushed_back_are_sent_again():
    first, second, third = ({"hits": {"hits": [n]}} for n in range(3))
    with answering((200, {"responses": [first, BUSY, third]}), (429, BUSY), (200, second)) as (
        cluster,
        requests,
    ):
        searches = Searches(cluster, "films", LoggingSettings(threads=1))
        with searches.each([hits_for({"from": n}) for n in range(3)]) as each:
            assert list(each) == [[0], [1], [2]]
    assert [request.body for request in requests[1:]] == [b'{"from":1}'] * 2


def test_a_node_that_is_down_from_the_start_is_passed_over():
    with loopback.serving(lambda request: (200, JSON, b"{}")) as url:
        cluster = Cluster(Endpoint((f"http://127.0.0.1:{free_port()}", url)), pauses=())
        assert [cluster.request("GET", "/") for _ in range(4)] == [{}] * 4


def test_a_cloud_id_names_its_deployment():
    cloud_id = "shop:" + base64.b64encode(b"cloud.example:9243$0123abcd$kibana").decode()
    assert Cluster(Endpoint.from_environment(cloud_id)).nodes == ["https://0123abcd.cloud.example:9243"]


@pytest.mark.parametrize("address", ["localhost:9200", "shop:bm90aGluZw==", (), ("http://a", "https://b")])
def test_an_address_that_is_neither_urls_nor_a_cloud_id_is_refused(address):
    with pytest.raises(InputError, match="cluster: this should be"):
        Endpoint.from_environment(address)


@pytest.mark.parametrize(
    "reply",
    [
        (200, {"content-type": "text/html"}, b"<h1>Welcome</h1>"),
        (200, JSON, b'{"nodes": '),
        (200, JSON, b"[1]"),
        (404, {"content-type": "text/html"}, b"Not found"),
    ],
)
def test_another_kind_of_server_is_named_as_such(reply):
    with answering(reply) as (cluster, _), pytest.raises(ClusterError, match="Elasticsearch or OpenSearch"):
        _ = cluster.server


def test_a_page_in_place_of_a_search_reply_is_an_error():
    page = (200, {"content-type": "text/html"}, b"Sign in")
    with answering(page) as (cluster, _), pytest.raises(ClusterError, match="Elasticsearch or OpenSearch"):
        cluster.search("films", {})


def test_a_redirect_is_not_followed():
    moved = (302, {"location": "/elsewhere"}, b"")
    with answering(moved) as (cluster, requests), pytest.raises(ClusterError, match="302"):
        cluster.request("GET", "/")
    assert len(requests) == 1


@pytest.mark.parametrize("key", ["id:secret", "aWQ6c2VjcmV0", " aWQ6c2VjcmV0\n"])
def test_an_api_key_is_sent_in_its_encoded_form(key, monkeypatch):
    monkeypatch.setenv("ESLTR_API_KEY", key)
    with answering((200, {})) as (cluster, requests):
        cluster.request("GET", "/")
    assert requests[0].headers["authorization"] == "ApiKey aWQ6c2VjcmV0"


def test_credentials_in_the_url_are_refused_unseen():
    with pytest.raises(InputError, match="ESLTR_PASSWORD") as raised:
        Endpoint.from_environment("http://me:hunter2@127.0.0.1:9200")
    assert "hunter2" not in str(raised.value)
