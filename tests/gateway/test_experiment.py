"""Settings, assignment and pinned models."""

import stat
import subprocess
from collections import Counter

import pytest

from esltr.commands.rankers import pinned_models
from esltr.commands.serve import setup_of
from esltr.core.errors import InputError
from esltr.core.settings.experiment import ExperimentSettings, GatewaySettings
from esltr.experiment.experiment import Experiment
from esltr.experiment.keys import Keys
from esltr.gateway.secret import load_keys
from tests.gateway import shop

SESSIONS = [f"session-{number}" for number in range(20_000)]
WEIGHTED = [{"rankers": ["bm25"], "weight": 3}, {"rankers": ["bm25", "bm25"]}]


def experiment(key=b"key", **settings):
    return Experiment(ExperimentSettings(**settings), {}, Keys(key))


def groups_of(made):
    return {session: assigned[0].name for session in SESSIONS if (assigned := made.assign(session))}


def test_the_default_is_wikimedias_six_groups():
    names = ["bm25", "ltr20", "ltr1024", "bm25-vs-ltr20", "bm25-vs-ltr1024", "ltr20-vs-ltr1024"]
    assert [group.name for group in experiment().groups] == names


def test_sessions_follow_the_weights_and_keep_their_groups_as_the_sample_grows():
    few, all_of_them = (groups_of(experiment(groups=WEIGHTED, sample=sample)) for sample in (0.2, 1))
    assert len(all_of_them) == len(SESSIONS)
    assert len(few) / len(SESSIONS) == pytest.approx(0.2, abs=0.01)
    assert Counter(few.values())["bm25"] / len(few) == pytest.approx(0.75, abs=0.025)
    assert few.items() <= all_of_them.items()
    assert not groups_of(experiment(sample=0))


@pytest.mark.parametrize("change", [{"name": "second"}, {"key": b"another"}, {"draft": "classic"}])
def test_another_experiment_assigns_sessions_afresh(change):
    first, second = groups_of(experiment()), groups_of(experiment(**change))
    assert len(first.items() & second.items()) / len(SESSIONS) == pytest.approx(1 / 6, abs=0.015)


def test_the_secret_is_made_once_for_its_owner_alone(tmp_path, monkeypatch):
    monkeypatch.delenv("ESLTR_SECRET")
    file = tmp_path / "workspace" / "gateway.secret"
    assert load_keys(file) == load_keys(file) != load_keys(tmp_path / "other.secret")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    monkeypatch.setenv("ESLTR_SECRET", "short")
    with pytest.raises(InputError, match="ESLTR_SECRET: the secret should have at least 16"):
        load_keys(file)


def test_git_takes_neither_the_secret_nor_the_log(tmp_path, opensearch, monkeypatch):
    monkeypatch.delenv("ESLTR_SECRET")
    shop.stock(opensearch, "test-live-experiment")
    project = shop.project(tmp_path, opensearch, "test-live-experiment", "local")
    with project.searcher() as searcher:
        assert searcher.search("lamp", "someone")["ext"]
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    taken = subprocess.check_output(["git", "add", "--dry-run", "."], cwd=tmp_path, text=True)
    assert "experiment.json" in taken and "gateway" not in taken


def test_origins_are_written_as_a_browser_sends_them():
    given = ["https://Shop.example:443/", "http://localhost:8080", "http://shop.example:80"]
    expected = ("https://shop.example", "http://localhost:8080", "http://shop.example")
    assert GatewaySettings(origins=given).origins == expected


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"experiment": {"groups": [{"rankers": ["ltr50"]}]}}, "'ltr50', but there are only bm25, ltr20"),
        ({"experiment": {"groups": [{"rankers": ["bm25"]}] * 2}}, "two groups are called 'bm25'"),
        ({"experiment": {"rankers": {"bm25": {"window": 5}}}}, "bm25 is always the site's own search"),
        ({"experiment": {"rankers": {"x": {"model": "esltr-1"}}}}, "give either a window"),
        ({"experiment": {"rankers": {"x": {"model": "esltr-1", "window": 5}}}}, "no model 'esltr-1'"),
        ({"experiment": {"rankers": {"x": {"query": {"term": {"a": "{{b}}"}}}}}}, "'b' is not declared"),
        ({"experiment": {"rankers": {"x": {"query": {"mtch": {"a": "b"}}}}}}, "x: .*mtch"),
        ({"experiment": {"sample": 50}}, "less than or equal to 1"),
        ({"gateway": {"origins": ["*"]}}, "should be a whole origin"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, opensearch, config, message):
    with pytest.raises(InputError, match=rf"esltr.yaml:\d+: .*{message}"):
        shop.project(tmp_path, opensearch, "shop", "local", **config).searcher()


def test_check_tries_each_rankers_query(tmp_path, opensearch):
    shop.stock(opensearch, "test-live-experiment")
    rankers = {"sound": {"query": {"term": {"stars": "{{keywords}}"}}}, "typo": {"query": {"mtch": {}}}}
    project = shop.project(
        tmp_path, opensearch, "test-live-experiment", "local", experiment={"rankers": rankers}
    )
    (problem,) = (each for each in project.check().problems if "sound" in each or "typo" in each)
    assert "typo: " in problem


def test_clicks_can_be_logged_before_there_is_a_model(tmp_path, opensearch):
    with pytest.raises(InputError, match="no model is promoted yet"):
        shop.project(tmp_path, opensearch, "shop", "local", promote=False).searcher()
    project = shop.project(tmp_path, opensearch, "shop", "local", promote=False, experiment={"rankers": {}})
    assert list(shop.sessions_by_group(project)) == ["bm25"]


def test_a_later_promotion_does_not_change_the_experiment(tmp_path, opensearch):
    project = shop.project(tmp_path, opensearch, "shop", "local")
    first, later = shop.model(), shop.model(direction=-1)
    began = setup_of(project).experiment
    project.models.add(later)
    project.models.promote(later.name)

    restarted = shop.project(tmp_path, opensearch, "shop", "local", experiment={"sample": 0.5})
    assert setup_of(restarted).experiment.fingerprint == began.fingerprint
    assert pinned_models(restarted) == {first.name}
    with pytest.raises(InputError, match="experiment"):
        restarted.model_delete(first.name)

    ruled = shop.project(tmp_path, opensearch, "shop", "local", rules={"pin": {"match_all": {}}})
    assert setup_of(ruled).experiment.fingerprint != began.fingerprint
    assert setup_of(restarted, new=True).experiment.fingerprint != began.fingerprint
    assert pinned_models(restarted) == {later.name}
