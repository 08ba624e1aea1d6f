"""Finished days of the gateway's log read the same compacted, whatever happens to the compacted files."""

import os
import subprocess
import sys
from datetime import timedelta
from random import Random

import pyarrow.parquet as pq
import pytest

from esltr.logs import database, days
from esltr.logs.read import open_log
from tests.logs.files import START, save


def write_days(folder, seed):
    """Two workers' files for four days. Keys come again: reloads, later pages, changes, late events."""
    chance, files = Random(seed), {}
    for number in range(1600):
        day, key = number // 400, number // 4 if chance.random() < 0.93 else chance.randrange(420)
        doc, kind = (
            chance.choice("abc"),
            chance.choice(["search"] * 4 + ["click"] * 2 + ["checkin", "purchase"]),
        )
        line = {"esltr": 2 - (key % 23 == 0), "type": kind, "search": f"k{key}"}
        line["time"] = (START + timedelta(day, number // 2)).isoformat()
        session = None if key % 5 == 0 else f"s{key // 2 if chance.random() < 0.99 else 0}"
        if kind == "search":
            start, hits = chance.choices([(0, "abc"), (3, "def"), (0, "cba")], [14, 1, 1])[0]
            line |= {"query": f"q{key % 9}", "session": session, "from": start, "hits": list(hits)}
            line |= {"teams": ["x", "y", None], "latency": [{"ranker": "x", "ms": number}]}
        elif kind == "purchase":
            line |= {"doc": doc, "order": chance.choice([None, f"o{chance.randrange(90)}"])}
            line |= chance.choice([{}, {"session": session}, {"session": session, "search": None}])
        else:
            line |= {"doc": doc} | ({"seconds": chance.choice([0, 5, 30])} if kind == "checkin" else {})
        files.setdefault(f"{day}-{chance.randrange(2)}.jsonl", []).append(line)
    for name, lines in files.items():
        with save(folder / name, lines).open("a") as file:
            file.write('{"esltr":2,"ty')


def read(*logs):
    with open_log(logs) as log:
        searches = f"SELECT * REPLACE (list_sort(latency) AS latency) FROM {log.searches()} ORDER BY id"
        return log.db.sql(searches).fetchall(), set(log.ledger)


def parts(folder, name="*"):
    return {part: part.stat().st_ino for part in (folder / days.FOLDER).glob(f"*/{name}-*")}


def rows(folder, name):
    return sum(pq.read_metadata(part).num_rows for part in parts(folder, name))


def age(folder):
    for part in parts(folder):
        os.utime(part, (0, part.stat().st_mtime - 2 * days.IN_USE_SECONDS))


@pytest.mark.parametrize("seed", range(3))
def test_a_compacted_log_reads_the_same_and_is_compacted_once(tmp_path, monkeypatch, seed):
    write_days(tmp_path, seed)
    plain = read(tmp_path)
    assert len(plain[0]) > 300 and not parts(tmp_path)
    monkeypatch.setattr(days, "FEWEST_BYTES", 0)
    assert read(tmp_path) == plain
    made = parts(tmp_path)
    assert (read(tmp_path), parts(tmp_path), len(parts(tmp_path, "lines"))) == (plain, made, 4)
    assert 50 < rows(tmp_path, "reopened") < rows(tmp_path, "searches") - 50
    assert not any(path.stat().st_mode & 0o077 for path in (*made, tmp_path / days.FOLDER))


def test_other_files_share_sessions_and_orders_with_finished_days(tmp_path, monkeypatch):
    write_days(logs := tmp_path / "logs", 0)
    times = [(START + timedelta(key // 50, 8 * key + 3)).isoformat() for key in range(200)]
    searches = [
        {"query": "q", "hits": ["a", "b"], "clicks": ["b"], "session": f"s{key}", "time": times[key]}
        for key in range(0, 200, 3)
    ]
    orders = [
        {"event": "purchase", "doc": "a", "session": f"s{key}", "time": times[key], "order": f"o{key}"}
        for key in range(1, 200, 3)
    ]
    others = save(tmp_path / "site.jsonl", searches), save(tmp_path / "orders.jsonl", orders)
    plain = read(logs, *others)
    monkeypatch.setattr(days, "FEWEST_BYTES", 0)
    assert read(logs) != plain == read(logs, *others)


def test_the_gateways_of_several_machines_share_their_days(tmp_path, monkeypatch):
    write_days(one := tmp_path / "one", 0)
    plain = read(one)
    (other := tmp_path / "other").mkdir()
    for file in one.glob("*-1.jsonl"):
        file.rename(other / file.name)
    monkeypatch.setattr(days, "FEWEST_BYTES", 0)
    monkeypatch.setattr(database, "KEYS_A_PART", 200)
    assert read(other, one) == plain
    assert (len(parts(one, "lines")), parts(other)) == (4, {})
    (other / "0-1.jsonl").unlink()
    days.forget_unused(one)
    assert len(parts(one, "lines")) == 3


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
    assert len(parts(tmp_path, "lines")) == 3
    assert len(parts(tmp_path, "shared")) > 3, "another command may be reading the outdated ones"
    age(tmp_path)
    assert read(tmp_path) == compacted
    assert len(parts(tmp_path, "shared")) == 3


def test_a_folder_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    write_days(tmp_path, 0)
    plain = read(tmp_path)
    (tmp_path / days.FOLDER).touch()
    monkeypatch.setattr(days, "FEWEST_BYTES", 0)
    assert read(tmp_path) == plain


def test_a_kill_while_compacting_loses_nothing_and_leaves_nothing(tmp_path, monkeypatch):
    write_days(logs := tmp_path / "logs", 0)
    plain = read(logs)
    dying = f"""if True:
        import os, esltr, esltr.logs.days
        esltr.logs.days.FEWEST_BYTES = 0
        esltr.logs.days.pq.ParquetWriter.close = lambda file: os.kill(os.getpid(), 9)
        esltr.label({str(logs)!r}, {str(tmp_path / "labels.csv")!r})"""
    assert subprocess.run([sys.executable, "-c", dying]).returncode == -9
    assert {part.name[0] for part in parts(logs)} == {"."}
    age(logs)
    monkeypatch.setattr(days, "FEWEST_BYTES", 0)
    assert read(logs) == plain
    assert len(parts(logs, "lines")) == 4 and not parts(logs, ".*")
