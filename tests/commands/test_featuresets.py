"""Feature sets in the real plugin's store."""

import pytest

from esltr import EsltrError
from esltr.core.errors import ClusterError
from esltr.features.files import read_featureset, ready_sets
from esltr.scoring.loggers import log_values
from esltr.scoring.named import NamedLogger
from esltr.scoring.plugin.scorer import PluginLogger
from esltr.scoring.plugin.store import Store
from tests.commands import films

pytestmark = pytest.mark.parametrize("scored", ["plugin-opensearch", "plugin-elasticsearch"], indirect=True)


@pytest.fixture(scope="module")
def project(scored, tmp_path_factory):
    return films.new_project(scored, tmp_path_factory.mktemp("sets"))


def listed(project, store=None):
    return {each.name: each.features for each in project.featureset_list(store).featuresets}


@pytest.mark.parametrize("ending", ["yaml", "json"])
def test_a_pulled_set_is_the_pushed_one(project, tmp_path, ending):
    pushed = project.featureset_push(name="a set")
    project.featureset_pull("a set", tmp_path / f"pulled.{ending}")
    assert read_featureset(tmp_path / f"pulled.{ending}").to_plugin() == project.features().to_plugin()
    assert listed(project)["a set"] == pushed.features


def test_a_replaced_or_deleted_set_is_kept_in_the_workspace(project):
    assert project.featureset_push("films", "swap").backup is None
    replaced = project.featureset_push("wiki", "swap")
    assert read_featureset(replaced.backup).names == read_featureset(ready_sets()["films"]).names
    deleted = project.featureset_delete("swap")
    assert read_featureset(deleted.backup).names == replaced.features
    assert "swap" not in listed(project)
    with pytest.raises(EsltrError, match="has no feature set 'swap'"):
        project.featureset_pull("swap")


def test_stores_are_apart(project, scored):
    other = f"{scored.name}-other"
    project.cluster.request("DELETE", f"/_ltr/{other}", allow=(404,))
    assert listed(project, other) == {}
    project.featureset_push("products", store=other)
    assert list(listed(project, other)) == ["products"]
    assert "products" not in listed(project)


def test_the_feature_that_the_plugin_refuses_is_named(project, tmp_path):
    file = tmp_path / "broken.yaml"
    file.write_text('features:\n  fine: {match: {title: "{{keywords}}"}}\n  odd: {mach: {title: x}}\n')
    with pytest.raises(EsltrError, match=r"broken.yaml:3: feature 'odd': .*mach"):
        project.featureset_push(file)
    assert not [name for name in listed(project) if name == "broken" or "try" in name]


def test_no_feature_is_blamed_where_the_plugin_takes_none(project, monkeypatch):
    def refuse(*arguments):
        raise ClusterError("the memory breaker is open", 500)

    monkeypatch.setattr(Store, "create", refuse)
    monkeypatch.setattr(Store, "replace_featureset", refuse)
    with pytest.raises(ClusterError, match=r"^the memory breaker is open"):
        project.featureset_push(name="refused")


@pytest.mark.parametrize("name", ready_sets())
def test_a_ready_set_gives_the_plugins_values_without_the_plugin(project, name):
    features, params = read_featureset(ready_sets()[name]), {"keywords": 'the "dark" man \\ {{x}} 🌟'}
    project.featureset_push(name, f"ready-{name}")
    docs = project.search(params["keywords"], "bm25", 30).results[0].hits
    loggers = NamedLogger(features), PluginLogger(features, f"ready-{name}", project.config.store)
    (_, ours), (found, theirs) = (
        project.searches.run(log_values(logger, [(params, docs)], project.searches.layout))[0]
        for logger in loggers
    )
    assert found == docs
    assert ours.any()
    assert ours.tolist() == theirs.tolist()
