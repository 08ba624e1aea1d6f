"""`init` and `check` on an index of job adverts, whose titles repeat."""

import json
from random import Random

import pytest

import esltr
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from tests.commands.films import configured, match

INDEX = "test-jobs"
TEXT = {"type": "text"}
MAPPING = {
    "title": {**TEXT, "fields": {"raw": {"type": "keyword"}}},
    "description": TEXT,
    "city": TEXT,
    "posted": {"type": "date"},
    "remote": {"type": "boolean"},
    "change": {"type": "float"},
    "employer_id": {"type": "long"},
    "skills": {"type": "nested", "properties": {"name": TEXT}},
}


@pytest.fixture
def project(engine, tmp_path):
    cluster, chance, lines = Cluster(Endpoint(engine)), Random(0), []
    cluster.request("DELETE", f"/{INDEX}", allow=(404,))
    cluster.request("PUT", f"/{INDEX}", {"mappings": {"properties": MAPPING}})
    for number in range(200):
        job = {
            "title": chance.choice(["nurse", "night nurse", "cook"]),
            "description": " ".join(f"w{chance.randrange(300)}" for _ in range(12)),
            "city": chance.choice(["leeds", "york"]),
            "posted": f"2026-01-{1 + number % 28:02}",
            "remote": number % 2 == 0,
            "change": chance.uniform(-5, 5),
            "employer_id": number,
            "skills": [{"name": "care"}],
        }
        lines += [{"index": {"_id": str(number)}}, job]
    cluster.request("POST", f"/{INDEX}/_bulk", lines, {"refresh": "true"})
    esltr.init(engine, INDEX, tmp_path, clicks="log.jsonl")
    search = {"query": "night nurse leeds", "hits": ["1", "2"], "clicks": ["1"], "Market": "uk"}
    (tmp_path / "log.jsonl").write_text(json.dumps(search) + "\n")
    return esltr.Project(tmp_path)


def test_the_starter_set_follows_the_mapping(project):
    names = set(project.features().names)
    assert project.config.query["multi_match"]["fields"][0] == "title^2"
    assert names >= {"bm25", "title_all_words", "title_raw", "city", "posted_recency", "remote", "change"}
    assert not names & {"employer_id", "skills_name"}
    assert [problem[:6] for problem in project.check().problems] == ["Only 1"]


def test_features_are_tried_with_the_logs_own_queries_and_parameters(project):
    features = {
        "city": match("city"),
        "skill": match("skills.name"),
        "there": {"match": {"city": "{{place}}"}},
    }
    (project.root / "set.json").write_text(json.dumps({"features": features}))
    keys = {
        "featureset": "set.json",
        "params": {"place": "york"},
        "log_format": {"columns": {"place": "Market"}},
    }
    found = configured(project.root, **keys).check()
    assert found.clicks.usual_searches == [("night nurse leeds", '{"place":"uk"}')]
    assert "'skills.name' is nested" in found.problems[-1]
    assert [warning.split("'")[1] for warning in found.warnings if "never matches" in warning] == ["there"]
