"""A click memory and a model from elsewhere, served by each scorer in each way."""

import json

import pytest
import requests

from esltr.core.errors import InputError
from esltr.scoring.memory import Memory, Recalled
from tests.gateway import shop
from tests.gateway.kinds import ORDERS
from tests.gateway.shop import SECRET, STARS, Site, ids

RECALLED = Recalled(3.0, ["001", "002", "005"], [0.1234, 0.5, 0.25], [400.5678, 300.1, 0.9])
ALONE = {"groups": [{"rankers": ["ltr1024"]}]}


@pytest.fixture(scope="module")
def by_stars(scored):
    requests.delete(f"{scored.url}/_ltr/{scored.name}")
    shop.stock(scored.url, scored.name)
    lamps = requests.get(f"{scored.url}/{scored.name}/_search", {"q": "title:lamp", "size": 200}).json()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ESLTR_SECRET", SECRET)
        yield sorted(ids(lamps), key=STARS.get, reverse=True)


def remembering(scored, folder, **config):
    project = shop.project(folder, scored.url, scored.name, scored.scorer, store=scored.name, **config)
    model = shop.model().remembering(Memory.of([("lamp", RECALLED)], "english"))
    sample = [{"query": "lamp", "params": {}, "docs": ["001", "003", "005"], "values": [[0, 0]] * 3}]
    project.models.add(model, sample={"searches": sample})
    project.models.promote(model.name)
    return project


def test_the_memory_moves_its_query_alone_in_every_way_of_searching(scored, by_stars, tmp_path):
    project = remembering(scored, tmp_path, experiment=ALONE)
    result = project.search("lamp", docs=["005", "003"])
    assert set(result.results[0].ranks) <= {"005", "003"} and result.results[0].ranks
    (found,) = result.results
    expected = ["001", "002", *(doc for doc in by_stars if doc not in RECALLED.docs)][:10]
    assert found.hits == expected
    assert [each.memory < 0 for each in found.explanations] == [True, False]
    for each in project.search("lamp", explain=True).results[0].explanations:
        score = found.scores[found.hits.index(each.doc)]
        assert each.base + sum(each.contributions.values()) + each.memory == pytest.approx(score, abs=1e-3)
    assert project.search("chair").results == project.search("chair", shop.model().name).results
    with project.serve(port=0) as served:
        for body in ({}, ORDERS["tie-break"]):
            reply = Site(served.url, project, {}).post(body, "someone", more={"X-Esltr-Keywords": "Lamps"})
            assert ids(reply.json()) == expected


def test_the_memory_is_verified_obeys_the_rules_and_rolls_back(scored, by_stars, tmp_path):
    project = remembering(scored, tmp_path, rules={"bury": {"ids": {"values": ["001"]}}})
    assert project.search("lamp").results[0].hits[:2] == ["002", by_stars[0]]
    checked = project.model_verify().scores
    assert checked.equal == checked.rows == 3
    assert project.model_show().remembered == 1
    project.models.withdraw(project.models.promoted)
    assert project.search("lamp").results[0].hits[0] == by_stars[0]


def test_a_linear_model_in_the_store_is_a_ranker_though_its_scores_are_negative(scored, by_stars, tmp_path):
    experiment = {
        "rankers": {"theirs": {"model": "old", "window": 1024}},
        "groups": [{"rankers": ["theirs"]}],
    }
    project = shop.project(
        tmp_path, scored.url, scored.name, scored.scorer, store=scored.name, experiment=experiment
    )
    if scored.scorer == "local":
        with pytest.raises(InputError, match="scorer: plugin"):
            project.search("lamp", "theirs")
        return
    definition = {"type": "model/linear", "definition": json.dumps({"stars": -1.0})}
    content = {"name": "old", "feature_set": {"name": "old", "features": shop.FEATURES.to_plugin()}}
    project.scorer.store.create("model", content | {"model": definition}, project.scorer.validation)
    project.cluster.request("POST", f"/.ltrstore_{scored.name}/_refresh", allow=(400, 403))
    fewest = sorted(by_stars, key=lambda doc: (STARS[doc], not doc.isdigit()))[:10]
    assert (
        project.search("lamp", "theirs").results[0].hits
        == project.search("lamp", "old").results[0].hits
        == fewest
    )
    first = project.search("lamp", "bm25", 20).results[0].hits
    assert project.search("lamp", "old:5", 20).results[0].hits == sorted(first[:5], key=STARS.get) + first[5:]
    with project.searcher() as searcher:
        assert ids(searcher.search("lamp", "someone")) == fewest
