"""The site's whole request is the baseline of every command, and its features are served as written."""

import json

import pytest
import requests

import esltr
from esltr import Project
from esltr.core.errors import InputError
from esltr.core.yamlfile import to_yaml
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.model import Model
from esltr.scoring.trees import split
from tests.gateway import shop
from tests.gateway.kinds import ORDERS
from tests.gateway.shop import QUERY, STARS, ids


@pytest.fixture(scope="module")
def own(scored):
    """The cluster's own reply to a body."""
    requests.delete(f"{scored.url}/_ltr/{scored.name}")
    shop.stock(scored.url, scored.name)

    def search(body, keywords="lamp"):
        filled = json.loads(json.dumps(body).replace("{{keywords}}", keywords))
        return requests.post(f"{scored.url}/{scored.name}/_search", json=filled).json()

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ESLTR_SECRET", shop.SECRET)
        yield search


def started(scored, folder, body):
    result = esltr.init(scored.url, scored.name, folder, query=body, scorer=scored.scorer)
    with result.config.open("a") as config:
        config.write(f"store: {scored.name}\n")
    project = Project(folder)
    project.models.add(shop.model())
    project.models.promote(shop.model().name)
    return project


@pytest.mark.parametrize("order", ["tiers", "inner hits", "rescores"])
def test_init_keeps_all_that_orders_the_hits_and_the_clause_works_or_says_why(scored, own, tmp_path, order):
    body = {"query": QUERY, **ORDERS[order], "post_filter": {"range": {"cost": {"lt": 150}}}, "size": 40}
    project = started(scored, tmp_path, {**body, "highlight": {"fields": {"title": {}}}})
    assert project.search("lamp", "bm25", 40).results[0].hits == ids(own(body))
    ranked = project.search("lamp", "ltr1024", 40).results[0].hits
    with project.searcher() as searcher:
        assert ids(searcher.search("lamp", shop.sessions_by_group(project)["ltr1024"][0], size=40)) == ranked
    shown = project.model_show()
    assert bool(shown.problem) == (order == "tiers") or order == "inner hits"
    if scored.scorer == "plugin" and order == "rescores":
        assert ids(own({**body, "rescore": shown.rescore})) == ranked


@pytest.mark.parametrize(
    ("more", "cause"), [({"sort": ["cost"]}, "`sort`"), ({"knn": {"field": "x"}}, "knn")]
)
def test_init_refuses_a_request_that_no_model_can_rank(scored, own, tmp_path, more, cause):
    with pytest.raises(InputError, match=cause):
        started(scored, tmp_path, {"query": QUERY, **more})
    assert not list(tmp_path.iterdir())


def test_large_boosts_become_rules_at_init_and_are_proposed_by_check(scored, own, tmp_path):
    sponsored, red, costly = (
        {"ids": {"values": ["150"]}},
        {"term": {"colour": "red"}},
        {"range": {"cost": {"gt": 190}}},
    )
    should = [
        {"constant_score": {"filter": sponsored, "boost": 1000}},
        {"match": {"title": {"query": "{{keywords}}", "boost": 20}}},
    ]
    functions = [
        {"filter": red, "weight": 10},
        {"filter": costly, "weight": 0.01},
        {"filter": sponsored, "weight": 2},
    ]
    query = {"function_score": {"query": {"bool": {"must": QUERY, "should": should}}, "functions": functions}}
    project = started(scored, tmp_path, {"query": query})
    assert project.config.rules.model_dump(mode="json") == {
        "pin": [sponsored],
        "bury": [{"bool": {"must_not": red}}, costly],
    }
    first, *rest = project.search("lamp", "ltr1024", 20).results[0].hits
    assert first == "150" and all(int(doc) % 3 and int(doc) <= 190 for doc in rest)
    plain = shop.project(tmp_path, scored.url, scored.name, scored.scorer, query=query, store=scored.name)
    assert any('"pin":[{"ids"' in warning for warning in plain.check().warnings)


def stump_on(name, template):
    leaves = [{"leaf": value, "cover": 1.0} for value in (0.0, 1000.0)]
    features = FeatureSet((Feature(name, template), *shop.FEATURES))
    return Model.of([*shop.model().trees[:-1], split(name, 0.5, leaves)], features)


def test_a_list_is_a_parameter_and_names_in_features_stay_out_of_the_hits(scored, own, tmp_path):
    liked = {"terms": {"series": "{{#toJson}}liked{{/toJson}}", "_name": "liked"}}
    config = {
        "params": {"liked": ["series 1"]},
        "store": scored.name,
        "experiment": {"groups": shop.ALONE[2:]},
    }
    project = shop.project(tmp_path, scored.url, scored.name, scored.scorer, promote=False, **config)
    project.models.add(model := stump_on("liked", liked))
    project.models.promote(model.name)
    assert set(project.search("lamp", size=3).results[0].hits) == {"001", "071", "141"}
    with project.serve(port=0) as served:
        wished = {"X-Esltr-Params": "liked=series+3&liked=series+5&liked=%22]}"}
        reply = shop.Site(served.url, project, {}).post({"size": 6}, "someone", more=wished).json()
    assert (
        ids(reply)
        == sorted(["003", "073", "005", "075", "145"], key=STARS.get, reverse=True) + ids(reply)[5:]
    )
    assert not any("matched_queries" in hit for hit in reply["hits"]["hits"])
    with pytest.raises(InputError, match="'liked' is a list, so write it as"):
        project.install(stump_on("wrong", {"term": {"series": "{{liked}}"}}))


def test_check_names_a_feature_that_only_the_plugin_refuses(scored, own, tmp_path):
    lookup = {"terms": {"colour": {"index": scored.name, "id": "001", "path": "colour"}}}
    project = shop.project(tmp_path, scored.url, scored.name, scored.scorer, promote=False, store=scored.name)
    (tmp_path / "none.yaml").write_text(to_yaml({"features": {"title": QUERY, "lookup": lookup}}))
    assert any("'lookup'" in each for each in project.check().problems) == (scored.scorer == "plugin")


def test_windows_shrink_to_what_the_index_allows(scored, own, tmp_path):
    index = f"{scored.name}-small"
    shop.stock(scored.url, index)
    requests.put(f"{scored.url}/{index}/_settings", json={"max_result_window": 60}).raise_for_status()
    project = shop.project(tmp_path, scored.url, index, scored.scorer, store=scored.name)
    (found,) = project.search("lamp", "ltr1024", 100, explain=True).results
    assert found.hits == sorted(ids(own({"query": QUERY, "size": 60})), key=STARS.get, reverse=True)
    assert len(found.explanations) == 60


def test_with_an_id_field_every_command_and_the_gateway_speak_of_its_values(scored, own, tmp_path):
    project = shop.project(
        tmp_path, scored.url, scored.name, scored.scorer, store=scored.name, id_field="cost"
    )
    (tmp_path / "none.yaml").write_text(
        to_yaml({"features": {each.name: each.template for each in shop.FEATURES}})
    )
    best = sorted(ids(own({"query": QUERY, "size": 200})), key=STARS.get, reverse=True)[:10]
    costs = [str(int(doc)) for doc in best]
    result = project.search("lamp", explain=True)
    assert result.results[0].hits == costs and result.titles.keys() == set(costs)
    assert [each.values["stars"] for each in result.results[0].explanations] == [STARS[doc] for doc in best]
    with project.serve(port=0) as served:
        site = shop.Site(served.url, project, shop.sessions_by_group(project))
        for body in ({}, {"docvalue_fields": ["cost"]}, ORDERS["tie-break"]):
            assert site.search("bm25", body)["hits"] == site.direct(body)["hits"]
            assert site.last()["hits"] == [str(int(doc)) for doc in ids(site.direct(body))]
            hits = site.search("ltr1024", body)["hits"]["hits"]
            assert (hits[0].keys(), site.last()["hits"]) == (
                site.direct(body)["hits"]["hits"][0].keys(),
                costs,
            )
        page = requests.get(f"{served.url}/search", {"q": "lamp", "session": site.sessions["ltr1024"][0]})
        assert [hit["id"] for hit in page.json()["hits"]] == costs
