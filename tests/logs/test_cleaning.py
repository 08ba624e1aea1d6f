"""Rehearsals, copies and robots are left out of labels and reports alike, and people are not."""

from datetime import timedelta
from random import Random

import pytest

import esltr
from esltr.core.workspace import write_record
from esltr.logs.simulations import RECORD
from tests.logs.files import START, labelled, save

INSTANT, BURST = "sessions that click faster than a person", "bursts of sessions that all click alike"


def visit(chance, time, query, clicks, delay):
    """The gateway's lines for a session of one search."""
    name = chance.randbytes(8).hex()
    shared, hits = {"esltr": 2, "search": name}, [f"{query}-{rank}" for rank in range(5)]
    page = {"type": "search", "time": time.isoformat(), "session": name, "query": f"q{query}", "hits": hits}
    clicked = {"type": "click", "time": (time + timedelta(seconds=delay)).isoformat()}
    return [shared | page, *(shared | clicked | {"doc": hits[rank]} for rank in clicks)]


def people(sessions=1500, seed=0, queries=range(40), start=START, hours=72, delay=None):
    chance, lines = Random(seed), []
    for _ in range(sessions):
        time = start + timedelta(hours=chance.uniform(0, hours))
        clicks = [rank for rank in range(5) if chance.random() < 0.5 / (rank + 1)]
        lines += visit(chance, time, chance.choice(queries), clicks, delay or chance.uniform(1, 30))
    return lines


def script(sessions, queries, gap, delay):
    chance, start = Random(1), START + timedelta(hours=20.5)
    times = (start + timedelta(seconds=gap * (n + chance.random())) for n in range(sessions))
    return [line for time in times for line in visit(chance, time, chance.choice(queries), [4], delay)]


def removed(folder, rows):
    """The searches that each rule removes. Labels and the report must agree."""
    log = save(folder / "log.jsonl", rows)
    by_labels, by_report = (
        {line.rule: line.count for line in result.removed if line.unit == "searches"}
        for result in (labelled(folder, log)[0], esltr.report(log, folder / "report.html"))
    )
    # After the cleaning, a verdict also does without the hours that one query dominates.
    by_report.pop("hours with untracked or unusual clicks", None)
    assert by_labels == by_report
    return by_labels


@pytest.mark.parametrize(
    ("robot", "rule"),
    [
        ((60, range(40), 4000, 0.2), INSTANT),
        ((3000, [7], 1, 0.01), INSTANT),
        ((2000, range(40), 0.5, 0.4), INSTANT),
        ((120, [7], 10, 6), BURST),
        ((900, [1, 2, 99], 12, 3), BURST),
    ],
    ids=["slow and everywhere", "most of the log", "busy and everywhere", "patient", "three queries"],
)
def test_a_robot_with_a_new_session_for_each_search_is_left_out(tmp_path, robot, rule):
    assert removed(tmp_path, people() + script(*robot)) == {rule: pytest.approx(robot[0], abs=3)}


def test_a_query_in_the_news_is_no_robot(tmp_path):
    news = people(600, seed=2, queries=[99], start=START + timedelta(hours=30), hours=1)
    assert removed(tmp_path, people() + news) == {}


def test_a_query_whose_searchers_always_want_one_page_is_no_robot(tmp_path):
    others = people(start=START + timedelta(hours=20.5), hours=18)
    assert removed(tmp_path, others + script(720, [7], 90, 4)) == {}


def test_where_all_clicks_are_logged_with_their_search_none_is_too_quick(tmp_path):
    assert removed(tmp_path, people(delay=0.002)) == {}


@pytest.mark.parametrize("source", ["esltr-simulation", "esltr-ui"])
def test_rehearsals_count_only_where_nothing_else_does(tmp_path, source):
    rehearsal = [line | {"source": source} for line in people(300, seed=3, hours=0.1, delay=0.01)]
    assert removed(tmp_path, rehearsal) == {}
    assert removed(tmp_path, rehearsal + people(20)) == {"rehearsals": 300}


def test_a_site_s_own_sources_are_real(tmp_path):
    rows = [
        {"query": "a", "hits": ["1"], "clicks": ["1"], "source": name} for name in ("ios", None, "esltr-ui")
    ]
    assert removed(tmp_path, rows) == {"rehearsals": 1}


def test_format_1_has_the_times_of_its_rehearsals_beside_it(tmp_path):
    day = START - timedelta(days=2)
    write_record(tmp_path / RECORD, {"spans": [(day, day + timedelta(hours=1))]})
    lines = people(50) + people(200, seed=4, start=day, hours=1)
    assert removed(tmp_path, [line | {"esltr": 1} for line in lines]) == {"rehearsals": 200}


def exported(precision, searches=2000):
    """A day of searches without sessions, so busy that some are equal by chance."""
    chance, rows = Random(5), []
    for _ in range(searches):
        time = START + timedelta(hours=chance.randrange(24), seconds=chance.uniform(0, 20))
        clicks = ["1"] * (chance.random() < 0.5)
        row = {"query": f"q{chance.randrange(5)}", "hits": ["1", "2"], "clicks": clicks}
        rows.append(row | {"time": time.isoformat(timespec=precision)})
    return sorted(rows, key=lambda row: row["time"])


@pytest.mark.parametrize("precision", ["seconds", "microseconds"])
@pytest.mark.parametrize("times", [1, 2, 3])
def test_rows_without_sessions_count_once_however_often_they_were_exported(tmp_path, precision, times):
    rows = exported(precision)
    assert sum(removed(tmp_path, rows * times).values()) == len(rows) * (times - 1)


def test_two_exports_that_overlap(tmp_path):
    rows = exported("seconds")
    again = [row for row in rows if row["time"] >= "2025-03-14"]
    assert removed(tmp_path, rows + again) == {"repeated events": len(again)}
