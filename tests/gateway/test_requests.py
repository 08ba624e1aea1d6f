"""Any request either joins the test and keeps all but its order, or is answered as the cluster answers it.

ESLTR_REQUESTS sets how many are drawn, for a longer run with the plugin live.
"""

import json
import os
from dataclasses import replace
from random import Random

import pytest
import requests

from esltr import Project
from tests.gateway import shop
from tests.gateway.kinds import NEAR, NOT_BY_RELEVANCE, ORDERS, PINS, QUERIES, Kind, kinds, text
from tests.gateway.shop import STARS, Site, headers, ids, without

COUNT = int(os.getenv("ESLTR_REQUESTS", "22"))
GROUPS = [*shop.ALONE, {"rankers": ["bm25", "ltr1024"]}, {"rankers": ["ltr20", "ltr1024"]}]
GROUPS += [{"rankers": ["bm25", "bm25"]}, {"rankers": ["bm25"], "shuffle": 15}]
WINDOWS = {"bm25": 0, "ltr20": 20, "ltr1024": 1024}
RULES = {"pin": {"ids": {"values": ["150", "002", "005"]}}, "bury": [{"term": {"colour": "green"}}]}


def opened(scored, folder, shards, **config):
    index = f"{scored.name}-{shards}"
    shop.stock(scored.url, index, shards)
    project = shop.project(
        folder, scored.url, index, scored.scorer, experiment={"groups": GROUPS}, store=scored.name, **config
    )
    with project.serve(port=0) as served:
        site = Site(served.url, project, shop.sessions_by_group(project))
        yield site
        assert site.counted("fallbacks") == 0


@pytest.fixture(scope="module")
def site(scored, tmp_path_factory):
    requests.delete(f"{scored.url}/_ltr/{scored.name}")
    yield from opened(scored, tmp_path_factory.mktemp("shop"), 1)


@pytest.fixture(scope="module")
def sharded(site, scored, tmp_path_factory):
    yield from opened(scored, tmp_path_factory.mktemp("shop"), 3)


@pytest.fixture(scope="module")
def ruled(site, scored, tmp_path_factory):
    yield from opened(scored, tmp_path_factory.mktemp("shop"), 2, rules=RULES)


def assert_joins(site, kind, group, start, size):
    """The page has the site's own hits, totals and facets. Gives the ids of all the site's hits too."""
    paging = {"from": start, "size": size}
    own = site.direct({**kind.body, **paging}, params=kind.url_params)
    whole = site.direct({**kind.body, "size": 210}, params=kind.url_params)["hits"]["hits"]
    reply = site.search(group, {**kind.body, **paging}, kind.keywords, kind.url_params)
    assert reply["ext"]["esltr"]["search"]
    assert without(reply, "took", "hits", "ext") == without(own, "took", "hits")
    assert reply["hits"].keys() == own["hits"].keys()
    assert reply["hits"].get("total") == own["hits"].get("total")
    by_id = {hit["_id"]: without(hit, "_score") for hit in whole}
    assert [without(hit, "_score") for hit in reply["hits"]["hits"]] == [by_id[doc] for doc in ids(reply)]
    assert len(ids(reply)) == len(ids(own))
    assert (site.last()["hits"], site.last()["from"], site.last()["group"]) == (ids(reply), start, group)
    return ids(reply), whole


@pytest.mark.parametrize("shards", [1, 3])
def test_every_search_by_relevance_joins_and_keeps_all_but_its_order(site, sharded, scored, shards):
    site, chance = site if shards == 1 else sharded, Random(shards)
    for kind in kinds(chance, COUNT, scored.engine):
        if "error" in (refused := site.direct(kind.body, params=kind.url_params)):
            assert site.post(kind.body, site.sessions["ltr1024"][0], params=kind.url_params).json() == refused
            continue
        for group in ("ltr1024", chance.choice(list(site.sessions))):
            size = chance.choice([3, 10, 35])
            (first, whole), (second, _) = (assert_joins(site, kind, group, at, size) for at in (0, size))
            assert first + second == assert_joins(site, kind, group, 0, 2 * size)[0], (group, kind)
            # In the rescore phase, each shard has a window of its own.
            if group in WINDOWS and (shards, group) != (3, "ltr20"):
                assert first + second == kind.expected(whole, WINDOWS[group])[: 2 * size], (group, kind)
            tiers = {hit["_id"]: hit.get("sort", [])[: kind.tiers] for hit in whole}
            assert [tiers[doc] for doc in first + second] == list(tiers.values())[: 2 * size], (group, kind)
            pinned = [doc for doc in tiers if doc in PINS and kind.query == "pinned" and not kind.tiers]
            assert first[: len(pinned)] == pinned
            assert not any((site.last()["teams"] or [])[: len(pinned)])


@pytest.mark.parametrize("more", NOT_BY_RELEVANCE, ids=map(json.dumps, NOT_BY_RELEVANCE))
def test_any_other_request_is_answered_as_the_cluster_answers_it(site, more):
    reply, own = site.post(more, site.sessions["bm25-vs-ltr1024"][0]), site.direct(more)
    assert (reply.status_code, without(reply.json(), "took")) == (
        own.get("status", 200),
        without(own, "took"),
    )
    assert "X-Esltr-Search" not in reply.headers


def test_rules_hold_for_every_ranker_and_a_pinned_place_earns_no_credit(ruled):
    for kind in (
        Kind("lamp", "match", order, {"query": text("lamp"), **ORDERS[order]})
        for order in ("plain", "rescore")
    ):
        own = ruled.direct({**kind.body, "size": 210})["hits"]["hits"]
        pinned = [hit["_id"] for hit in own if hit["_id"] in RULES["pin"]["ids"]["values"]]
        buried = {hit["_id"] for hit in own if hit["_source"]["colour"] == "green"} - set(pinned)
        for group in ("ltr1024", "bm25-vs-ltr1024", "ltr20-vs-ltr1024"):
            shown, _ = assert_joins(ruled, kind, group, 0, 151)
            assert (shown[:3], set(shown[-len(buried) :])) == (pinned, buried)
            assert not any((ruled.last()["teams"] or [])[:3])
        assert ids(ruled.search("bm25", kind.body)) == [hit["_id"] for hit in own[:10]]
    served = ids(ruled.search("ltr1024", {"size": 151}))
    assert served[3:13] == sorted(set(served[3:]) - buried, key=STARS.get, reverse=True)[:10]
    assert ruled.project.search("lamp", "ltr1024", 151).results[0].hits == served


def test_the_shipped_clause_keeps_the_rules(ruled, scored):
    if scored.scorer == "plugin":
        shown = ruled.project.model_show()
        clause = json.loads(json.dumps(shown.rescore).replace("{{keywords}}", "lamp"))
        assert shown.problem is None
        assert ids(ruled.direct({"rescore": clause, "size": 151})) == ids(
            ruled.search("ltr1024", {"size": 151})
        )
    else:
        assert len(ruled.project.model_show().rescore) == 2


@pytest.mark.parametrize("group", ["bm25", "ltr20", "bm25-vs-ltr1024"])
def test_pages_by_cursor_join_up_also_within_a_point_in_time(sharded, scored, group):
    index, session = sharded.project.config.index, sharded.sessions[group][0]
    opening = {"opensearch": "_search/point_in_time", "elasticsearch": "_pit"}[scored.engine]
    began = requests.post(f"{sharded.url}/{index}/{opening}?keep_alive=1m").json()
    pit = {"id": began.get("id") or began["pit_id"]}
    body = {"query": text("lamp"), **ORDERS["tiers"], "size": 40}
    expected = ids(sharded.search(group, {**body, "size": 160}))
    for path, more in ((f"{index}/_search/", {}), ("_search", {"pit": pit})):
        shown, cursor = [], {}
        for _ in range(4):
            page = requests.post(
                f"{sharded.url}/{path}", json=body | more | cursor, headers=headers(session)
            ).json()
            assert (sharded.last()["from"], sharded.last()["hits"]) == (len(shown), ids(page))
            shown, cursor = shown + ids(page), {"search_after": page["hits"]["hits"][-1]["sort"]}
        assert shown == expected


@pytest.mark.parametrize(
    "filter_path",
    ["hits.hits._id", "hits.total,aggregations.*.buckets.key", "**.colour",
     "-hits.hits._s*,-took,-_shards,-**.max_score",
     "hits.hits._source,-hits.hits._source.title", "nothing"],
)  # fmt: skip
def test_filter_path_trims_the_reply_as_the_cluster_does(site, filter_path):
    body, url = {"aggs": {"colours": {"terms": {"field": "colour"}}}}, {"filter_path": filter_path}
    for group in ("bm25", "bm25-aa"):
        assert without(site.search(group, body, params=url), "ext") == site.direct(body, params=url)
        assert site.last()["hits"] == ids(site.direct())


def test_a_search_without_stored_fields_joins_and_gets_none(site):
    body = {"stored_fields": "_none_", "docvalue_fields": ["cost"]}
    for group in ("bm25", "ltr1024"):
        hits = site.search(group, body)["hits"]["hits"]
        assert hits[0].keys() == site.direct(body)["hits"]["hits"][0].keys()
        assert (
            [f"{hit['fields']['cost'][0]:03}" for hit in hits]
            == site.last()["hits"]
            == ids(site.search(group))
        )


def test_rarer_kinds_join(sharded, scored):
    bodies = [{"terminate_after": 20, "aggs": {"n": {"max": {"field": "cost"}}}}, {"min_score": 0.3}]
    if scored.scorer == "plugin":
        sltr = {"model": shop.model().name, "store": scored.name, "params": {"keywords": "lamp"}}
        bodies.append({"rescore": {"window_size": 4, "query": {"rescore_query": {"sltr": sltr}}}})
    for body in bodies:
        kind = Kind("lamp", "match", "", {"query": text("lamp"), **body})
        shown, whole = assert_joins(sharded, kind, "ltr1024", 0, 10)
        assert shown == kind.expected(whole, 1024)[:10]
    explained = sharded.search("ltr1024", {"explain": True, "profile": True})
    assert "_explanation" in explained["hits"]["hits"][0] and "profile" in explained
    assert ids(explained) == ids(sharded.search("ltr1024"))


def test_the_kinds_of_one_engine_join(sharded, scored):
    url, session = f"{sharded.url}/{sharded.project.config.index}", headers(sharded.sessions["ltr1024"][0])
    if scored.engine == "elasticsearch":
        standard = {"query": text("lamp"), "filter": {"term": {"colour": "red"}}}
        for body in (
            {"knn": NEAR},
            {"query": {"knn": NEAR}},
            {"retriever": {"knn": {**NEAR, "k": 10}}},
            {"retriever": {"standard": standard}},
        ):
            size = 200 if "standard" in str(body) else 10
            own = requests.post(
                url.replace(sharded.url, scored.url) + "/_search", json={**body, "size": size}
            ).json()
            reply = requests.post(f"{url}/_search", json=body, headers=session).json()
            assert reply["hits"]["total"] == own["hits"]["total"], body
            assert "query" in body or ids(reply) == sorted(ids(own), key=STARS.get, reverse=True)[:10], body
        return
    renaming = {"response_processors": [{"rename_field": {"field": "colour", "target_field": "shade"}}]}
    requests.put(f"{scored.url}/_search/pipeline/{scored.name}", json=renaming).raise_for_status()
    kind = Kind("lamp", "match", "", {"query": text("lamp")}, {"search_pipeline": scored.name})
    expected = ids(sharded.search("ltr1024"))
    assert assert_joins(sharded, kind, "ltr1024", 0, 10)[0] == expected
    template = {
        "source": {"query": QUERIES["match"]("{{words}}"), "size": "{{n}}"},
        "params": {"words": "lamp", "n": 10},
    }
    assert ids(requests.post(f"{url}/_search/template", json=template, headers=session).json()) == expected
    many = requests.post(
        f"{url}/_msearch/template", f"{{}}\n{json.dumps(template)}\n", headers=session | NDJSON
    )
    assert ids(many.json()["responses"][0]) == expected


NDJSON = {"Content-Type": "application/x-ndjson"}


def test_in_an_msearch_the_results_join_and_the_rest_is_the_clusters(site, scored):
    index, session = site.project.config.index, headers(site.sessions["ltr1024"][0], "Lamp")
    bodies = [
        {"query": text("lamp"), "size": 0, "aggs": {"colours": {"terms": {"field": "colour"}}}},
        {"query": text("lamp"), "highlight": {"fields": {"title": {}}}},
        {"query": text("chair"), "size": 3},
    ]
    for last in ({}, {"nonsense": 1}):
        lines = "".join(
            f"{json.dumps({'index': index})}\n{json.dumps(body)}\n"
            for body in (*bodies[:2], bodies[2] | last)
        )
        reply, own = (
            requests.post(f"{url}/_msearch", lines, headers=session | NDJSON)
            for url in (site.url, scored.url)
        )
        if last:
            assert (reply.status_code, reply.json()) == (400, own.json())
            continue
        got, direct = ([without(each, "took") for each in sent.json()["responses"]] for sent in (reply, own))
        assert (got[0], got[2], got[1]["status"]) == (direct[0], direct[2], 200)
        assert got[1]["hits"] == site.search("ltr1024", bodies[1])["hits"]
        assert got[1]["ext"]["esltr"]["search"] == reply.headers["X-Esltr-Search"]


def test_a_value_that_changes_between_pages_leaves_them_one_search(site):
    def page(start, moment):
        fresh = {"range": {"cost": {"lt": moment, "_name": f"request-{moment:x}"}}}
        reply = site.search(
            "bm25-vs-ltr1024", {"query": {"bool": {"must": text("lamp"), "filter": fresh}}, "from": start}
        )
        return site.last()["search"], ids(reply)

    (one, first), (other, second) = page(0, 1_800_000_000), page(10, 1_800_000_047)
    assert (one, len({*first, *second})) == (other, 20)


@pytest.mark.parametrize("layout", [{"named_scores": False}, {"shards": None}])
def test_an_old_server_and_one_that_hides_its_settings_rank_alike(ruled, layout):
    project = Project(ruled.project.root)
    project.searches.layout = replace(project.searches.layout, **layout)
    assert project.search("oak lamp", size=60).results == ruled.project.search("oak lamp", size=60).results
