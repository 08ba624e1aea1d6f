"""`run` on a cluster of two real nodes, one of which is killed on the way."""

from contextlib import contextmanager

import esltr
from esltr.core import progress
from tests.commands import films
from tests.servers import launch


def test_run_finishes_though_a_node_is_killed(tmp_path):
    with launch.two_nodes() as (master, other):
        cluster = films.load(master.url, "films", tmp_path, shards=2)
        cluster.request("PUT", "/films/_settings", {"number_of_replicas": 1})
        cluster.request("GET", "/_cluster/health", params={"wait_for_status": "green", "timeout": "60s"})
        esltr.init([other.url, master.url], "films", tmp_path, scorer="local")
        films.write_judgments(tmp_path / "judgments.jsonl", films.judgments())
        settings = {"training": {"tune_seconds": 0, "max_trees": 20}, "logging": {"batch": 2}}
        project = films.configured(tmp_path, clicks=[], judgments="judgments.jsonl", **settings)

        class Killer(progress.Listener):
            @contextmanager
            def task(self, description, total):
                yield lambda amount: description == "Logging features" and total > 50 and other.kill()

        with progress.listening(Killer()):
            ran = project.run()
        assert not other.node.port()
        assert ran.promoted
        assert (ran.log.missing_docs, ran.log.too_long) == (0, 0)
