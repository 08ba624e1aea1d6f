"""From judgments to a promoted model, with each scorer on each engine, on three shards."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import xgboost

from esltr import EsltrError
from esltr.cluster.steps import hits_for
from esltr.commands.log import feature_values
from esltr.core.tables import matrix_of, read_table
from esltr.scoring.ranking import rank, rank_each
from tests.commands import films
from tests.commands.films import match, number


@pytest.fixture(scope="module")
def ran(scored, tmp_path_factory):
    project = films.new_project(scored, tmp_path_factory.mktemp("loop"), shards=3)
    if scored.scorer == "local":  # which trains anew, and needs enough queries to show a gain beyond noise
        project = films.configured(project.root, training=dict(project.config.training) | {"holdout": 0.4})
    return project, project.run()


@pytest.fixture
def project(ran):
    return ran[0]


def values_of(project, query, docs, names):
    pairs = pa.table({"query": [query] * len(docs), "doc": docs})
    return matrix_of(feature_values(project, pairs).table, names)


def test_the_model_beats_bm25_on_held_out_queries(ran, scored):
    _, result = ran
    assert (result.scorer, result.promoted) == (scored.scorer, True)
    bm25, *windows = result.evaluate.rankers
    assert [each.ranker for each in windows] == ["ltr20", "ltr1024"]
    assert all(each.over_bm25["ndcg"].low > 0 and each.ndcg > bm25.ndcg for each in windows)
    assert result.deploy.verified_rows > 200
    assert set(result.deploy.latency) == {"bm25", "ltr20", "ltr1024"}
    assert list(result.deploy.feature_ms) == result.deploy.features


def test_only_the_features_that_the_trees_use_are_deployed(ran):
    _, result = ran
    assert result.train.dropped
    assert set(result.deploy.features) == set(result.train.importance)


def test_a_second_run_does_nothing(ran):
    project, first = ran
    again = project.run()
    assert (again.model, again.promoted) == (first.model, True)
    assert (again.log, again.train, again.deploy, again.evaluate) == (None, None, None, None)


@pytest.mark.parametrize("query", ["love story", *films.AWKWARD], ids=range(1 + len(films.AWKWARD)))
def test_scores_are_xgboosts_whatever_the_query_holds(project, query):
    model, found = project.models.promoted_model(), project.search(query, "ltr1024").results[0]
    assert found.hits
    values = values_of(project, query, found.hits, model.features.names)
    assert np.array_equal(np.float32(found.scores), model.booster.predict(xgboost.DMatrix(values)))
    assert found.scores == sorted(found.scores, reverse=True)


def test_logged_values_are_each_querys_own_score(project):
    query, features = 'the "dark" man \\', project.features()
    docs = project.search(query, "bm25").results[0].hits
    values = values_of(project, query, docs, features.names)
    assert (values == 0).any()
    for feature, column in zip(features, values.T, strict=True):
        alone = {
            "bool": {"must": feature.query.render({"keywords": query}), "filter": {"ids": {"values": docs}}}
        }
        scores = {hit["_id"]: hit["_score"] for hit in project.searches.run(hits_for({"query": alone}))}
        assert column.tolist() == pytest.approx([scores.get(doc, 0) for doc in docs], rel=1e-6), feature.name


def test_outside_the_window_bm25s_order_holds(project):
    query = "drama comedy love"
    bm25, ltr = (project.search(query, ranker, 200).results[0] for ranker in ("bm25", "ltr20"))
    inside = [doc for doc, score in zip(ltr.hits, ltr.scores, strict=True) if score >= 1]
    assert len(ltr.hits) == 200
    assert ltr.hits[: len(inside)] == inside != bm25.hits[: len(inside)]
    assert set(bm25.hits[:20]) <= set(inside)
    assert ltr.hits[len(inside) :] == [doc for doc in bm25.hits if doc not in inside][: 200 - len(inside)]


def test_pages_across_the_edge_of_the_window_repeat_and_skip_nothing(project):
    ends = range(7, 85, 7)
    pages = [project.search("drama comedy love", "ltr20", end).results[0].hits[end - 7 :] for end in ends]
    whole = project.search("drama comedy love", "ltr20", 84).results[0].hits
    assert [doc for page in pages for doc in page] == whole
    assert len(set(whole)) == 84


def test_contributions_add_up_to_the_score(project):
    found = project.search("love", explain=True).results[0]
    totals = [each.base + sum(each.contributions.values()) for each in found.explanations]
    assert totals == pytest.approx(found.scores, abs=1e-4)


def test_a_query_too_long_for_the_model_still_gets_results(project):
    assert project.search(" ".join(["love", *(f"w{n}" for n in range(200))]), "ltr20").results[0].hits


def test_editing_one_feature_logs_one_feature(project, tmp_path):
    features = {each.name: each.template for each in project.features()}
    features["title"] = {"match_phrase_prefix": {"title": "{{keywords}}"}}
    edited = films.with_features(project, tmp_path, features)
    with pytest.raises(EsltrError, match="feature set has changed"):
        edited.train()
    assert edited.log().fetched == ["title"]


def test_a_missing_document_is_left_out_and_not_taken_for_a_non_match(project, tmp_path):
    copy = films.copied(project, tmp_path)
    films.write_judgments(tmp_path / "judgments.jsonl", [*films.judgments(), ("love", "gone", 2)])
    assert copy.log().missing_docs == 1
    assert "gone" not in read_table(copy.workspace.features, "log")["doc"].to_pylist()


def test_deep_samples_come_from_past_the_first_twenty(project, tmp_path):
    copy = films.copied(project, tmp_path)
    films.write_judgments(tmp_path / "judgments.jsonl", [("drama", films.documents()[0][0], 1)])
    copy.log()
    deep = [row for row in read_table(copy.workspace.features, "log").to_pylist() if row["source"] == "deep"]
    ranked = project.search("drama", "bm25", 1024).results[0].hits
    assert [(row["relevance"], ranked.index(row["doc"]) >= 20) for row in deep] == [(0, True)] * 3


def test_a_parameter_reaches_logging_and_ranking_alike(project, tmp_path):
    liked = {"constant_score": {"filter": {"match": {"genres": "{{likes}}"}}}}
    copy = films.with_features(project, tmp_path, {"liked": liked}, params={"likes": "drama"})
    leaves = [{"nodeid": 1, "leaf": 0}, {"nodeid": 2, "leaf": 1}]
    stump = {"nodeid": 0, "split": "liked", "split_condition": 0.5, "yes": 1, "no": 2, "children": leaves}
    (tmp_path / "stump.json").write_text(json.dumps([stump]))
    model = copy.model_import(tmp_path / "stump.json").model
    top = copy.search("love", model, 1, params={"likes": "comedy"}).results[0].hits[0]
    assert "Comedy" in dict(films.documents())[top]["genres"]
    pairs = pa.table(
        {"query": ["love"] * 2, "doc": [top] * 2, "params": ['{"likes":"comedy"}', '{"likes":"x"}']}
    )
    assert matrix_of(feature_values(copy, pairs).table, ["liked"]).tolist() == [[1], [0]]


def test_check_finds_what_the_cluster_takes_without_a_word(project, tmp_path):
    features = {
        "fine": match("title"),
        "misspelt": match("titel"),
        "never": {"term": {"title": "zzzz"}},
        "always": {"match_all": {}},
    }
    found = films.with_features(project, tmp_path, features).check()
    assert not found.ok
    (problem,) = found.problems
    assert (
        "features.json:8: feature 'misspelt': the index has no field 'titel'. Did you mean 'title'?"
        in problem
    )
    assert [warning.split(": ", 1)[1].split(" on ")[0] for warning in found.warnings] == [
        "feature 'never': it never matches",
        "feature 'always': it is always 1",
    ]
    assert project.check().problems == []


def test_a_feature_that_fails_on_some_shards_is_an_error_with_its_name(project, tmp_path):
    gross = {"function_score": {"field_value_factor": {"field": "box_office"}}}
    copy = films.with_features(project, tmp_path, {"year": number("year"), "gross": gross})
    before = copy.workspace.features.read_bytes()
    with pytest.raises(EsltrError, match=r"features.json:\d+: feature 'gross': .*Missing value"):
        copy.log()
    assert copy.workspace.features.read_bytes() == before


def test_a_model_that_loses_is_not_promoted(project, tmp_path):
    copy = films.with_features(project, tmp_path, {"year": number("year"), "genres": match("genres")})
    promoted, result = copy.models.promoted, copy.run()
    assert not result.promoted
    assert result.evaluate.loses_to in ("bm25", promoted)
    assert copy.models.promoted == promoted != result.model
    assert not copy.run().promoted


def test_a_document_that_changes_is_logged_again(scored, tmp_path):
    project = films.new_project(replace(scored, name=f"{scored.name}-written"), tmp_path)
    doc, film = films.documents()[0]
    assert values_of(project, "x", [doc], ["year"]) == [[film["year"]]]
    project.cluster.request("PUT", f"/{project.config.index}/_doc/{doc}", {"year": 1}, {"refresh": "true"})
    assert values_of(project, "x", [doc], ["year"]) == [[1]]


def test_windows_that_are_ranked_together_give_what_each_gives_alone(project):
    model = project.models.load(project.models.promoted)
    rankers = {f"ltr{window}": project.scorer.ranker(model, window) for window in (3, 1024)}
    asked = [
        project.site.params(search["query"])
        for search in project.models.read(model.name, "sample")["searches"][:5]
    ]
    together = rank_each(rankers, asked, 10, project.site, project.searches)
    assert together["ltr3"] != together["ltr1024"]
    for name, ranker in rankers.items():
        alone = rank(ranker, asked, 10, project.site, project.searches)
        for one, other in zip(alone, together[name], strict=True):
            assert [(hit["_id"], hit["_score"]) for hit in one] == [
                (hit["_id"], hit["_score"]) for hit in other
            ]
