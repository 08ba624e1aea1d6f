"""`label`, `log` and `train` on a real scheduler, with worker processes that are killed as they work."""

import os
import shutil
import signal
from pathlib import Path

import distributed
import pytest

import esltr
from esltr.core.tables import read_table
from scripts import catalogue
from tests.commands.films import configured


class KillsOnce(distributed.WorkerPlugin):
    """Ends the first worker that finishes a task of each kind, before the scheduler hears of it."""

    def __init__(self, folder):
        self.folder = folder

    def transition(self, key, start, finish, **_):
        if (start, finish) == ("executing", "memory"):
            try:
                Path(self.folder, key.split("-")[0]).touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def test_the_results_are_the_local_ones_though_workers_die(elasticsearch, tmp_path, monkeypatch):
    monkeypatch.setattr("esltr.commands.log.QUERIES_A_TASK", 60)
    here, there, killed, stock = (
        tmp_path / "here",
        tmp_path / "there",
        tmp_path / "killed",
        catalogue.products(300),
    )
    killed.mkdir()
    catalogue.load(elasticsearch, "test-dask", stock, tmp_path)
    esltr.init(elasticsearch, "test-dask", here, clicks="*.csv")
    local = configured(here, training={"tune_seconds": 0, "max_trees": 20, "select_features": False})
    catalogue.write_log(local, catalogue.wishes(stock), 2000, here / "clicks.csv")
    remote = esltr.Project(shutil.copytree(here, there))

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, cluster.get_client() as client:
        client.register_plugin(KillsOnce(killed))
        models = [
            (project.label(scheduler=address), project.log(address), project.train(scheduler=address))[
                -1
            ].model
            for project, address in ((local, None), (remote, cluster.scheduler_address))
        ]
    assert len(list(killed.iterdir())) == 4
    assert read_table(remote.workspace.labels, "label") == read_table(local.workspace.labels, "label")
    assert read_table(remote.workspace.features, "log") == read_table(local.workspace.features, "log")
    assert models[0] == models[1]


def test_a_scheduler_that_is_not_there_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("esltr.core.workers.CONNECT_SECONDS", 0.2)
    (tmp_path / "log.jsonl").write_text('{"query": "a", "hits": ["x"], "clicks": ["x"]}\n')
    with pytest.raises(esltr.EsltrError, match=r"cannot reach the Dask scheduler at tcp://127.0.0.1:1\b"):
        esltr.label(tmp_path / "log.jsonl", tmp_path / "labels.csv", scheduler="tcp://127.0.0.1:1")
