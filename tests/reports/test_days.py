"""A finished day's sessions are counted once, and the report is the same as from the log itself."""

from random import Random

import esltr
from esltr.core.files import to_json
from esltr.core.workspace import read_record
from esltr.logs import days
from tests.reports.logs import write
from tests.reports.visitors import alone, at, day_of, described, mixed, served


def lines():
    """A rehearsal and an outage on the first days, which only later days show for what they are."""
    chance = Random(0)
    rows = mixed(2500, (1, 7), bm25=0.3, new=0.4) + alone("bm25", 2500, 0.4, (1, 7))
    rows += [row | {"source": "esltr-simulation"} for row in mixed(100, (0, 0.9), bm25=0.3, new=0.3)]
    rows += [row | {"session": "crawler"} for row in mixed(45, (1, 4), seed=1, bm25=0.3, new=0.3)]
    for row in rows:
        row["clicks"] *= not (row["group"] == "mix" and 1 < day_of(row) < 1.8)
        row["latency"] = [{"ranker": name, "ms": chance.randrange(9)} for name in ("bm25", "new")]
        row["fallback"] = "timeout" if chance.random() < 0.01 else None
    yield described(0, mix=1, bm25=1)
    for line in served(rows):
        yield line
        if line["type"] == "click":
            yield line | {"type": "checkin", "seconds": chance.choice([0, 5, 30])}
            if chance.random() < 0.2:
                yield line | {
                    "type": "purchase",
                    "time": at(day_of(line) + 0.1),
                    "value": chance.randrange(99),
                }


def test_each_day_s_report_is_the_same_and_counts_only_the_days_that_changed(tmp_path, monkeypatch):
    log = sorted((line | {"esltr": 2} for line in lines()), key=day_of)
    (logs := tmp_path / "logs").mkdir()
    for today in range(7):
        write(logs, [line for line in log if int(day_of(line)) == today], f"{today}.jsonl")
        if today in (0, 1, 5, 6):
            before = set(logs.glob(f"{days.FOLDER}/*/*"))
            plain = esltr.report(logs, tmp_path / "report.html")
            with monkeypatch.context() as patch:
                patch.setattr(days, "FEWEST_BYTES", 0)
                assert to_json(esltr.report(logs, tmp_path / "report.html")) == to_json(plain)
    assert (
        plain.left_out
        and plain.conversions
        and any("sessions of more" in line.rule for line in plain.removed)
    )
    changed = {file.parent for file in set(logs.glob(f"{days.FOLDER}/*/*")) - before}
    assert {read_record(day / "logs.json")["logs"][0] for day in changed} == {"5.jsonl", "6.jsonl"}
