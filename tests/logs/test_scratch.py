"""No scratch folder outlives its command."""

import signal
import subprocess
import sys
import time

import pyarrow.parquet as pq
import pytest

from esltr.logs.scratch import LOCK, PREFIX, scratch_folder
from scripts.click_logs import World


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_an_interrupted_command_leaves_nothing_behind(tmp_path, ending):
    pq.write_table(World.graded(5000).log(300_000), log := tmp_path / "log.parquet")
    command = [sys.executable, "-m", "esltr", "label", log, "-o", tmp_path / "labels.csv"]

    def listen():  # a shell's background job ignores some signals
        for each in (signal.SIGINT, signal.SIGHUP):
            signal.signal(each, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=listen) as process:
        while not list(tmp_path.glob(f"{PREFIX}*/0.arrow")):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(ending)
        assert b"Traceback" not in process.stderr.read()
    if ending == signal.SIGKILL:
        with scratch_folder(tmp_path):
            pass
    assert list(tmp_path.iterdir()) == [log]


def test_a_folder_that_is_in_use_stays(tmp_path):
    with scratch_folder(tmp_path) as first, scratch_folder(tmp_path) as second:
        assert first != second
        assert (first / LOCK).exists()
        assert first.stat().st_mode & 0o077 == 0
