"""Whatever XGBoost grows, the exported trees score as it does."""

import json

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from esltr import EsltrError
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.importing import absent_in, convert, features_of
from esltr.scoring.model import Model
from esltr.scoring.originals import Original, read_original
from esltr.training.fit import dump_of

FEATURES = FeatureSet(tuple(Feature(name, {"match": {name: "{{keywords}}"}}) for name in "abcd"))


def grown(seed, scale=1.0, **params):
    chance = np.random.default_rng(seed)
    values = (chance.lognormal(0, 3, (200, 4)) * scale * (chance.random((200, 4)) < 0.7)).astype(np.float32)
    labels = (values[:, 0] > values[:, 1]) * chance.integers(1, 4, 200)
    rows = xgboost.DMatrix(values, labels, feature_names=FEATURES.names)
    return xgboost.train({"base_score": 0, "nthread": 1, "tree_method": "exact", **params}, rows, 6), values


def converted(trees, features=FEATURES, first_column=None):
    original = Original(trees)
    return convert(original, features_of(original, features, {}, first_column), features, "zero")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([1e-3, 1, 1e12]), st.integers(1, 8))
def test_an_exported_model_gives_the_boosters_scores_to_the_last_bit(seed, scale, depth):
    booster, values = grown(seed, scale, max_depth=depth)
    model = Model.from_record(json.loads(json.dumps(converted(dump_of(booster)).to_record())))
    thresholds = booster.trees_to_dataframe()["Split"].dropna().to_numpy(np.float32)
    edges = np.concatenate([thresholds, np.nextafter(thresholds, np.float32(0))])
    rows = np.vstack([values, np.random.default_rng(seed).choice(edges, (300, 4))])
    used = [FEATURES.names.index(name) for name in model.features.names]
    scores = model.score(rows[:, used])
    assert np.array_equal(scores, booster.inplace_predict(rows) + np.float32(model.trees[-1]["leaf"]))
    assert scores.min() >= 1


def test_the_name_follows_the_content():
    dumps = [dump_of(grown(seed)[0]) for seed in (1, 1, 2)]
    first, again, other = (converted(dump).name for dump in dumps)
    edited = FeatureSet((Feature("a", {"match": {"z": "{{keywords}}"}}), *FEATURES.features[1:]))
    assert first == again
    assert len({first, other, converted(dumps[0], edited).name}) == 3


@pytest.mark.parametrize("text", ["", "{}", "[1]", '[{"nodeid": 0}]', "## LambdaMART", '{"learner": 1}'])
def test_what_is_no_model_is_refused(tmp_path, text):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(EsltrError, match=r"model.json: .*XGBoost"):
        read_original(tmp_path / "model.json")


def test_a_model_with_several_scores_for_a_row_is_refused(tmp_path):
    grown(0, objective="multi:softprob", num_class=4, base_score=0.5)[0].save_model(tmp_path / "model.json")
    with pytest.raises(EsltrError, match="one score for each row"):
        read_original(tmp_path / "model.json")


def test_a_feature_that_the_set_lacks_is_named():
    renamed = FeatureSet((Feature("a1", {"match_all": {}}), *FEATURES.features[1:]))
    with pytest.raises(EsltrError, match=r"reads a, which the feature set lacks.*--rename a=a1"):
        converted(dump_of(grown(0)[0]), renamed)


@pytest.mark.parametrize(
    ("turned", "unmatched", "absent"),
    [
        (0, "a", "zero"),
        (100, "abc", "zero"),
        (100, "", "zero"),
        (40, "abc", "missing"),
        (2, "abc", None),
        (100, "a", None),
    ],
)
def test_the_trees_tell_of_missing_values_only_beyond_doubt(turned, unmatched, absent):
    split = {"split_condition": 1, "yes": 1, "no": 2, "children": [{"nodeid": n, "leaf": n} for n in (1, 2)]}
    original = Original([split | {"split": "abc"[n % 3], "missing": 1 + (n < turned)} for n in range(100)])
    if absent:
        assert absent_in(original, set(unmatched)) == absent
    else:
        with pytest.raises(EsltrError, match="Say --absent"):
            absent_in(original, set(unmatched))


def test_only_the_trees_up_to_the_best_iteration_are_taken(tmp_path):
    booster, values = grown(0)
    booster.set_attr(best_iteration="2")
    booster.save_model(tmp_path / "model.ubj")
    original = read_original(tmp_path / "model.ubj")
    expected, columns = (
        booster.inplace_predict(values, iteration_range=(0, 3)),
        dict(zip("abcd", values.T, strict=True)),
    )
    assert len(original.trees) == 3
    assert np.array_equal(original.score(columns), expected)
    assert np.allclose(Original(original.trees).score(columns), expected, atol=1e-6)


def test_columns_that_count_from_one_are_known_by_their_number_or_asked_about(tmp_path):
    values = grown(0)[1]
    rows = xgboost.DMatrix(np.column_stack([np.full(200, np.nan), values]), values[:, 1] > 1)
    xgboost.train({"max_depth": 1}, rows, 2).save_model(tmp_path / "model.json")
    original = read_original(tmp_path / "model.json")
    assert {name: each.name for name, each in features_of(original, FEATURES, {}).items()} == {"f2": "b"}
    with pytest.raises(EsltrError, match="--first-column"):
        converted(original.trees)
    assert converted(original.trees, first_column=1).features.names == ["b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            {"model": {"definition": "[]", "feature_normalizers": {"a": {"min_max": {}}}}},
            "feature_normalizers",
        ),
        ([{"nodeid": 0, "split": "d", "yes": 2, "no": 1, "children": []}], "'d' was dumped as an indicator"),
    ],
)
def test_what_would_be_changed_on_the_way_in_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(EsltrError, match=cause):
        read_original(tmp_path / "model.json")
