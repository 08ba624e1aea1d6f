"""A team's week: runs on an index that is being written to, models that travel, and pruning."""

import json
import os
import subprocess
import sys
import time

import pytest

import esltr
from esltr.core.errors import InputError
from esltr.scoring.memory import Memory, Recalled
from esltr.scoring.model import Model
from esltr.scoring.trees import split
from tests.commands import films
from tests.gateway import shop

INDEX = "test-nightly"


@pytest.fixture(scope="module")
def ran(opensearch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nightly")
    films.load(opensearch, INDEX, folder)
    esltr.init(opensearch, INDEX, folder, scorer="local")
    truth = films.write_judgments(folder / "truth.jsonl", films.judgments())
    project = films.configured(folder, training={"tune_seconds": 0, "max_trees": 20, "holdout": 0.4})
    project.simulate(truth, 6000, output=folder / "logs" / "a.jsonl")
    assert project.run().outcome == "promoted"
    return project


@pytest.fixture
def project(ran, tmp_path):
    return films.copied(ran, tmp_path)


def test_changed_documents_cost_only_their_own_values_and_promote_nothing(project, monkeypatch):
    changed = [doc for doc, _ in films.documents()[:5]]
    lines = [line for doc in changed for line in ({"update": {"_id": doc}}, {"doc": {"reviews": 3}})]
    project.cluster.request("POST", f"/{INDEX}/_bulk", lines, {"refresh": "true"})
    assert project.run().outcome == "unchanged"
    asked, fetch = set(), esltr.features.logging.fetch
    monkeypatch.setattr(
        "esltr.features.logging.fetch",
        lambda lookups, *more: (
            asked.update(doc for each in lookups for doc in each.docs) or fetch(lookups, *more)
        ),
    )
    project.log()
    assert asked and asked <= set(changed)
    assert project.run().outcome != "promoted"


def test_a_night_keeps_the_last_choice_of_settings_until_the_log_has_grown(project, monkeypatch):
    searches, train = [], esltr.commands.train.train_model
    monkeypatch.setattr("esltr.commands.train.train_model", lambda *all: searches.append(1) or train(*all))
    project.simulate(project.root / "truth.jsonl", 300, seed=1, output=project.root / "logs" / "b.jsonl")
    ran = project.run()
    assert ran.train.model != project.models.state.promoted[0] and not searches
    assert ran.held_back and ran.deploy.verified_rows and not ran.deploy.latency
    monkeypatch.setattr("esltr.commands.train.CHOICE_GROWTH", 0)
    project.simulate(project.root / "truth.jsonl", 300, seed=2, output=project.root / "logs" / "c.jsonl")
    assert project.run().train and searches == [1]


def test_a_number_may_move_but_a_text_score_may_not(project):
    name = project.models.promoted
    names, sample = project.models.load(name).features.names, project.models.read(name, "sample")
    text = next(each for each in names if project.features().by_name[each].query.params)
    for feature, drifts in (("reviews", False), (text, True)):
        searches = json.loads(json.dumps(sample["searches"]))
        for row in (row for search in searches for row in search["values"]):
            row[names.index(feature)] *= 3
        project.models.write(name, "sample", {"searches": searches})
        assert bool(project.model_verify().scores.drift) == drifts


def test_a_second_run_at_once_does_nothing_and_says_so(project):
    with project.workspace.alone():
        command = [sys.executable, "-m", "esltr", "run", "-C", project.root, "--json"]
        second = subprocess.run(command, capture_output=True)
    assert (second.returncode, "another esltr command" in json.loads(second.stdout)["error"]) == (75, True)


def test_pruning_spares_what_is_in_use(project):
    spare, named = shop.model(), shop.model(direction=-1)
    newest = Model.of(spare.trees[:1], shop.FEATURES)
    for model in (spare, named, newest):
        project.models.add(model)
    rankers = {"old": {"model": named.name, "window": 20}}
    project = films.configured(project.root, experiment={"name": "now", "rankers": rankers})
    project.workspace.gateway_log.mkdir()
    for name in ("then", "now", "now-shipped"):
        line = json.dumps({"type": "experiment", "name": name}, separators=",:")
        (project.workspace.gateway_log / f"{name}.jsonl").write_text(line + "\n")
    assert project.prune(logs=True).models == []
    for path in project.workspace.root.rglob("*"):
        os.utime(path, (time.time() - 40 * 86_400,) * 2)
    planned = project.prune(dry_run=True)
    assert (planned.models, len(planned.files), len(project.models.names())) == ([spare.name], 1, 4)
    assert [file.name for file in project.prune(logs=True).files][1:] == ["then.jsonl"]
    assert set(project.models.names()) == {project.models.promoted, named.name, newest.name}


@pytest.mark.parametrize("scored", ["plugin-elasticsearch", "local-elasticsearch"], indirect=True)
def test_a_model_travels_from_opensearch_to_elasticsearch_and_ranks_alike(opensearch, scored, tmp_path):
    here, there = tmp_path / "staging", tmp_path / "production"
    for url, folder in ((opensearch, here), (scored.url, there)):
        shop.stock(url, scored.name)
        folder.mkdir()
    staging = shop.project(here, opensearch, scored.name, "local", promote=False)
    production = shop.project(there, scored.url, scored.name, scored.scorer, promote=False, store=scored.name)
    (found,) = staging.search("oak lamp", "bm25", 60).results
    steps = [
        split("title", score, [{"leaf": leaf, "cover": 1.0} for leaf in (9.0, 0.0)])
        for score in found.scores[::7]
    ]
    memory = Memory.of([("oaklamp", Recalled(0.0, [found.hits[3]], [0.5], [500.0]))], "english")
    model = Model.of([*shop.model().trees[:-1], *steps], shop.FEATURES).remembering(memory)
    values = [[score, shop.STARS[doc]] for doc, score in zip(found.hits, found.scores, strict=True)]
    staging.models.add(
        model,
        sample={"searches": [{"query": "oak lamp", "params": {}, "docs": found.hits, "values": values}]},
    )
    file = staging.model_export(model.name, tmp_path / "model.zip").output

    assert production.model_import(file).rescaled == {"title": pytest.approx(2.2)}
    assert production.deploy(str(file)).verified_rows == 60
    theirs, ours = (
        each.search("oak lamp", name, 30).results[0]
        for each, name in ((staging, model.name), (production, None))
    )
    assert (ours.hits, ours.scores) == (theirs.hits, theirs.scores) and ours.hits[0] == found.hits[3]
    assert staging.model_import(file).model == model.name
    with pytest.raises(InputError, match=r"none of the model's sample documents.*id_field"):
        shop.project(here, opensearch, scored.name, "local", promote=False, id_field="series").deploy(
            str(file)
        )
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(InputError, match="not a whole file"):
        production.model_import(file)
