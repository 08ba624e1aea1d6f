"""A model's life, with each scorer on each engine."""

import json
from itertools import chain

import numpy as np
import pyarrow as pa
import pytest
import xgboost

from esltr import EsltrError
from esltr.commands.log import feature_values
from esltr.core.tables import matrix_of, read_table
from esltr.scoring.model import Model
from tests.commands import films, stored
from tests.commands.films import match, number


@pytest.fixture(scope="module")
def trained(scored, tmp_path_factory):
    """A project with two models, the first of them promoted."""
    project = films.new_project(scored, tmp_path_factory.mktemp("models"))
    project.log()
    first, second = (project.train(seed=seed).model for seed in (0, 1))
    project.model_promote(first)
    return project, first, second


@pytest.fixture
def project(trained, tmp_path):
    return films.copied(trained[0], tmp_path)


local = pytest.mark.parametrize("scored", ["local-opensearch"], indirect=True)


@local
def test_the_same_seed_gives_the_same_model(trained, project):
    _, first, second = trained
    assert project.train().model == first != second


def test_promote_roll_back_and_delete(trained, project):
    _, first, second = trained
    assert project.model_promote(second).previous == first
    with pytest.raises(EsltrError, match="is promoted, so it cannot be deleted"):
        project.model_delete(second)
    assert project.scorer.has(second)
    assert project.model_rollback().model == first
    assert [(each.name, each.promoted) for each in project.model_list().models] == [
        (first, True),
        (second, False),
    ]
    with pytest.raises(EsltrError, match="none to return to"):
        project.model_rollback()
    project.model_delete(second)
    assert project.models.names() == [first]
    assert project.scorer.name == "local" or not project.scorer.has(second)


def test_verify_passes_and_tells_how_the_plugin_treats_absent_features(project, scored):
    result = project.model_verify()
    assert result.ok
    assert result.scores.equal == result.scores.rows > 100
    expected = {"opensearch": "'no' branch", "elasticsearch": "named by 'missing'"}[scored.engine]
    assert expected in result.absent_features if scored.scorer == "plugin" else result.absent_features is None


def test_feature_values_that_have_moved_stop_a_deploy(trained, project):
    _, first, second = trained
    sample = project.models.read(second, "sample")
    for search in sample["searches"]:
        search["values"] = (np.array(search["values"]) * 2.2).tolist()
    project.models.write(second, "sample", sample)
    with pytest.raises(EsltrError, match="was not promoted: its features have moved"):
        project.deploy(second)
    assert project.models.promoted == first


@pytest.mark.parametrize(("form", "absent"), [("json", "zero"), ("ubj", "zero"), ("dump", "missing")])
def test_an_imported_model_gives_its_boosters_scores(project, tmp_path, absent, form):
    names, table = project.features().names, read_table(project.workspace.features, "log")

    def as_trained(values):
        return np.where(values == 0, np.nan, values) if absent == "missing" else values

    # Without the fields that a film can lack: their queries match all the same, with a true 0.
    names = [name for name in names if name not in ("box_office", "oscars", "rating")]
    rows = xgboost.DMatrix(
        as_trained(matrix_of(table, names)), table["relevance"].to_numpy(), feature_names=names
    )
    saved = stored.kept(
        f"{absent}.json", lambda file: xgboost.train({"max_depth": 4}, rows, 8).save_model(file)
    )
    booster = xgboost.Booster(model_file=saved)
    file = tmp_path / f"model.{form}"
    booster.dump_model(file, dump_format="json") if form == "dump" else booster.save_model(file)

    imported = project.model_import(file, absent=absent)
    assert imported.absent == absent
    found = project.search("the love man", imported.model, 100).results[0]
    logged = feature_values(
        project, pa.table({"query": ["the love man"] * len(found.hits), "doc": found.hits})
    )
    theirs = booster.inplace_predict(as_trained(matrix_of(logged.table, names)))
    assert np.ptp(theirs) > 0.05
    assert np.ptp(np.array(found.scores) - theirs) < 1e-5


@local
def test_a_latency_budget_gives_the_best_model_that_fits(project, monkeypatch):
    def cost(project, model, sample):
        return float(len(model.features))

    monkeypatch.setattr("esltr.commands.train._added_ms", cost)
    free, bound = project.train(), project.train(latency_budget=2)
    assert len(free.importance) > 2 >= bound.added_ms == len(bound.importance)
    assert "reviews" in bound.importance
    with pytest.raises(EsltrError, match=r"no model fits in 0\.5 ms: the smallest adds 1\.0 ms"):
        project.train(latency_budget=0.5)


def test_a_latency_budget_is_measured_on_the_cluster_and_leaves_nothing_there(project):
    result = project.train(latency_budget=10_000, seed=5)
    assert result.added_ms < 10_000
    assert project.scorer.name == "local" or not project.scorer.has(result.model)


def test_a_feature_that_needs_the_plugin_is_refused_by_name(project, tmp_path):
    features = {"title": match("title"), "twice": {"derived_expression": "title * 2"}}
    with pytest.raises(EsltrError, match=r"features.json:\d+: feature 'twice': it is a derived_expression"):
        films.with_features(project, tmp_path / "local", features, scorer="local").log()


plugin = pytest.mark.parametrize("scored", ["plugin-opensearch", "plugin-elasticsearch"], indirect=True)


@plugin
def test_a_project_moves_from_local_to_plugin_by_one_deploy(project, tmp_path):
    local = films.configured(tmp_path, scorer="local")
    model = local.train(seed=2).model
    local.model_promote(model)
    queries = ["love", "the last man", "drama", *films.AWKWARD]
    before = [local.search(queries, ranker, 30).results for ranker in ("ltr20", "ltr1024")]
    moved = films.configured(tmp_path, scorer="plugin")
    assert not moved.scorer.has(model)
    assert moved.deploy().model == model
    after = [moved.search(queries, ranker, 30).results for ranker in ("ltr20", "ltr1024")]
    for ours, theirs in zip(chain(*before), chain(*after), strict=True):
        assert ours.hits == theirs.hits
        assert np.array_equal(np.float32(ours.scores), np.float32(theirs.scores))


@plugin
def test_the_shown_clause_ranks_as_esltr_does(project):
    clause = json.loads(json.dumps(project.model_show(window=20).rescore).replace("{{keywords}}", "love"))
    body = {**project.site.request.parse({"keywords": "love"}), "rescore": clause}
    hits = project.cluster.search(project.config.index, body)["hits"]["hits"]
    assert [hit["_id"] for hit in hits] == project.search("love", "ltr20").results[0].hits


@plugin
def test_a_model_that_the_cluster_scores_differently_is_not_promoted(trained, project):
    _, first, _ = trained
    ours = project.models.load(project.train(seed=3).model)
    impostor = Model(ours.name, ours.features, ours.trees[1:])
    project.scorer.store.create("model", impostor.to_plugin(), project.scorer.validation)
    with pytest.raises(EsltrError, match="the cluster's score differs from XGBoost's"):
        project.deploy()
    assert project.models.promoted == first


@plugin
def test_a_model_that_would_overflow_the_cache_is_refused(project):
    model = project.models.promoted_model()
    huge = Model("esltr-0", model.features, model.trees * (330_000 // model.nodes + 1))
    with pytest.raises(EsltrError, match="would overflow the plugin's cache"):
        project.scorer.install(huge)


@pytest.mark.parametrize("scored", ["plugin-opensearch"], indirect=True)
def test_derived_and_script_features_score_as_xgboost_does(project, tmp_path):
    source = "params.feature_vector.get('title') * params.feature_vector.get('reviews')"
    features = {
        "lifted": {"derived_expression": "(director + 1) * ln(1 + reviews)"},
        "title": match("title"),
        "director": match("director"),
        "reviews": number("reviews"),
        "product": {"script_feature": {"lang": "painless", "source": source}},
        "terms": {"match_explorer": {"type": "max_raw_tf", "query": match("title")}},
    }
    training = {"tune_seconds": 0, "max_trees": 20, "select_features": False}
    copy = films.with_features(project, tmp_path / "derived", features, training=training)
    copy.log()
    title, director, reviews, lifted, product = matrix_of(
        read_table(copy.workspace.features, "log"), ["title", "director", "reviews", "lifted", "product"]
    ).T
    assert lifted == pytest.approx((director + 1) * np.log1p(reviews), rel=1e-5)
    assert product == pytest.approx(title * reviews, rel=1e-5)
    copy.train()
    deployed = copy.deploy()
    assert {"lifted", "product"} <= set(deployed.features)
    assert deployed.feature_ms["lifted"] is None
    assert not [name for name in copy.scorer.store.featuresets() if "log" in name]
