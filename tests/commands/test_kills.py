"""`run` is killed before each of its writes in turn, to the workspace and to the plugin's store."""

import math
import multiprocessing
import os
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

from esltr import Project, commands
from esltr.core.tables import read_table
from esltr.features import cache
from esltr.scoring.plugin.store import Store
from tests.commands import films
from tests.commands.stored import stored_training


def run_until(folder, fatal):
    writes, cache.SAVE_SECONDS = count(1), math.inf  # the requests must not depend on the clock

    def guarded(write):
        def method(*arguments):
            if next(writes) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return write(*arguments)

        return method

    Path.replace, Store.create = guarded(Path.replace), guarded(Store.create)
    commands.train.train_model = stored_training
    Project(folder).run()


@pytest.mark.parametrize("scored", ["plugin-opensearch"], indirect=True)
def test_a_kill_loses_no_finished_work_and_promotes_nothing_half_made(scored, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SAVE_SECONDS", math.inf)
    films.new_project(scored, tmp_path)
    films.write_judgments(tmp_path / "judgments.jsonl", films.judgments()[:500])
    project, processes = Project(tmp_path), multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["esltr.commands.run", "elasticsearch"])

    def finished():
        return {file: file.read_bytes() for file in project.workspace.feature_cache.glob("*/[!.]*")}

    # Each run goes on from the last, and dies one write later unless that one left something new.
    fatal, kills, files = 1, 0, set()
    while True:
        before, process = finished(), processes.Process(target=run_until, args=(tmp_path, fatal))
        process.start()
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        assert before.items() <= finished().items()
        assert project.models.promoted is None
        assert all(project.models.load(name).trees for name in project.models.names())
        now = set(project.workspace.root.rglob("[!.]*.*"))
        fatal, kills, files = 2 if now - files else fatal + 1, kills + 1, now

    assert kills >= 12
    assert project.model_verify().ok
    model, table = project.models.promoted, read_table(project.workspace.features, "log")
    files_kept = len(finished())
    shutil.rmtree(project.workspace.root)
    assert project.run().model == model
    assert read_table(project.workspace.features, "log") == table
    assert len(finished()) == files_kept
