"""Feature sets and models that other people wrote, on the real plugin."""

import json

import pytest

from esltr import EsltrError
from tests.commands import films

pytestmark = pytest.mark.parametrize("scored", ["plugin-opensearch", "plugin-elasticsearch"], indirect=True)


@pytest.fixture(scope="module")
def project(scored, tmp_path_factory):
    return films.new_project(scored, tmp_path_factory.mktemp("public"))


@pytest.mark.parametrize("name", ["course_starter", "plugin_demo_taglineScore", "plugin_demo_userRating"])
def test_a_feature_set_is_stored(project, data, name):
    assert len(project.featureset_push(data / "ltr-featuresets" / f"{name}.json").features) == 1
    assert project.scorer.store.has("featureset", name)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("wikimedia_featuresets", r"json:14: feature 'all_phrase_match': .*token_count_router"),
        ("course_student_full", r"json:4: feature 'name_match': .*doesn't support multiple fields"),
    ],
)
def test_what_the_cluster_cannot_run_is_named(project, data, name, message):
    with pytest.raises(EsltrError, match=message):
        project.featureset_push(data / "ltr-featuresets" / f"{name}.json")


@pytest.mark.parametrize("name", ["xgb-model", "default-xgb-model", "xgboost-wmf"])
def test_a_model_is_imported_once_its_features_are_named(project, data, name):
    file = data / "xgboost-models" / f"{name}.json"
    with pytest.raises(EsltrError, match="which the feature set lacks") as caught:
        project.model_import(file)
    lacking = str(caught.value).split("reads ")[1].split(", which")[0].split(", ")
    imported = project.model_import(file, rename=dict(zip(lacking, project.features().names, strict=False)))
    assert imported.verified_rows > 100
    assert len(project.models.load(imported.model).trees) == len(json.loads(file.read_text())) + 1
