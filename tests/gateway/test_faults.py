"""Search goes on whatever fails. The faults are put between the gateway and a real server, or in the disk."""

import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from esltr.core.errors import ClusterError, EsltrError
from esltr.gateway import attempts, eventlog, journal, steps
from esltr.gateway.events import EventError
from esltr.scoring.local import LocalRanker
from tests.gateway import shop
from tests.gateway.shop import Site, ids, serve
from tests.servers import loopback

INDEX = "test-live-faults"
INTERLEAVED = {"groups": [{"rankers": ["bm25", "ltr1024"]}]}


@pytest.fixture(scope="module")
def control(opensearch):
    shop.stock(opensearch, INDEX)
    return ids(
        requests.post(f"{opensearch}/{INDEX}/_search", json={"query": {"match": {"title": "lamp"}}}).json()
    )


@pytest.fixture
def faulty(opensearch, control, tmp_path):
    """Opens a project whose model's requests meet `fault(reply)`."""

    class Faulty:
        fault = None
        tries = 0
        encodings = frozenset()

        def answer(self, request):
            reply = loopback.forward(request, opensearch)
            self.encodings |= {request.headers.get("accept-encoding", "identity")}
            if "named_queries" not in request.target or not self.fault:
                return reply
            self.tries += 1
            return self.fault(reply)

        def project(self, **settings):
            return shop.project(tmp_path, url, INDEX, "local", settings, experiment=INTERLEAVED)

    made = Faulty()
    with loopback.serving(made.answer) as url:
        yield made


def changed(**keys):
    return lambda reply: (200, reply[1], json.dumps({**json.loads(reply[2]), **keys}).encode())


def slow(seconds):
    return lambda reply: time.sleep(seconds) or reply


def search_id(reply):
    return reply["ext"]["esltr"]["search"]


@pytest.mark.parametrize(
    "fault",
    [
        changed(_shards={"failed": 1}),
        changed(timed_out=True),
        changed(hits={"hits": [{"_index": INDEX, "_id": "deleted", "_seq_no": 999, "sort": [1, 1]}]}),
        changed(hits="nonsense"),
        lambda reply: (429, {}, b"{}"),
        lambda reply: (200, {}, b"<html>"),
        lambda reply: None,
    ],
    ids=["lost shard", "partial", "deleted meanwhile", "nonsense", "busy", "not JSON", "hangs up"],
)
def test_a_failing_model_side_gives_the_control_and_no_credit(faulty, control, fault):
    project = faulty.project()
    with project.searcher() as searcher:
        faulty.fault = fault
        assert ids(searcher.search("lamp", "someone")) == control
        faulty.fault = None
        assert ids(searcher.search("lamp", "another")) != control
    failed, mended = shop.log_lines(project, "search")
    assert (failed["fallback"] in ("failed", "busy"), failed["teams"], failed["hits"]) == (
        True,
        None,
        control,
    )
    assert mended["fallback"] is None


def test_a_request_that_the_cluster_refuses_by_itself_is_no_fallback(faulty, caplog):
    project = faulty.project()
    with project.searcher() as searcher, pytest.raises(ClusterError, match="mtch"):
        searcher.search("lamp", "someone", {"query": {"mtch": {}}})
    assert (caplog.messages, shop.log_lines(project, "search")) == ([], [])


def test_a_warning_is_one_line_whatever_the_cluster_quotes(faulty, caplog):
    faulty.fault = lambda reply: (
        400,
        {},
        json.dumps({"error": {"reason": "it's\x1b[2J bad\u2028"}}).encode(),
    )
    with faulty.project().searcher() as searcher:
        searcher.search("lamp", "someone")
    (warning,) = caplog.messages
    assert warning.isprintable() and "the site's own results" in warning and "it's [2J bad" in warning


def test_every_page_of_the_control_asks_the_same_replicas(opensearch, control, tmp_path):
    asked = []

    def answer(request):
        asked.extend(re.findall(r"preference=(\w+)", request.target))
        return loopback.forward(request, opensearch)

    with loopback.serving(answer) as url:
        project = shop.project(tmp_path, url, INDEX, "local", experiment={"rankers": {}})
        with project.searcher() as searcher:
            for session, start in (("one", 0), ("one", 10), ("other", 0), (None, 0)):
                searcher.search("lamp", session, start=start)
    first, second, others = asked
    assert first == second != others


def test_the_cluster_is_not_asked_to_compress_its_replies(faulty, control):
    with faulty.project().searcher() as searcher:
        assert ids(searcher.search("lamp", "someone")) != control
    assert faulty.encodings == {"identity"}


def test_documents_that_get_new_sequence_numbers_meanwhile_are_ranked_again_by_id(faulty):
    with faulty.project().searcher() as searcher:
        expected = ids(searcher.search("lamp", "someone"))

        def renumbered(reply):
            content = json.loads(reply[2])
            for hit in content["hits"]["hits"]:
                hit["_seq_no"] = hit.get("_seq_no", 0) + 1000
            return changed(**content)(reply)

        faulty.fault = renumbered
        assert ids(searcher.search("lamp", "someone")) == expected
    assert faulty.tries == 2


def test_a_slow_model_side_is_given_up_then_spared_then_taken_up_again(faulty, control, monkeypatch):
    monkeypatch.setattr(attempts, "FAILURES_TO_PAUSE", 1)
    project, faulty.fault = faulty.project(model_timeout=0.4), slow(3)
    with project.searcher() as searcher:
        assert all(ids(searcher.search("lamp", f"s{number}")) == control for number in range(4))
        assert [line["fallback"] for line in shop.log_lines(project, "search")] == ["timeout"] * 2 + [
            "paused"
        ] * 2
        faulty.fault = None
        deadline = time.monotonic() + 30
        while ids(searcher.search("lamp", "someone")) == control:
            assert time.monotonic() < deadline
            time.sleep(0.1)


def test_other_searches_go_on_while_one_is_being_scored(faulty, control, monkeypatch):
    scoring, go_on, score = threading.Event(), threading.Event(), LocalRanker.score
    monkeypatch.setattr(steps, "LARGE_REPLY_BYTES", 10_000)
    monkeypatch.setattr(
        LocalRanker, "score", lambda *given: scoring.set() or (go_on.wait(30) and score(*given))
    )
    with faulty.project().searcher() as searcher, ThreadPoolExecutor() as threads:
        held = threads.submit(searcher.search, "lamp", "someone")
        assert scoring.wait(30)
        assert ids(searcher.search("lamp", None)) == control
        assert not held.done()
        go_on.set()
        assert ids(held.result()) != control


def test_a_stuck_disk_stops_no_search_and_acknowledges_no_event(faulty, monkeypatch):
    freed, write = threading.Event(), eventlog.LogFiles.write
    monkeypatch.setattr(eventlog.LogFiles, "write", lambda *given: freed.wait(60) and write(*given))
    monkeypatch.setattr(eventlog, "MAX_WAITING_BYTES", 3000)
    monkeypatch.setattr(journal, "EVENT_PATIENCE", 0.1)
    project = faulty.project()
    with project.searcher() as searcher:
        replies = [searcher.search("lamp", f"s{number}") for number in range(15)]
        with pytest.raises(EventError, match="cannot be written"):
            searcher.record({"search": search_id(replies[0]), "doc": "001", "type": "click"})
        freed.set()
    assert all(len(ids(reply)) == 10 for reply in replies)
    assert 1 < len(shop.log_lines(project, "search")) == sum("ext" in reply for reply in replies) < 15


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a running process")
def test_a_full_disk_stops_no_search_and_its_torn_line_harms_no_other(faulty, control, tmp_path):
    project = faulty.project()
    with project.serve(port=0) as served:
        site = Site(served.url, project, {})
        search = search_id(site.post({}, "first").json())
        (file,) = project.workspace.gateway_log.iterdir()
        resource.prlimit(served.workers[0], resource.RLIMIT_FSIZE, (file.stat().st_size + 40, -1))
        unlogged = site.post({}, "second").json()
        assert ids(unlogged) != control and "ext" not in unlogged
        assert site.event(search, control[0]).status_code == 503
        assert requests.get(f"{served.url}/healthz").json() == {"status": "ok", "log": "failing"}
        assert site.counted("log_lines_lost") == 2

        resource.prlimit(served.workers[0], resource.RLIMIT_FSIZE, (-1, -1))
        assert site.event(search, control[0]).status_code == 204
        assert json.loads(file.read_text().splitlines()[-1])["doc"] == control[0]
    compared = project.report().comparisons[0].per_search
    assert compared.wins_a + compared.wins_b + compared.ties == 1


def test_a_log_that_is_deleted_under_the_gateway_starts_again(faulty):
    project = faulty.project()
    with project.searcher() as searcher:
        searcher.search("lamp", "someone")
        next(project.workspace.gateway_log.iterdir()).unlink()
        searcher.search("chair", "someone")
    assert [line.get("query") for line in shop.log_lines(project)] == [None, "chair"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_serve_finishes_its_searches_before_it_stops(faulty, control, stop):
    project, faulty.fault = faulty.project(), slow(1)
    process, served = serve(project)
    with ThreadPoolExecutor() as threads:
        searching = threads.submit(Site(served["url"], project, {}).post, {}, "someone")
        while not faulty.tries:
            time.sleep(0.01)
        os.killpg(process.pid, stop)
        assert ids(searching.result().json()) != control
    assert (process.wait(30), process.stderr.read()) == (0, b"")
    assert len(shop.log_lines(project, "search")) == 1


def test_no_worker_outlives_a_killed_gateway(faulty):
    process, served = serve(faulty.project())
    process.kill()
    assert process.stderr.read() == b""  # the workers share it, so it ends with the last of them
    with pytest.raises(requests.ConnectionError):
        requests.get(served["url"])


def test_a_taken_port_is_named(faulty):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with (
            pytest.raises(EsltrError, match=f"port {port}: Address already in use"),
            faulty.project().serve(port=port),
        ):
            pass


def test_the_gateway_loads_no_heavy_library():
    check = "import sys, esltr.cli, esltr.project, esltr.gateway.supervisor; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout
    assert not {"scipy", "duckdb", "matplotlib", "xgboost", "pyarrow"} & set(loaded.split())


def test_a_log_that_is_rotated_from_outside_goes_on_in_a_new_file(faulty):
    project = faulty.project()
    with project.searcher() as searcher:
        for keywords, rotate in (
            ("lamp", lambda file: (file.rename(f"{file}.1"), file.touch())),
            ("chair", lambda file: (shutil.copy(file, f"{file}.1"), file.write_bytes(b""))),
            ("oak", lambda file: None),
        ):
            searcher.search(keywords, "someone")
            rotate(max(project.workspace.gateway_log.glob("*.jsonl")))
    files = [file.read_text().splitlines() for file in sorted(project.workspace.gateway_log.iterdir())]
    queries = sorted([json.loads(line).get("query", "") for line in lines] for lines in files if lines)
    assert queries == [["", "chair"], ["", "lamp"], ["", "oak"]]


def test_a_gateway_starts_and_serves_where_nothing_can_be_written(faulty, control, monkeypatch):
    monkeypatch.delenv("ESLTR_SECRET")
    project = faulty.project()
    process, served = serve(project, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)))
    try:
        reply = Site(served["url"], project, {}).post({}, "someone").json()
        assert len(ids(reply)) == 10 and ids(reply) != control
        assert requests.get(f"{served['url']}/readyz").json()["log"] == "failing"
    finally:
        process.terminate()
    assert process.wait(30) == 0


def test_a_busy_cluster_gets_few_more_requests_than_the_site_sends(faulty, control):
    faulty.fault = lambda reply: (429, {}, b"{}") if faulty.tries % 2 else reply
    with faulty.project().searcher() as searcher:
        assert all(len(ids(searcher.search("lamp", f"s{number}"))) == 10 for number in range(200))
    assert faulty.tries < 30


def test_the_models_work_is_shed_before_it_queues(faulty, control):
    project, faulty.fault = faulty.project(model_searches=2), slow(2)
    with project.searcher() as searcher, ThreadPoolExecutor(8) as threads:
        shown = list(threads.map(lambda number: ids(searcher.search("lamp", f"s{number}")), range(8)))
    assert (faulty.tries, shown.count(control)) == (2, 6)
    assert [line["fallback"] for line in shop.log_lines(project, "search")] == ["shed"] * 6 + [None] * 2


def test_readiness_follows_the_cluster_and_searches_that_bypass_the_test_are_logged(
    opensearch, control, tmp_path
):
    down = threading.Event()
    with loopback.serving(lambda each: None if down.is_set() else loopback.forward(each, opensearch)) as url:
        project = shop.project(tmp_path, url, INDEX, "local")
        with project.serve(port=0) as served:
            site = Site(served.url, project, {})
            for body, session in (({}, None), ({}, None), ({"sort": ["cost"]}, "a"), ({"size": 0}, "a")):
                site.post(body, session)
            assert requests.get(f"{served.url}/readyz").status_code == 200
            down.set()
            assert requests.get(f"{served.url}/readyz").status_code == 503
            assert requests.get(f"{served.url}/healthz").status_code == 200
    counted = Counter()
    for line in shop.log_lines(project, "bypass"):
        counted[line["reason"]] += line["count"]
    assert counted == {"no X-Esltr-Session header": 2, "not sorted by relevance": 1}
