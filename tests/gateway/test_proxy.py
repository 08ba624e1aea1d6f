"""The gateway in front of real servers, with each scorer."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from elasticsearch import Elasticsearch, helpers
from opensearchpy import OpenSearch

from esltr.core.errors import ClusterError
from tests.gateway import shop
from tests.gateway.shop import HOSTILE, ODD, STARS, Site, headers, ids, without

PAIRS = ("bm25-vs-ltr20", "bm25-vs-ltr1024", "ltr20-vs-ltr1024")
EXPERIMENT = {
    "rankers": {
        "ltr20": {"window": 20},
        "ltr1024": {"window": 1024},
        "brass": {"query": {"match": {"title": "brass {{keywords}}"}}},
    },
    "groups": [
        *shop.ALONE,
        *({"rankers": pair.split("-vs-")} for pair in (*PAIRS, "bm25-vs-brass")),
        {"rankers": ["brass"]},
        {"rankers": ["bm25", "bm25"]},
        {"rankers": ["bm25"], "shuffle": 15},
    ],
}
GROUPS = ("bm25", "ltr20", "ltr1024", *PAIRS, "bm25-vs-brass", "brass", "bm25-aa", "bm25-shuffled")
RICH = {
    "query": {
        "bool": {
            "must": {"match": {"title": {"query": "lamp", "_name": "text"}}},
            "filter": {"range": {"cost": {"gte": 20}}},
        }
    },
    "post_filter": {"term": {"colour": "red"}},
    "highlight": {"fields": {"title": {}}},
    "_source": ["colour"],
    "docvalue_fields": ["cost"],
    "aggs": {"colours": {"terms": {"field": "colour"}}, "best": {"top_hits": {"size": 3, "_source": False}}},
    "track_total_hits": 50,
}


def opened(scored, folder, index, shards):
    shop.stock(scored.url, index, shards)
    project = shop.project(folder, scored.url, index, scored.scorer, experiment=EXPERIMENT, store=scored.name)
    with project.serve(port=0) as served:
        url = served.url
        yield Site(url, project, shop.sessions_by_group(project))


@pytest.fixture(scope="module")
def site(scored, tmp_path_factory):
    requests.delete(f"{scored.url}/_ltr/{scored.name}")
    yield from opened(scored, tmp_path_factory.mktemp("shop"), scored.name, 1)


@pytest.fixture(scope="module")
def sharded(site, scored, tmp_path_factory):
    yield from opened(scored, tmp_path_factory.mktemp("shop"), f"{scored.name}-3", 3)


def rescored(bm25, window):
    return sorted(bm25[:window], key=STARS.get, reverse=True) + bm25[window:]


def test_each_ranker_alone_gives_its_own_order(site):
    bm25 = ids(site.direct({"size": 200}))
    assert rescored(bm25, 20) != bm25
    for group, window in (("bm25", 0), ("ltr20", 20), ("ltr1024", 1024)):
        assert ids(site.search(group, {"size": 30})) == rescored(bm25, window)[:30]
        assert (site.last()["teams"], site.last()["weights"]) == (None, None)


def test_each_team_is_credited_with_its_own_best_hits(site):
    bm25 = ids(site.direct({"size": 200}))
    order = {"bm25": bm25, "ltr20": rescored(bm25, 20), "ltr1024": rescored(bm25, 1024)}
    for group in PAIRS:
        shown, line = ids(site.search(group)), site.last()
        assert (line["group"], line["hits"], line["fallback"]) == (group, shown, None)
        timed = {each["ranker"] for each in line["latency"]}
        assert {group.split("-vs-")[1]} <= timed <= set(line["teams"]) - {None} == set(group.split("-vs-"))
        assert list(map(bool, line["weights"])) == list(map(bool, line["teams"]))
        for place, team in enumerate(line["teams"]):
            for ranker in [team] if team else group.split("-vs-"):
                assert shown[place] == next(doc for doc in order[ranker] if doc not in shown[:place])


@pytest.mark.parametrize("start", [0, 60])
def test_all_but_the_order_is_as_the_site_asked(site, start):
    whole = site.direct({**RICH, "size": 200})
    expected = {hit["_id"]: without(hit, "_score") for hit in whole["hits"]["hits"]}
    for group in GROUPS:
        reply = site.search(group, {**RICH, "from": start})
        assert without(reply, "took", "hits", "ext") == without(whole, "took", "hits"), group
        assert reply["hits"]["total"] == site.direct({**RICH, "from": start})["hits"]["total"]
        assert len(ids(reply)) == 10
        assert [without(hit, "_score") for hit in reply["hits"]["hits"]] == [
            expected[doc] for doc in ids(reply)
        ]
    assert site.counted("fallbacks") == 0


def test_the_reply_tells_neither_teams_nor_scorer(site):
    for group in GROUPS[1:]:
        sent = site.post({"from": 2, "size": 4}, site.sessions[group][0])
        reply = sent.json()
        assert [hit["_score"] for hit in reply["hits"]["hits"]] == [1 / 3, 1 / 4, 1 / 5, 1 / 6]
        assert reply["ext"] == {"esltr": {"search": sent.headers["X-Esltr-Search"]}}
        assert reply["hits"]["total"] == {"value": 151, "relation": "eq"}
        assert not any(
            word in sent.text for word in ("bm25", "ltr20", "ltr1024", "sort", "matched_queries", "weights")
        )


@pytest.mark.parametrize("which", ["site", "sharded"])
def test_pages_join_up_and_reload_alike(site, sharded, which):
    site = {"site": site, "sharded": sharded}[which]
    everything = sorted(ids(site.direct({"size": 200}, "chair oak")))
    for group in GROUPS:
        whole = ids(site.search(group, {"size": 200}, "chair oak"))
        pages = [site.search(group, {"from": start, "size": 13}, "chair oak") for start in range(0, 65, 13)]
        assert sorted(whole) == everything
        assert [doc for page in pages for doc in ids(page)] == whole[:65], group
        assert len({page["ext"]["esltr"]["search"].split(".")[0] for page in pages}) == 1
    assert site.counted("fallbacks") == 0


def test_a_wide_window_tells_apart_the_tied_hits_of_different_shards(sharded):
    for query in ({"match": {"title": "lamp"}}, {"constant_score": {"filter": {"match": {"title": "lamp"}}}}):
        body = {"query": query, "seq_no_primary_term": True}
        whole = {hit["_id"]: hit for hit in sharded.direct({**body, "size": 200})["hits"]["hits"]}
        for size in (1, 10, 45):
            hits = sharded.search("ltr1024", {**body, "size": size})["hits"]["hits"]
            expected = [whole[doc] for doc in rescored(list(whole), 1024)[:size]]
            assert [without(hit, "_score") for hit in hits] == [without(hit, "_score") for hit in expected]
    assert sharded.counted("fallbacks") == 0


def test_huge_integers_and_half_an_emoji_come_back_as_they_are_stored(site):
    for group in ("bm25", "ltr20", "ltr1024", "bm25-vs-ltr1024"):
        body = {"query": {"term": {"serial": ODD["serial"]}}}
        assert [hit["_source"] for hit in site.search(group, body)["hits"]["hits"]] == [ODD]
        assert (site.last()["group"], site.last()["hits"], site.last()["fallback"]) == (group, ["odd"], None)
    found = requests.get(f"{site.url}/search?q=cut").json()["hits"]
    assert [hit["fields"]["title"][:4] for hit in found] == ["cut "]


def test_a_shuffle_moves_only_the_first_hits(site):
    bm25, shown = ids(site.direct({"size": 20})), ids(site.search("bm25-shuffled", {"size": 20}))
    assert shown != bm25
    assert (sorted(shown[:15]), shown[15:]) == (sorted(bm25[:15]), bm25[15:])


def test_an_aa_group_has_the_usual_order_and_two_teams(site):
    assert ids(site.search("bm25-aa")) == ids(site.direct())
    assert sorted(site.last()["teams"]) == ["bm25"] * 5 + ["bm25'"] * 5


def test_another_query_reorders_the_sites_hits_but_replaces_the_projects_query(site):
    chairs = site.search("brass", {"size": 200}, "chair")["hits"]["hits"]
    assert sorted(hit["_id"] for hit in chairs) == sorted(ids(site.direct({"size": 200}, "chair")))
    assert "brass" in chairs[0]["_source"]["title"]
    floor = {"size": 200, "min_score": site.direct(keywords="chair")["hits"]["hits"][8]["_score"] - 1e-4}
    assert sorted(ids(site.search("brass", floor, "chair"))) == sorted(ids(site.direct(floor, "chair")))

    own = requests.get(f"{site.url}/search", {"q": "chair", "session": site.sessions["brass"][0]}).json()
    expected = site.direct(keywords="brass chair")
    assert [hit["id"] for hit in own["hits"]] == ids(expected)
    assert own["total"] == expected["hits"]["total"]["value"]


def test_no_hits_and_odd_text_are_no_failure(site):
    for group in ("ltr20", "bm25-vs-ltr1024"):
        assert site.search(group, keywords="zebra")["hits"] == site.direct(keywords="zebra")["hits"]
        assert ids(site.search(group, keywords='owl "{{x}}" \\ c++ 🦉\n')) == [HOSTILE]
        assert (site.last()["query"], site.last()["fallback"]) == ('owl "{{x}}" \\ c++ 🦉\n', None)


@pytest.mark.parametrize(
    ("reason", "body", "params"),
    [
        ("sort", {"sort": [{"cost": "desc"}]}, None),
        ("sort", {}, {"sort": "cost:desc"}),
        ("sort", {"sort": ["cost"], "search_after": [50]}, None),
        ("search_after", {"sort": ["_score", "cost"], "search_after": [0.3, 50]}, None),
        ("size_0", {"size": 0, "aggs": RICH["aggs"]}, None),
        ("too_deep", {"from": 10_000}, None),
        ("other", {"size": "many"}, None),
    ],
)
def test_what_cannot_be_ranked_passes_through_and_is_counted(site, reason, body, params):
    before, lines = site.counted("passed", reason), len(shop.log_lines(site.project, "search"))
    reply = site.post(body, site.sessions["bm25-vs-ltr20"][0], params=params)
    assert without(reply.json(), "took") == without(site.direct(body, params=params), "took")
    assert "X-Esltr-Search" not in reply.headers
    assert (site.counted("passed", reason), len(shop.log_lines(site.project, "search"))) == (
        before + 1,
        lines,
    )


def test_no_session_and_opting_out_get_the_control_and_no_log(site):
    session, lines = site.sessions["ltr1024"][0], len(shop.log_lines(site.project, "search"))
    for reply in (site.post(), *(site.post({}, session, more={name: "1"}) for name in ("DNT", "Sec-GPC"))):
        assert without(reply.json(), "took") == without(site.direct(), "took")
    own = requests.get(f"{site.url}/search", {"q": "lamp", "session": session}, headers={"DNT": "1"}).json()
    assert (own["search"], [hit["id"] for hit in own["hits"]]) == (None, ids(site.direct()))
    assert len(shop.log_lines(site.project, "search")) == lines


def test_url_parameters_count_as_they_do_on_the_cluster(site):
    params = {
        "size": 3,
        "from": 1,
        "_source_includes": "c*",
        "_source_excludes": "cost",
        "typed_keys": "true",
    }
    params |= {"rest_total_hits_as_int": "true", "preference": "mine", "sort": "_score:desc"}
    body = {"size": 9, "_source": ["title"], "aggs": RICH["aggs"]}
    reply, direct = site.search("ltr1024", body, params=params), site.direct(body, params=params)
    assert ids(reply) == ids(site.search("ltr1024"))[1:4]
    assert (
        reply["hits"]["hits"][0]["_source"].keys()
        == direct["hits"]["hits"][0]["_source"].keys()
        == {"colour"}
    )
    assert (reply["hits"]["total"], reply["aggregations"]) == (151, direct["aggregations"])


def test_a_search_that_asks_for_pretty_json_stays_in_the_test(site):
    for group in ("bm25", "bm25-vs-ltr20"):
        sent = site.post(None, site.sessions[group][0], params="pretty")
        assert sent.text.startswith('{\n  "took"') and sent.headers["X-Esltr-Search"]
        assert ids(sent.json()) == ids(site.search(group))


def test_the_sites_own_mistake_comes_back_as_the_cluster_put_it(site):
    before, body = site.counted("fallbacks"), {"query": {"nonsense": {}}}
    reply = site.post(body, site.sessions["bm25-vs-ltr20"][0])
    assert (reply.status_code, reply.json()) == (400, site.direct(body))
    assert site.counted("fallbacks") == before


def test_official_clients_work_unchanged(site, scored):
    index, query = site.project.config.index, {"match": {"title": "lamp"}}
    sent, expected = (
        headers(site.sessions["bm25-vs-ltr20"][0]),
        ids(site.search("bm25-vs-ltr20", {"size": 5})),
    )
    client = OpenSearch(site.url, http_compress=True)
    assert ids(client.search(index=index, body={"query": query}, size=5, headers=sent)) == expected
    if scored.engine == "elasticsearch":
        client = Elasticsearch(site.url, http_compress=True).options(headers=sent)
        assert ids(client.search(index=index, query=query, size=5, source_includes=["title"])) == expected
        assert len(list(helpers.scan(client, {"query": query}, index=index, size=60))) == 151
    else:
        assert client.info()["version"]["distribution"] == "opensearch"


def test_search_gives_only_the_configured_fields(site):
    asked = {
        "q": "lamp",
        "session": site.sessions["bm25-vs-ltr1024"][0],
        "from": 10,
        "size": 5,
        "_source": "cost",
    }
    page = requests.get(f"{site.url}/search", asked).json()
    assert [hit["id"] for hit in page["hits"]] == ids(site.search("bm25-vs-ltr1024", {"from": 10, "size": 5}))
    assert all(hit["fields"].keys() == {"title", "colour"} for hit in page["hits"])
    assert page.keys() == {"search", "total", "hits"}


def test_the_python_calls_agree_with_the_proxy(site):
    session, body = site.sessions["bm25-vs-ltr20"][0], {"query": {"match": {"title": "lamp"}}}
    expected = site.search("bm25-vs-ltr20")["hits"]

    async def without_blocking():
        async with site.project.async_searcher() as searcher:
            return await searcher.search("lamp", session, body)

    assert asyncio.run(without_blocking())["hits"] == expected
    with site.project.searcher() as searcher, ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(lambda _: searcher.search("lamp", session, body), range(4)))
        assert all(reply["hits"] == expected for reply in replies)
        assert ids(searcher.search("lamp", session)) == ids(replies[0])
        assert site.event(replies[0]["ext"]["esltr"]["search"], "001").status_code == 204
        searcher.record({"search": replies[0]["ext"]["esltr"]["search"], "doc": "002", "type": "click"})
        assert site.last("click")["doc"] == "002"
        with pytest.raises(ClusterError, match="nonsense"):
            searcher.search("lamp", session, {"query": {"nonsense": {}}})


def test_a_query_too_long_for_the_model_gets_the_control_and_no_credit(scored, site, tmp_path):
    many = [{"match": {"title": {"query": "{{keywords}}", "boost": boost}}} for boost in range(1, 401)]
    wide = shop.Feature("title", {"dis_max": {"queries": many}})
    model = shop.Model.of(shop.model().trees[:-1], shop.FeatureSet((wide, shop.FEATURES.by_name["stars"])))
    experiment = {"groups": [{"rankers": ["bm25", "ltr20"]}]}
    project = shop.project(
        tmp_path,
        scored.url,
        scored.name,
        scored.scorer,
        promote=False,
        experiment=experiment,
        store=scored.name,
    )
    project.models.add(model)
    project.models.promote(model.name)
    keywords = " ".join(["lamp", *(f"w{number}" for number in range(199))])
    with project.searcher() as searcher:
        assert ids(searcher.search(keywords, "someone")) == ids(site.direct(keywords=keywords))
        assert ids(searcher.search("lamp", "someone")) != ids(site.direct())
    long, short = shop.log_lines(project, "search")
    assert (long["fallback"], long["teams"], short["fallback"]) == ("failed", None, None)
