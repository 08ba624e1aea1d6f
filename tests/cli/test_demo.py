import json
import subprocess
import sys

import pytest

import esltr
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.sandbox import collection
from scripts import convert_trec_session
from tests.commands.films import configured


def test_the_demo_goes_from_nothing_to_a_verdict(elasticsearch, tmp_path, monkeypatch):
    monkeypatch.setenv("ESLTR_SECRET", "the same sessions in the same groups")
    (tmp_path / "esltr-demo").mkdir()
    (tmp_path / "esltr-demo" / "mine.txt").write_text("kept")
    sizes = "--searches", "1000", "--live-searches", "800"
    command = [sys.executable, "-m", "esltr", "demo", "--cluster", elasticsearch, *sizes, "--json"]
    result = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout)
    assert result["project"] == "esltr-demo-2"
    assert all(ranker["over_bm25"]["ndcg"]["low"] > 0 for ranker in result["evaluation"]["rankers"][1:])
    assert result["report"]["verdict"]["state"] in ("keep going", "preferred")
    for met, ranker in zip(result["report"]["comparisons"][:2], ("ltr20", "ltr1024"), strict=True):
        assert (met["a"], met["b"]) == ("bm25", ranker)
        assert met["per_session"]["wins_b"] > met["per_session"]["wins_a"]

    project = esltr.Project(tmp_path / result["project"])
    past, test = (
        set(esltr.read_judgments(project.root / "truth" / name)["query"].to_pylist())
        for name in ("past.jsonl", "test.jsonl")
    )
    assert not past & test
    assert project.config.judgments is None
    assert project.workspace.report.exists()
    assert project.run().train is None


def test_the_demo_needs_documents_and_judgments_together(tmp_path):
    with pytest.raises(esltr.EsltrError, match="give both, or neither"):
        esltr.run_demo(tmp_path, docs="docs.jsonl")


def test_every_stage_runs_on_real_clicks(opensearch, data, tmp_path):
    convert_trec_session.convert(data / "trec-session-2013", tmp_path)
    assert collection.load(Cluster(Endpoint(opensearch)), "test-trec", tmp_path / "docs.jsonl") == 2739
    esltr.init(opensearch, "test-trec", tmp_path, clicks="searches.jsonl")
    project = configured(tmp_path, judgments="judgments.csv", training={"tune_seconds": 0, "max_trees": 30})
    assert project.check().clicks
    ran = project.run()
    assert ran.label.searches == 401
    assert ran.calibrate and ran.deploy.verified_rows > 500
    assert ran.evaluate.queries > 30
    project.model_promote(ran.model)
    with project.serve(port=0) as served:
        project.simulate(searches=200, gateway=served.url)
    assert len(project.report().comparisons) == 3
    assert project.report(tmp_path / "searches.jsonl").comparisons == []
