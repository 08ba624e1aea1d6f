"""What `check` says of a click log."""

import json

import pytest

from esltr import Project
from esltr.cli.labels import show_audit
from esltr.clicks.audit import audit
from esltr.clicks.cleaning import Rules
from esltr.commands.check import audit_clicks
from esltr.core.settings.labels import LabelSettings
from esltr.logs.read import open_log
from scripts.click_logs import World
from tests.commands import films
from tests.logs.files import save

SOUND = World.graded(400, documents=5).log(12_000, "dbn").to_pylist()


@pytest.fixture
def audited(tmp_path):
    def run(rows, lookup=None):
        with open_log([save(tmp_path / "log.jsonl", rows)]) as log:
            return audit(log, Rules(LabelSettings(), "english"), 3, lookup)

    return run


def test_a_sound_log_is_counted_and_passes(audited, capsys):
    found, searches = audited(SOUND, lambda ids: ids), {}
    for row in SOUND:
        searches.setdefault(row["query"], []).append(len(row["clicks"]))
    assert (found.searches, found.clicks) == (len(SOUND), sum(map(sum, searches.values())))
    assert found.repeating_queries == {
        n: sum(len(s) >= n for s in searches.values()) for n in (2, 3, 10, 100)
    }
    assert found.trainable_queries == sum(len(s) >= 3 and any(s) for s in searches.values())
    rates = [sum(row["hits"][rank] in row["clicks"] for row in SOUND) / len(SOUND) for rank in range(5)]
    assert found.click_rates == pytest.approx(rates)
    assert (found.checked_ids, found.missing_ids, found.problems, found.warnings) == (1000, [], [], [])
    show_audit(found)
    assert f"{rates[0]:.1%}" in capsys.readouterr().out


FAULTS = {
    "empty": ([], "problems", "no search with a query"),
    "other ids": ([row | {"clicks": ["x"]} for row in SOUND], "problems", "use the same ids"),
    "tiny": (SOUND[:20], "problems", "too few to train on"),
    "small": (SOUND[:1000], "warnings", "expect a weak model"),
    "upside down": ([row | {"hits": row["hits"][::-1]} for row in SOUND], "warnings", "in the order shown"),
    "first page": ([row | {"hits": row["hits"][:2]} for row in SOUND], "warnings", "Log every page"),
    "visitors": (
        SOUND + [row | {"session": "me"} for row in SOUND],
        "warnings",
        "removed 50% of the searches",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named(name, audited):
    rows, kind, message = FAULTS[name]
    assert message in " ".join(getattr(audited(rows), kind))


@pytest.mark.parametrize(("held", "kind"), [(900, "warnings"), (400, "problems")])
def test_ids_that_the_index_lacks(held, kind, audited):
    (message,) = getattr(audited(SOUND, lambda ids: ids[:held]), kind)
    assert f"The index lacks {1000 - held} of the 1,000" in message


def test_ids_are_looked_up_in_a_real_index(engine, tmp_path):
    cluster = films.load(engine, "test-clicks-audit", tmp_path)
    hits = [doc for doc, _ in films.documents()[:3]] + ['no "such" film']
    save(tmp_path / "log.jsonl", [{"query": "star", "hits": hits, "clicks": hits[:1]}])
    config = {
        "cluster": engine,
        "index": "test-clicks-audit",
        "query": {"match_all": {}},
        "featureset": "none",
    }
    project = Project(save(tmp_path / "esltr.yaml", json.dumps(config | {"clicks": "log.jsonl"})))
    assert audit_clicks(project).missing_ids == hits[3:]
    cluster.request("DELETE", "/test-clicks-audit")
    assert audit_clicks(project).checked_ids == 0
