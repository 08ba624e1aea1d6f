"""Up to each limit of docs/gateway.md a request works. Past it, it is refused and the worker carries on."""

import asyncio
import json
import socket
import zlib
from urllib.parse import urlsplit

import psutil
import pytest
import requests
from aiohttp import StreamReader
from aiohttp.test_utils import make_mocked_request

from esltr.gateway import messages
from tests.gateway import shop
from tests.gateway.shop import Site, ids

INDEX = "test-live-limits"


@pytest.fixture(scope="module")
def served(opensearch, tmp_path_factory):
    shop.stock(opensearch, INDEX)
    project = shop.project(tmp_path_factory.mktemp("shop"), opensearch, INDEX, "local", params={"tag": ""})
    with project.serve(port=0) as running:
        yield Site(running.url, project, shop.sessions_by_group(project)), psutil.Process(running.workers[0])


@pytest.fixture
def site(served):
    yield served[0]
    assert served[0].counted("worker_starts") == 1
    assert len(ids(served[0].search("bm25-vs-ltr1024"))) == 10


def post(site, body, **headers):
    sent = {**shop.headers(site.sessions["bm25-vs-ltr20"][0]), "Content-Type": "application/json", **headers}
    return requests.post(f"{site.url}/{INDEX}/_search", body, headers=sent)


def test_a_body_of_10_mb_is_the_largest(site):
    assert "X-Esltr-Search" in post(site, b"{}".ljust(10_000_000)).headers
    refused = post(site, b"{}".ljust(10_000_001))
    assert refused.status_code == 413
    assert refused.json()["error"]["reason"] == "the body is over the limit of 10,000,000 bytes"


def test_a_small_zip_of_a_gigabyte_is_never_unpacked(site, served):
    packer = zlib.compressobj(wbits=31)
    first, block = (packer.compress(b" " * 10**6) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    before = served[1].memory_info().rss
    assert post(site, first + block * 999, **{"Content-Encoding": "gzip"}).status_code == 413
    assert served[1].memory_info().rss - before < 100e6


@pytest.mark.parametrize("depth", [300, 1010, 100_000])
def test_deep_nesting_is_the_clusters_to_refuse(site, depth):
    reply = post(site, b'{"query":' + b'{"x":' * depth + b"{}" + b"}" * depth + b"}")
    assert (reply.status_code, reply.json()["error"]["type"]) == (400, "parsing_exception")


def test_keywords_and_parameters_of_1000_characters_are_the_longest_logged(site):
    for length, logged in ((1000, True), (1001, False)):
        for more in (
            {"X-Esltr-Keywords": "%F0%9F%A6%89" * length},
            {"X-Esltr-Params": "tag=" + "x" * length},
        ):
            reply = site.post({}, site.sessions["bm25"][0], more=more)
            assert (ids(reply.json()), "X-Esltr-Search" in reply.headers) == (ids(site.direct()), logged)


def test_a_header_of_64_kib_is_the_longest(site):
    assert site.post({}, "s" * 65_000).ok
    assert site.post({}, "s" * 66_000).status_code == 400
    address = urlsplit(site.url)
    with socket.create_connection((address.hostname, address.port)) as link:
        link.sendall(b"GET /search?q=" + b"a" * 66_000)
        assert b" 400 " in link.recv(100)


def test_the_deepest_and_the_longest_pages_are_served_and_read(site):
    sessions = site.sessions["bm25-vs-ltr1024"]
    assert len(ids(site.post({"size": 10_000}, sessions[1]).json())) == 151
    assert ids(site.post({"from": 9990}, sessions[2]).json()) == []
    assert (site.last()["from"], site.last()["fallback"]) == (9990, None)
    assert site.project.report().comparisons


def test_a_body_that_never_arrives_is_given_up(monkeypatch):
    monkeypatch.setattr(messages, "BODY_SECONDS", 0.01)

    async def read():
        protocol = make_mocked_request("GET", "/").protocol
        request = make_mocked_request(
            "POST", "/", payload=StreamReader(protocol, 100, loop=asyncio.get_running_loop())
        )
        return await messages.guarded(lambda each: messages.read_body(each, 100), request)

    reply = asyncio.run(read())
    assert (reply.status, json.loads(reply.body)["error"]["reason"]) == (
        408,
        "the body did not arrive within 0.01 s",
    )
