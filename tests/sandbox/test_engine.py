"""`esltr engine`, with a real native server in a cache of its own."""

import json
import os
import socket
import time
import zipfile
from functools import partial

import psutil
import pytest
from click.testing import CliRunner

from esltr.cli import main
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.core.errors import EsltrError
from esltr.core.workspace import read_record, write_record
from esltr.sandbox import engine, engine_native
from esltr.sandbox.engine_process import Node
from tests.servers.launch import SHORT_LIVED, free_port, open_folder, plugin_zip


@pytest.fixture(scope="module")
def cache():
    """An empty cache but for the download, with a space in its path."""
    downloads = engine_native.places().downloads
    engine_native.download_opensearch(downloads)
    with open_folder() as folder, pytest.MonkeyPatch.context() as patch:
        cache, name = folder / "my cache", f"opensearch-{engine_native.VERSION}"
        cache.mkdir()
        (cache / name).symlink_to(downloads / name)
        patch.setenv("ESLTR_CACHE", str(cache))
        patch.setenv("ESLTR_ENGINE", "native")
        patch.setattr(engine_native, "Node", partial(Node, java_options=SHORT_LIVED))
        yield cache
        engine.down()


def esltr(*arguments):
    result = CliRunner().invoke(main, ["engine", *map(str, arguments), "--json"])
    return json.loads(result.stdout)


def test_a_taken_port_is_named(cache):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert f"port {port} is taken" in esltr("up", "--port", port)["error"]


def test_a_missing_plugin_file_is_named(cache):
    assert esltr("up", "--plugin", cache / "ltr.zip")["error"].endswith("ltr.zip: no such file")


def test_the_life_of_an_engine(cache):
    assert esltr("status")["running"] is False
    (cache / "engine/draft/lib").mkdir(parents=True)  # as an interrupted install leaves it
    port = free_port()
    started = esltr("up", "--port", port)
    assert (started["url"], started["engine"]) == (f"http://127.0.0.1:{port}", "opensearch")
    server = psutil.Process(json.loads((cache / "engine/process.json").read_text())["pid"])
    assert server.uids().real != 0
    listening = [link.laddr.ip for link in server.net_connections() if link.status == "LISTEN"]
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    cluster = Cluster(Endpoint(started["url"]))
    cluster.request("PUT", "/kept/_doc/1", {"title": "Up"})

    with zipfile.ZipFile(cache / "other.zip", "w") as other:
        other.writestr("notes.txt", "not a plugin")
    assert "plugin-descriptor.properties" in esltr("up", "--plugin", cache / "other.zip")["error"]
    assert "already runs" in esltr("up", "--port", free_port())["error"]
    assert esltr("up") == esltr("status") == started
    assert server.status() != "zombie"

    os.kill(server.pid, 9)
    server.wait()
    assert esltr("status")["running"] is False
    again = engine.up(plugin_zip("opensearch"))
    assert again.url == started["url"]
    assert again.plugin or not plugin_zip("opensearch")
    assert cluster.request("GET", "/kept/_doc/1")["_source"] == {"title": "Up"}
    assert esltr("down")["running"] is False

    with (cache / "engine/home/config/opensearch.yml").open("a") as config:
        config.write("no.such.setting: 1\n")
    with pytest.raises(EsltrError, match=r"stopped while starting.*no\.such\.setting.*server\.log"):
        engine.up()


def test_a_server_is_known_by_its_start_and_not_by_its_folder(tmp_path):
    """A JVM leaves its folder for a moment as it starts. After a reboot, its number is another's."""
    with open_folder() as folder:
        node = Node(folder, tmp_path)
        (node.home / "bin").mkdir(parents=True)
        program = node.home / "bin" / "opensearch"
        program.write_text("#!/bin/sh\ncd /\necho moved\nexec sleep 60\n")
        program.chmod(0o755)
        node.start(9)
        while not node.log.read_text():
            time.sleep(0.01)
        record = read_record(folder / "process.json")
        write_record(folder / "process.json", {**record, "born": record["born"] - 100})
        assert node.port() is None
        write_record(folder / "process.json", record)
        assert node.port() == 9
        node.stop()
