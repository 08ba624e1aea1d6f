"""Whatever XGBoost grows, the exported trees score as it does."""

import json

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from esltr import EsltrError
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.importing import absent_in, convert, read_dump
from esltr.scoring.model import Model
from esltr.training.fit import dump_of

FEATURES = FeatureSet(tuple(Feature(name, {"match": {name: "{{keywords}}"}}) for name in "abcd"))


def grown(seed, scale=1.0, **params):
    chance = np.random.default_rng(seed)
    values = (chance.lognormal(0, 3, (200, 4)) * scale * (chance.random((200, 4)) < 0.7)).astype(np.float32)
    labels = (values[:, 0] > values[:, 1]) * chance.integers(1, 4, 200)
    rows = xgboost.DMatrix(values, labels, feature_names=FEATURES.names)
    return xgboost.train({"base_score": 0, "nthread": 1, "tree_method": "exact", **params}, rows, 6), values


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([1e-3, 1, 1e12]), st.integers(1, 8))
def test_an_exported_model_gives_the_boosters_scores_to_the_last_bit(seed, scale, depth):
    booster, values = grown(seed, scale, max_depth=depth)
    model = Model.from_record(
        json.loads(json.dumps(convert(dump_of(booster), FEATURES, "zero", {}).to_record()))
    )
    thresholds = booster.trees_to_dataframe()["Split"].dropna().to_numpy(np.float32)
    edges = np.concatenate([thresholds, np.nextafter(thresholds, np.float32(0))])
    rows = np.vstack([values, np.random.default_rng(seed).choice(edges, (300, 4))])
    used = [FEATURES.names.index(name) for name in model.features.names]
    scores = model.score(rows[:, used])
    assert np.array_equal(scores, booster.inplace_predict(rows) + np.float32(model.trees[-1]["leaf"]))
    assert scores.min() >= 1


def test_the_name_follows_the_content():
    dumps = [dump_of(grown(seed)[0]) for seed in (1, 1, 2)]
    first, again, other = (convert(dump, FEATURES, "zero", {}).name for dump in dumps)
    edited = FeatureSet((Feature("a", {"match": {"z": "{{keywords}}"}}), *FEATURES.features[1:]))
    assert first == again
    assert len({first, other, convert(dumps[0], edited, "zero", {}).name}) == 3


@pytest.mark.parametrize("text", ["", "{}", "[1]", '[{"nodeid": 0}]', "## LambdaMART", '{"learner": 1}'])
def test_what_is_no_model_is_refused(tmp_path, text):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(EsltrError, match=r"model.json: .*XGBoost"):
        read_dump(tmp_path / "model.json")


def test_a_model_with_several_scores_for_a_row_is_refused(tmp_path):
    grown(0, objective="multi:softprob", num_class=4, base_score=0.5)[0].save_model(tmp_path / "model.json")
    with pytest.raises(EsltrError, match="one score for each row"):
        read_dump(tmp_path / "model.json")


def test_a_feature_that_the_set_lacks_is_named():
    renamed = FeatureSet((Feature("a1", {"match_all": {}}), *FEATURES.features[1:]))
    with pytest.raises(EsltrError, match=r"reads a, which the feature set lacks.*--rename a=a1"):
        convert(dump_of(grown(0)[0]), renamed, "zero", {})


@pytest.mark.parametrize(("turned", "absent"), [(0, "zero"), (100, "zero"), (40, "missing"), (2, None)])
def test_a_few_odd_splits_are_no_proof_of_missing_values(turned, absent):
    leaves = [{"nodeid": 1, "leaf": 0}, {"nodeid": 2, "leaf": 1}]
    dump = [{"yes": 1, "no": 2, "missing": 1 + (n < turned), "children": leaves} for n in range(100)]
    if absent:
        assert absent_in(dump) == absent
    else:
        with pytest.raises(EsltrError, match="Say --absent"):
            absent_in(dump)
