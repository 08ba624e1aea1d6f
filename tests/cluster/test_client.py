"""The client against real servers."""

import elasticsearch as official
import pytest

from esltr.cluster.batches import Searches
from esltr.cluster.client import Cluster, path_of
from esltr.cluster.endpoint import Endpoint
from esltr.cluster.steps import hits_for
from esltr.core.errors import ClusterError
from esltr.core.settings.training import LoggingSettings
from tests.servers import loopback
from tests.servers.launch import free_port

INDEX = "test-cluster-client"


@pytest.fixture(scope="module")
def cluster(engine):
    cluster = Cluster(Endpoint(engine))
    cluster.request("DELETE", f"/{INDEX}", allow=(404,))
    cluster.request("PUT", f"/{INDEX}", {"settings": {"number_of_shards": 3, "number_of_replicas": 0}})
    documents = [{"title": f"film {n}", "votes": n} for n in range(11)] + [{"title": "film"}]
    lines = [line for n, doc in enumerate(documents) for line in ({"index": {"_id": f"a/{n} ?#"}}, doc)]
    cluster.request("POST", f"/{INDEX}/_bulk", lines, {"refresh": "true"})
    yield cluster
    cluster.request("DELETE", f"/{INDEX}")


def test_it_tells_the_engines_apart(opensearch, elasticsearch):
    assert Cluster(Endpoint(opensearch)).server.engine == "opensearch"
    assert Cluster(Endpoint(elasticsearch)).server.engine == "elasticsearch"


def test_it_sees_the_plugin_where_the_server_lists_it(cluster):
    listed = cluster.request("GET", "/_cat/plugins", params={"format": "json"})
    assert cluster.server.plugin == any("ltr" in row["component"] for row in listed)


def test_it_sees_the_plugin(scored):
    server = Cluster(Endpoint(scored.url)).server
    assert server.engine == scored.engine
    assert server.plugin or scored.scorer == "local"


def test_an_id_stays_one_segment_of_the_path(cluster):
    assert cluster.request("GET", path_of(INDEX, "_doc", "a/3 ?#"))["_source"]["votes"] == 3


def together(cluster, index, *bodies):
    searches = Searches(cluster, index, LoggingSettings(threads=1))
    with searches.each([hits_for(body) for body in bodies]) as each:
        return list(each)


def test_searches_in_a_batch_keep_their_order(cluster):
    found = together(cluster, INDEX, *({"query": {"term": {"votes": n}}} for n in (4, 2, 9)))
    assert [hits[0]["_source"]["votes"] for hits in found] == [4, 2, 9]
    assert together(cluster, INDEX) == []


@pytest.mark.parametrize("send", [Cluster.search, lambda c, index, body: together(c, index, {}, body)])
@pytest.mark.parametrize(
    ("index", "query", "cause"),
    [
        ("test-no-such-index", {"match_all": {}}, "no such index"),
        (INDEX, {"term": {"votes": "many"}}, "many"),
        (INDEX, {"mtach": {}}, "mtach"),
        # One shard of three fails, which the server would by default pass off as a whole answer.
        (INDEX, {"function_score": {"field_value_factor": {"field": "votes"}}}, "Missing value for field"),
    ],
)
def test_an_error_names_its_root_cause(cluster, send, index, query, cause):
    with pytest.raises(ClusterError, match=cause):
        send(cluster, index, {"query": query})


def test_a_path_prefix_is_kept(cluster):
    def strip_prefix(request):
        assert request.target.startswith("/search/eu/")
        inner = loopback.Request(request.method, request.target[10:], request.headers, request.body)
        return loopback.forward(inner, cluster.endpoint.address)

    with loopback.serving(strip_prefix) as url:
        behind = Cluster(Endpoint.from_environment(f"{url}/search/eu/"))
        assert behind.server == cluster.server
        assert behind.search(INDEX, {})["hits"]["total"]["value"] == 12


def test_a_ready_official_client_carries_the_requests(engine):
    cluster = Cluster(Endpoint("http://127.0.0.1:1"), official.Elasticsearch(engine))
    assert cluster.server == Cluster(Endpoint(engine)).server
    with pytest.raises(ClusterError, match="no such index"):
        cluster.search("test-no-such-index", {})
    assert cluster.request("GET", "/test-no-such-index", allow=(404,)) is None


def test_a_closed_port_is_named_at_once():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(ClusterError, match=f"cannot reach {url}.*refused"):
        Cluster(Endpoint(url), pauses=(600,)).request("GET", "/")
