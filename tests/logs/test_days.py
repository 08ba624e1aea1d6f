"""Finished days of the gateway's log read the same compacted, whatever happens to the compacted files."""

import subprocess
import sys
from datetime import timedelta
from random import Random

import pyarrow.parquet as pq
import pytest

from esltr.logs import days
from esltr.logs.read import open_log
from tests.logs.files import START, save


def write_days(folder, seed):
    """Two workers' files for four days. Keys come again: reloads, later pages, changes, late events."""
    chance, files = Random(seed), {}
    for number in range(1600):
        day, key = (
            number // 400,
            chance.choice([number // 4, number // 4, number // 4, chance.randrange(420)]),
        )
        doc, kind = (
            chance.choice("abc"),
            chance.choice(["search"] * 3 + ["click"] * 2 + ["checkin", "purchase"]),
        )
        line = {"esltr": 2 - (key % 23 == 0), "type": kind, "search": f"k{key}"}
        line["time"] = (START + timedelta(day, number)).isoformat()
        if kind == "search":
            start, hits = chance.choices([(0, "abc"), (3, "def"), (0, "cba")], [18, 1, 1])[0]
            line |= {"query": f"q{key % 9}", "session": f"s{key}", "from": start, "hits": list(hits)}
            line |= {"teams": ["x", "y", None], "latency": [{"ranker": "x", "ms": number}]}
        else:
            line |= {"doc": doc} | ({"seconds": chance.choice([0, 5, 30])} if kind == "checkin" else {})
        files.setdefault(f"{day}-{chance.randrange(2)}.jsonl", []).append(line)
    for name, lines in files.items():
        with save(folder / name, lines).open("a") as file:
            file.write('{"esltr":2,"ty')


def read(folder):
    with open_log([folder]) as log:
        searches = "SELECT * REPLACE (list_sort(latency) AS latency) FROM searches ORDER BY id"
        return log.db.sql(searches).fetchall(), set(log.ledger)


def parts(folder):
    return {part: part.stat().st_mtime_ns for part in (folder / days.FOLDER).glob("*.jsonl.*")}


@pytest.mark.parametrize("seed", range(3))
def test_a_compacted_log_reads_the_same_and_is_compacted_once(tmp_path, monkeypatch, seed):
    write_days(tmp_path, seed)
    plain = read(tmp_path)
    assert len(plain[0]) > 300 and not parts(tmp_path)
    monkeypatch.setattr(days, "FEWEST_BYTES", 0)
    assert read(tmp_path) == plain
    made = parts(tmp_path)
    assert (read(tmp_path), parts(tmp_path), len(made)) == (plain, made, 4)
    assert all(pq.read_table(part)["folded"].to_pylist().count(True) > 20 for part in made)
    assert not any(path.stat().st_mode & 0o077 for path in (*made, tmp_path / days.FOLDER))


def test_changed_deleted_and_damaged_files(tmp_path, monkeypatch):
    write_days(tmp_path, 0)
    with monkeypatch.context() as patch:
        patch.setattr(days, "FEWEST_BYTES", 0)
        read(tmp_path)
        min(parts(tmp_path)).write_bytes(b"PAR1")
        (tmp_path / "1-1.jsonl").write_text((tmp_path / "1-1.jsonl").read_text().replace('"q', '"query '))
        for gone in tmp_path.glob("3-*"):
            gone.unlink()
        compacted = read(tmp_path)
    assert len(parts(tmp_path)) == 3
    for part in parts(tmp_path):
        part.unlink()
    assert read(tmp_path) == compacted


def test_a_kill_while_compacting_loses_nothing_and_leaves_nothing(tmp_path, monkeypatch):
    write_days(logs := tmp_path / "logs", 0)
    plain = read(logs)
    dying = f"""if True:
        import os, esltr, esltr.logs.days
        esltr.logs.days.FEWEST_BYTES, os.fsync = 0, lambda file: os.kill(os.getpid(), 9)
        esltr.label({str(logs)!r}, {str(tmp_path / "labels.csv")!r})"""
    assert subprocess.run([sys.executable, "-c", dying]).returncode == -9
    assert [part.name[0] for part in parts(logs)] == ["."]
    monkeypatch.setattr(days, "FEWEST_BYTES", 0)
    assert read(logs) == plain
    assert sorted(part.name[0] for part in parts(logs)) == list("0123")
