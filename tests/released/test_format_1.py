"""A project that release 0.1.0 made: its config, its workspace with a model, and its gateway's log.

`answers.json` in the archive has what that release said of it. Never edit the archive.
"""

import json
import re
import tarfile
from pathlib import Path

import pytest

import esltr
from esltr.commands.serve import setup_of
from tests.commands import films

RELEASED_CALLS = """check featureset_push featureset_pull featureset_list featureset_delete label calibrate
    log train evaluate deploy run model_list model_show model_verify model_promote model_rollback model_import
    model_delete search simulate serve plan report searcher async_searcher""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def cluster(opensearch, tmp_path_factory):
    films.load(opensearch, "test-released", tmp_path_factory.mktemp("films"))
    return opensearch


@pytest.fixture
def project(cluster, tmp_path, monkeypatch):
    monkeypatch.delenv("ESLTR_SECRET", raising=False)
    with tarfile.open(Path(__file__).parent / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path)
    config = tmp_path / "esltr.yaml"
    config.write_text(re.sub(r"http://\S+", cluster, config.read_text()))
    return esltr.Project(tmp_path)


@pytest.fixture
def answers(project):
    return json.loads((project.root / "answers.json").read_text())


def test_its_model_ranks_as_it_did(project, answers):
    assert [(each.name, each.promoted) for each in project.model_list().models] == [(answers["model"], True)]
    assert project.model_verify().ok
    for ranker, then in answers["rankings"].items():
        now = project.search(then["query"], ranker).results[0]
        assert (now.hits, now.scores) == (then["hits"], then["scores"])


def test_its_log_gives_the_figures_that_it_did(project, answers):
    report = project.report()
    assert report.searches == answers["searches"]
    # That release shipped ltr1024 by a hair. Its lead is still sure, but no longer counts without one query.
    assert [each.b for each in report.verdict.decisions if each.carried_by] == [answers["headline"][5:12]]
    assert report.simulated
    sessions = {each.group: each.per_session for each in report.comparisons}
    assert {group: [n.wins_a, n.wins_b, n.ties] for group, n in sessions.items()} == answers["wins"]


def test_its_experiment_goes_on_with_each_session_in_its_group(project, answers):
    experiment = setup_of(project).experiment
    assert experiment.fingerprint == answers["experiment"]
    assert {session: experiment.assign(session)[0].name for session in answers["groups"]} == answers["groups"]


def test_the_loop_runs_on_from_it(project, answers):
    project.simulate(project.root / "truth.jsonl", 3000, seed=2, output=project.root / "logs" / "april.jsonl")
    ran = project.run()
    assert ran.label.searches == 6000
    assert project.models.names() == [answers["model"], ran.model]
    assert ran.evaluate.rankers[-1].ranker == "promoted1024"


def test_every_documented_call_is_there():
    assert all(callable(getattr(esltr.Project, name)) for name in RELEASED_CALLS)
    for name in ("calibrate", "init", "label", "plan", "read_judgments", "report", "run_demo", "EsltrError"):
        assert callable(getattr(esltr, name))
