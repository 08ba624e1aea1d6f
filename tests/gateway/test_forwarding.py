"""The gateway as a proxy: what it passes on, and with which headers."""

import gzip
import json

import pytest
import requests

from tests.gateway import shop
from tests.gateway.shop import Site, without
from tests.servers import loopback

INDEX = "test-live-forwarding"
INTERLEAVED = {"groups": [{"rankers": ["bm25", "ltr1024"]}]}


@pytest.fixture(scope="module")
def watched(opensearch):
    """The cluster's URL, and the requests that it has had. Its replies get a few more headers."""
    seen = []

    def answer(request):
        seen.append(request)
        status, headers, body = loopback.forward(request, opensearch)
        return status, headers | {"set-cookie": "token=1", "x-trace": "7", "keep-alive": "timeout=5"}, body

    shop.stock(opensearch, INDEX)
    with loopback.serving(answer) as url:
        yield url, seen


@pytest.fixture(scope="module", params=["index", "all"])
def site(watched, request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ESLTR_API_KEY", "the-gateways-own")
        project = shop.project(
            folder, watched[0], INDEX, "local", {"forward": request.param}, experiment=INTERLEAVED
        )
        assert project.cluster.endpoint.authorization
    with project.serve(port=0) as served:
        yield Site(served.url, project, {})


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", f"/{INDEX}/_count?q=title:lamp", None),
        ("GET", f"/{INDEX}/_doc/001?_source_includes=title", None),
        ("GET", f"/{INDEX}/_doc/no%2Fsuch%20id", None),
        ("POST", f"/{INDEX}/_mget", {"ids": ["001", "nothing"]}),
        ("POST", "/_mget", {"docs": [{"_index": INDEX, "_id": "002"}]}),
        ("GET", f"/{INDEX}/_mapping/", None),
    ],
)
def test_reads_of_the_index_are_the_clusters_own(site, opensearch, method, path, body):
    through, own = (requests.request(method, url + path, json=body) for url in (site.url, opensearch))
    assert (through.status_code, through.content) == (own.status_code, own.content)


def test_all_else_passes_only_with_forward_all(site):
    replies = [
        requests.put(f"{site.url}/{INDEX}-other/_doc/1", json={"title": "new"}),
        requests.post(f"{site.url}/{INDEX}/_mget", json={"docs": [{"_index": f"{INDEX}-other", "_id": "1"}]}),
        requests.delete(f"{site.url}/{INDEX}-other"),
    ]
    if site.project.config.gateway.forward == "all":
        assert [reply.status_code for reply in replies] == [201, 200, 200]
    else:
        assert all(reply.status_code == 404 and "forward: all" in reply.text for reply in replies)


def test_headers_pass_both_ways_but_for_those_of_one_hop_and_our_own(site, watched):
    passing = {"x-proxy-user": "ann", "securitytenant": "shop", "x-forwarded-for": "192.0.2.1"}
    staying = {"Connection": "x-hop", "x-hop": "1", "proxy-authorization": "Basic abc", "te": "trailers"}
    watched[1].clear()
    for reply in (
        site.post({}, "someone", more=passing | staying),
        site.post({}, more=passing | staying),
        requests.get(f"{site.url}/{INDEX}/_count", headers=passing | staying),
    ):
        assert (reply.headers["x-trace"], reply.cookies["token"]) == ("7", "1")
        assert "keep-alive" not in reply.headers
    assert len(watched[1]) == 4
    for sent in watched[1]:
        assert sent.headers.items() >= passing.items()
        assert not sent.headers.keys() & {"x-hop", "te", "proxy-authorization", "authorization", "cookie"}
        assert not any(name.startswith("x-esltr") for name in sent.headers)


def test_a_reply_is_compressed_only_if_asked(site):
    def raw(encoding):
        headers = shop.headers("someone") | {"Accept-Encoding": encoding}
        return requests.post(f"{site.url}/{INDEX}/_search", json={}, headers=headers, stream=True).raw.read()

    plain, packed = json.loads(raw("identity")), json.loads(gzip.decompress(raw("gzip")))
    assert without(plain, "took", "ext") == without(packed, "took", "ext")
