"""What every command promises: one JSON object, one message for a failure, and a quick start."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import chdir, suppress
from functools import partial

import pytest
from click.testing import CliRunner

from esltr.cli import main
from scripts import write_reference
from tests.commands import films

ESLTR = [sys.executable, "-m", "esltr"]
IN_A_PROJECT = [
    "log", "train", "evaluate", "deploy", "run", "search love", "simulate", "serve", "featureset list",
    "model verify", "model promote esltr-0", "model rollback", "model delete esltr-0", "model import no.json",
]  # fmt: skip


def invoke(folder, *words):
    with chdir(folder):
        return CliRunner().invoke(main, list(words), catch_exceptions=False)


def test_help_loads_no_heavy_library():
    timed = subprocess.run([sys.executable, "-X", "importtime", *ESLTR[1:], "--help"], capture_output=True)
    loaded = {line.split("|")[-1].strip() for line in timed.stderr.decode().splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "pyarrow", "duckdb", "xgboost", "scipy", "aiohttp", "pydantic", "rich"}


def test_label_does_not_load_pandas(tmp_path):
    (tmp_path / "log.jsonl").write_text('{"query": "lamp", "hits": ["a", "b"], "clicks": ["a"]}\n')
    command = [sys.executable, "-X", "importtime", *ESLTR[1:], "label", "log.jsonl"]
    timed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "pyarrow.lib" in timed.stderr
    assert "pandas.core" not in timed.stderr


@pytest.mark.parametrize("command", ["label", "report", "plan"])
def test_a_command_that_needs_no_cluster_does_not_load_its_client(tmp_path, command):
    keys = {"cluster": "http://127.0.0.1:1", "index": "a", "query": {"match_all": {}}, "featureset": "a.json"}
    (tmp_path / "esltr.yaml").write_text(json.dumps(keys))
    (tmp_path / "log.jsonl").write_text('{"query": "lamp", "hits": ["a", "b"], "clicks": ["a"]}\n')
    words = [sys.executable, "-X", "importtime", *ESLTR[1:], command, "log.jsonl"]
    timed = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "duckdb" in timed.stderr
    assert "elastic" not in timed.stderr


def test_every_command_takes_json_and_says_what_it_does():
    for name, text in write_reference.commands(main):
        assert "--json" in text, name
        assert not text.split("\n\n")[1].startswith("Options"), name


@pytest.mark.parametrize("command", IN_A_PROJECT)
@pytest.mark.parametrize("config", [None, "index: [", "unreachable"])
def test_a_failure_is_one_message_and_one_object(tmp_path, command, config):
    if config == "unreachable":
        keys = {
            "cluster": "http://127.0.0.1:1",
            "index": "a",
            "query": {"match_all": {}},
            "featureset": "a.json",
        }
        config = json.dumps(keys)
        (tmp_path / "a.json").write_text('{"features": {"a": {"match_all": {}}}}')
    if config:
        (tmp_path / "esltr.yaml").write_text(config)
    result = invoke(tmp_path, *command.split(), "--json")
    assert result.exit_code == 1
    assert result.stderr == f"Error: {json.loads(result.stdout)['error']}\n"


@pytest.mark.parametrize("scored", ["local-opensearch"], indirect=True)
class TestInAProject:
    @pytest.fixture
    def project(self, scored, tmp_path):
        return films.new_project(scored, tmp_path)

    def test_a_file_of_queries_gives_a_trec_run(self, project):
        (project.root / "queries.txt").write_bytes("\ufefflove\r\n\r\nzzzz\r\nthe man\r\n".encode())
        found = json.loads(invoke(project.root, "search", "--queries", "queries.txt", "--json").stdout)[
            "results"
        ]
        assert [(each["query"], len(each["hits"])) for each in found] == [
            ("love", 10),
            ("zzzz", 0),
            ("the man", 10),
        ]
        lines = invoke(project.root, "search", "--queries", "queries.txt").stdout.splitlines()
        assert lines[10] == f"3 Q0 {found[2]['hits'][0]} 1 10 bm25"

    def test_a_documents_text_is_no_markup_and_no_control_code(self, project):
        film = {"title": "[bold]zzzz[/] \x1b[2J"}
        project.cluster.request("PUT", f"/{project.config.index}/_doc/x", film, {"refresh": "true"})
        assert "[bold]zzzz[/] \N{REPLACEMENT CHARACTER}[2J" in invoke(project.root, "search", "zzzz").stdout

    def test_progress_shows_on_a_terminal_and_not_in_a_pipe(self, project):
        ours, theirs = pty.openpty()
        with subprocess.Popen([*ESLTR, "log"], cwd=project.root, stderr=theirs, stdout=subprocess.DEVNULL):
            os.close(theirs)
            shown = b""
            with suppress(OSError):
                while chunk := os.read(ours, 4096):
                    shown += chunk
        assert b"Logging features" in shown
        assert (
            subprocess.run([*ESLTR, "train"], cwd=project.root, capture_output=True, check=True).stderr == b""
        )

    def test_ctrl_c_stops_cleanly(self, project):
        films.configured(project.root, logging={"rate": 50})
        # A shell's background job, as these tests may be, passes on that it ignores Ctrl-C.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        options = {"cwd": project.root, "stderr": subprocess.PIPE, "preexec_fn": heed}
        with subprocess.Popen([*ESLTR, "log"], **options) as process:
            while not list(project.workspace.feature_cache.glob("*/[!.]*")) and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.stderr.read() == b"Error: interrupted. Finished work is kept\n"
        assert process.returncode == 130
        assert not project.workspace.features.exists()
