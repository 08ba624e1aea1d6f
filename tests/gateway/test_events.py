"""Events, the log that they go to, and who may reach which route."""

import gzip
import json

import pytest
import requests

from esltr.experiment.keys import Keys
from esltr.gateway.secret import load_keys
from tests.gateway import shop
from tests.gateway.shop import Site, ids

INDEX, ORIGIN = "test-live-events", "https://shop.example"


@pytest.fixture(scope="module")
def served(opensearch, tmp_path_factory):
    shop.stock(opensearch, INDEX)
    gateway = {"origins": [ORIGIN], "max_request_bytes": 20_000, "workers": 2}
    project = shop.project(
        tmp_path_factory.mktemp("shop"), opensearch, INDEX, "local", gateway, params={"min": 0}
    )
    with project.serve(port=0, public_port=0) as running:
        yield Site(running.url, project, shop.sessions_by_group(project)), running.public_url


@pytest.fixture
def site(served):
    return served[0]


@pytest.fixture
def search(site):
    return site.search("bm25-vs-ltr20")["ext"]["esltr"]["search"]


def test_only_first_clicks_on_shown_documents_reach_labels_and_report(opensearch, site, tmp_path):
    project = shop.project(tmp_path, opensearch, INDEX, "local", {"log_file_bytes": 1500})
    with project.serve(port=0) as served:
        url = served.url
        site = Site(url, project, shop.sessions_by_group(project))
        for session in site.sessions["bm25-vs-ltr1024"]:
            first, second = (site.post({"from": start}, session).json() for start in (0, 10))
            search, best = first["ext"]["esltr"]["search"], max(ids(first), key=shop.STARS.get)
            for doc in (best, best, "004", ids(second)[0]):
                assert site.event(search, doc).status_code == 204
            assert site.event(search, best, "checkin", seconds=35).status_code == 204
    files = list(project.workspace.gateway_log.iterdir())
    assert len(files) > 10
    assert all(json.loads(file.read_text().splitlines()[0])["type"] == "experiment" for file in files)
    assert site.last("checkin")["seconds"] == 30

    project.label(project.workspace.gateway_log, output=tmp_path / "labels.jsonl")
    labels = {
        row["doc"]: row for row in map(json.loads, (tmp_path / "labels.jsonl").read_text().splitlines())
    }
    assert (labels[best]["views"], labels[best]["clicks"], "004" in labels) == (40, 40, False)
    compared = next(each for each in project.report().comparisons if (each.a, each.b) == ("bm25", "ltr1024"))
    assert compared.per_search.wins_a == 0 < compared.per_search.wins_b


def test_the_log_holds_no_address_and_no_sessions_own_name(site):
    more = {"X-Forwarded-For": "203.0.113.7", "User-Agent": "Browser/1", "X-Esltr-Params": "min=3&other=x"}
    site.post({}, "alice@example.org", more=more)
    assert site.last()["params"] == {"min": 3}
    written = json.dumps(shop.log_lines(site.project))
    assert not any(secret in written for secret in ("203.0.113", "127.0.0.1", "alice", "Browser"))


def test_searches_with_other_filters_are_other_searches(site):
    bodies = (
        {},
        {"post_filter": {"term": {"colour": "red"}}},
        {"size": 3, "aggs": {"n": {"max": {"field": "cost"}}}},
    )
    plain, filtered, smaller = (
        site.search("bm25", body)["ext"]["esltr"]["search"].split(".")[0] for body in bodies
    )
    assert plain == smaller != filtered


def test_forged_and_expired_ids_are_refused(site, search):
    key, expiry, signature = search.split(".")
    others = [f"{'0' * 24}.{expiry}.{signature}", f"{key}.f{expiry}.{signature}", Keys(b"x").sign(key, 60)]
    before = len(shop.log_lines(site.project))
    for forged in (*others, key, "", "é.é.é", search[:-1]):
        assert site.event(forged, "001").status_code == 403
    assert site.event(load_keys(None).sign(key, -2), "001").status_code == 410
    assert len(shop.log_lines(site.project)) == before
    assert (site.counted("events_refused", "forged"), site.counted("events_refused", "expired")) == (7, 1)


@pytest.mark.parametrize(
    "change",
    [
        {"type": "search"},
        {"type": ["click"]},
        {"doc": None},
        {"doc": "x" * 513},
        {"search": 1},
        {"type": "checkin"},
        {"type": "checkin", "seconds": -5},
        {"type": "checkin", "seconds": "10"},
    ],
)
def test_a_malformed_event_is_refused(site, search, change):
    event = {"search": search, "doc": "001", "type": "click", **change}
    assert requests.post(f"{site.url}/events", json=event).status_code == 400


def test_bodies_are_limited_even_when_zipped_or_streamed(site, search):
    event = json.dumps({"search": search, "doc": "001", "type": "click"}).encode()
    for route, body in (("events", event + b" " * 4096), (f"{INDEX}/_search", b"{}" + b" " * 20_000)):
        url, zipped = f"{site.url}/{route}", {"Content-Encoding": "gzip"}
        assert requests.post(url, body).status_code == 413
        assert requests.post(url, iter([body[:100], body[100:]])).status_code == 413
        assert requests.post(url, gzip.compress(body), headers=zipped).status_code == 413
        assert requests.post(url, b"not zipped at all", headers=zipped).status_code == 400
    for body in (b"", b"[]", b"\xff", b"[" * 2000):
        assert requests.post(f"{site.url}/events", body).status_code == 400


@pytest.mark.parametrize(
    "asked", ["", "q=a&size=101", "q=a&from=-1", "q=a&from=9999", "q=a&min=x", "q=" + "a" * 1001]
)
def test_search_names_what_is_wrong_with_its_url(site, asked):
    reply = requests.get(f"{site.url}/search?{asked}")
    assert reply.status_code == 400
    assert "should be" in reply.json()["error"]["reason"]


def test_odd_headers_never_break_a_search(site):
    expected = ids(site.direct())
    for more, reason in (
        ({"X-Esltr-Keywords": ""}, "no_keywords"),
        ({"X-Esltr-Keywords": "%F0%9F%A6%89" * 1001}, "long_keywords"),
        ({"X-Esltr-Params": "min=many"}, "bad_params"),
    ):
        assert ids(site.post({}, "someone", more=more).json()) == expected
        assert site.counted("passed", reason) == 1
    for keywords, logged in ((b"caf\xc3\xa9", "café"), ("a+b%2B", "a b+"), ("%ff", "�"), (b"\xff", "?")):
        assert site.post({}, "someone", more={"X-Esltr-Keywords": keywords, "X-Esltr-Session": b"\xff"}).ok
        assert site.last()["query"] == logged


def test_only_listed_origins_may_call_from_a_page(site, search):
    event = json.dumps({"search": search, "doc": "001", "type": "click"})
    for origin, allowed in (
        (ORIGIN, True),
        (site.url, True),
        (ORIGIN + ".evil.test", False),
        ("null", False),
    ):
        for method, route in (("POST", "events"), ("OPTIONS", "events"), ("GET", "search?q=lamp")):
            reply = requests.request(method, f"{site.url}/{route}", data=event, headers={"Origin": origin})
            assert reply.ok == allowed
            assert reply.headers.get("Access-Control-Allow-Origin") == (origin if allowed else None)
    assert "Access-Control-Allow-Origin" not in site.post(more={"Origin": ORIGIN}).headers


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/_search"),
        ("POST", "/other/_search"),
        ("POST", f"/{INDEX},other/_search"),
        ("POST", f"/{INDEX}*/_search"),
        ("POST", f"/{INDEX}/_search/%2e%2e/_delete_by_query"),
        ("POST", f"/{INDEX}/_msearch"),
        ("POST", f"/{INDEX}/_doc/001"),
        ("GET", f"/{INDEX}/_refresh"),
        ("DELETE", "/_search/point_in_time/_all"),
        ("DELETE", f"/{INDEX}"),
        ("DELETE", f"/{INDEX}/_search"),
        ("DELETE", "/_search/scroll"),
        ("DELETE", "/_search/scroll?scroll_id=_all"),
        ("GET", "/_cat/indices"),
    ],
)
def test_the_proxy_passes_only_searches_of_the_projects_index(site, method, path):
    reply = requests.request(method, site.url + path)
    assert reply.status_code in (400, 404, 405)
    assert reply.json()["error"]["type"] == "esltr_exception"


def test_a_parameter_cannot_name_another_index(site, opensearch):
    shop.stock(opensearch, f"{INDEX}-private")
    reply = site.post({}, "someone", params={"index": f"{INDEX}-private"})
    assert f'"_index":"{INDEX}-private"' not in reply.text


def test_the_public_port_has_only_the_browsers_routes(served, search):
    site, public = served
    assert site.url.startswith("http://127.0.0.1:") and public.startswith("http://127.0.0.1:")
    assert Site(public, site.project, {}).event(search, "001").status_code == 204
    assert all(requests.get(public + path).ok for path in ("/esltr.js", "/healthz"))
    for path in (
        "/",
        f"/{INDEX}/_search",
        "/search?q=lamp",
        "/metrics",
        "/ui",
        "/ui/ranking?q=a&ranker=bm25",
    ):
        assert requests.get(public + path).status_code == 404


def test_a_conversion_comes_with_a_search_or_from_the_back_end_with_a_session(site):
    search = site.post({}, "buyer").headers["X-Esltr-Search"]
    logged = site.last()
    order = {"type": "purchase", "doc": 7, "value": 59.9, "order": "A-1"}
    for whose, key in (({"search": search}, "search"), ({"session": "buyer"}, "session")):
        assert requests.post(f"{site.url}/events", json=order | whose).status_code == 204
        assert site.last("purchase").items() >= {**order, "doc": "7", key: logged[key]}.items()
    for fault in ({"value": -1}, {"value": "59.9"}, {"value": 1e300}, {"type": "search"}, {"session": None}):
        assert (
            requests.post(f"{site.url}/events", json=order | {"session": "buyer"} | fault).status_code == 400
        )


def test_an_event_that_the_tracker_sends_again_is_logged_once(site):
    search = site.post({}, "twice").headers["X-Esltr-Search"]
    with requests.Session() as one_worker:
        for id in ("1", "1", "2"):
            event = {"search": search, "doc": "again", "type": "click", "id": id}
            assert one_worker.post(f"{site.url}/events", json=event).status_code == 204
    assert sum(line["doc"] == "again" for line in shop.log_lines(site.project, "click")) == 2
