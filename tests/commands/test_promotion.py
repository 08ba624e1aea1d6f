"""What `run` promotes, and what it leaves on the disk. The clicks are simulated."""

import json
import shutil
import subprocess
from collections import Counter
from unittest.mock import Mock

import pytest

import esltr
from tests.commands import films

INDEX = "test-promotion"


@pytest.fixture(scope="module")
def ran(opensearch, tmp_path_factory):
    """The index has a field that was counted from the same log."""
    folder = tmp_path_factory.mktemp("promotion")
    cluster = films.load(opensearch, INDEX, folder)
    esltr.init(opensearch, INDEX, folder, scorer="local")
    truth = films.write_judgments(folder / "truth.jsonl", films.judgments())
    log = esltr.Project(folder).simulate(truth, 12_000, output=folder / "logs" / "a.jsonl").output
    clicks = Counter(doc for line in log.read_text().splitlines() for doc in json.loads(line)["clicks"])
    lines = [line for doc, n in clicks.items() for line in ({"update": {"_id": doc}}, {"doc": {"hot": n}})]
    cluster.request("POST", f"/{INDEX}/_bulk", lines, {"refresh": "true"})
    features = {each.name: each.template for each in esltr.Project(folder).features()}
    (folder / "features.json").write_text(json.dumps({"features": features | {"hot": films.number("hot")}}))
    training = {"tune_seconds": 0, "max_trees": 20, "deep_samples": 3, "holdout": 0.4}
    project = films.configured(folder, featureset="features.json", training=training)
    return project, project.run()


@pytest.fixture
def project(ran, tmp_path):
    return films.copied(ran[0], tmp_path)


def reseeded(project, seed, **keys):
    return films.configured(project.root, training=dict(project.config.training) | {"seed": seed} | keys)


def test_a_field_counted_from_the_same_clicks_is_left_out_and_named(ran):
    _, result = ran
    assert result.train.leaking == ["hot"]
    assert "hot" not in result.deploy.features
    assert result.promoted


def test_a_handful_of_queries_promotes_nothing(project):
    shutil.rmtree(project.workspace.models)
    result = reseeded(project, 0, holdout=0.03).run()
    assert not result.promoted
    assert "judged queries can test it" in (result.evaluate.lacking or "")


def test_after_a_rollback_even_a_better_model_waits_to_be_asked_for(ran, project, tmp_path):
    shutil.rmtree(project.workspace.models)
    for year in (1, 2):
        split = {"nodeid": 0, "split": "year", "split_condition": year, "yes": 1, "no": 2}
        leaves = [{"nodeid": 1, "leaf": 0}, {"nodeid": 2, "leaf": 1}]
        (tmp_path / "stump.json").write_text(json.dumps([split | {"children": leaves}]))
        project.model_promote(project.model_import(tmp_path / "stump.json").model)
    before = project.model_rollback().model
    result = project.run()
    assert (result.evaluate.lacking, result.promoted, project.models.promoted) == (None, False, before)
    assert "rollback" in result.held_back
    project.model_promote(before)
    assert project.run().promoted


def test_a_run_stopped_before_it_timed_its_model_leaves_that_to_the_next(project, monkeypatch):
    shutil.rmtree(project.workspace.models)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("esltr.commands.run.evaluate", Mock(side_effect=KeyboardInterrupt))
        project.run()
    result = project.run()
    assert (result.train, result.promoted) == (None, True)
    assert set(result.deploy.latency) == {"bm25", "ltr20", "ltr1024"}


def test_bm25_vetoes_a_model_that_wins_on_traffic_only_until_another_is_in_use(ran, project, monkeypatch):
    monkeypatch.setattr("esltr.commands.evaluate.loses", lambda gap: True)
    monkeypatch.setattr("esltr.commands.evaluate.lacking", lambda *evidence: None)
    assert project.evaluate(ran[1].model).loses_to == "bm25"
    challenger = project.train(seed=1).model
    assert project.evaluate(challenger).loses_to == ran[1].model


def test_the_list_has_gains_by_one_yardstick(ran, project):
    first, second = ran[1].model, reseeded(project, 1).run().model
    third = reseeded(project, 2).run()
    gains = {each.name: each.gain for each in project.model_list().models}
    ours, _, promoted, _ = (each.over_bm25["ndcg"].delta for each in third.evaluate.rankers[1:])
    assert (gains[third.model]["ltr20"], gains[first]["ltr20"], gains[second]) == (ours, promoted, {})


def test_without_its_clicks_a_project_learns_from_its_judgments(project):
    result = films.configured(project.root, clicks=[], judgments="truth.jsonl").run()
    assert (result.label, result.train.leaking) == (None, [])
    assert not result.evaluate.condensed


def test_what_searchers_typed_is_closed_to_other_users_and_to_git(ran):
    project, _ = ran
    project.simulate(project.root / "truth.jsonl", 50)
    subprocess.run(["git", "init", "--quiet"], cwd=project.root, check=True)
    taken = subprocess.check_output(["git", "add", "--dry-run", "workspace"], cwd=project.root, text=True)
    assert taken.split() == ["add", "'workspace/.gitignore'"]
    files = [file for file in project.workspace.root.rglob("[!.]*") if file.is_file()]
    assert len(files) > 8
    assert not [file for file in files if file.stat().st_mode & 0o077]


@pytest.mark.parametrize(
    "url", ["http://me:hunter2@127.0.0.1:1", "me:hunter2@127.0.0.1:1", "http://me:hunter2@["]
)
def test_no_message_shows_the_gateways_password(project, url):
    with pytest.raises(esltr.EsltrError) as error:
        project.simulate(project.root / "truth.jsonl", 5, gateway=url)
    assert "hunter2" not in str(error.value)
