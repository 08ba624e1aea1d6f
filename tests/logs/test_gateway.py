"""The gateway's log: its dwell, its torn lines, its files, and what it says of the experiment."""

import gzip
from datetime import timedelta
from random import Random

import pytest

from esltr.logs.read import open_log
from esltr.logs.searchlog import Bypass
from tests.logs.files import START, as_lines, labelled, ledger, read, save


def site(format, tracked, clicks=1200, docs=40):
    """One click in each search, over six days. On a `tracked` page, three visits in ten are short."""
    chance, lines, dwells = Random(0), [], {}
    for number in range(clicks):
        doc, day, short = chance.randrange(docs), number * 6 // clicks, chance.random() < 0.3
        time = (START + timedelta(days=day, seconds=number)).isoformat()
        shared = {"esltr": format, "search": f"q{number}", "time": time}
        lines += [
            shared | {"type": "search", "query": str(number), "hits": [str(doc)]},
            shared | {"type": "click", "doc": str(doc)},
        ]
        checkins = [0] * (format == 2) + [10] * (not short) if tracked(doc, day) else []
        lines += [shared | {"type": "checkin", "doc": str(doc), "seconds": each} for each in checkins]
        dwells[str(number)] = [10 * (not short) if tracked(doc, day) else None]
    return lines, dwells


TRACKED = {
    "everywhere": lambda doc, day: True,
    "nowhere": lambda doc, day: False,
    "on a few pages": lambda doc, day: doc < 8,
    "on most pages": lambda doc, day: doc >= 3,
    "from the fourth day": lambda doc, day: day >= 3,
    "on some pages for some days": lambda doc, day: doc % 2 and day != 2,
}


@pytest.mark.parametrize("format", [1, 2])
@pytest.mark.parametrize("where", TRACKED)
def test_a_dwell_is_known_only_where_the_tracker_ran(tmp_path, format, where):
    lines, dwells = site(format, TRACKED[where])
    assert dict(read(save(tmp_path / "log.jsonl", lines), "query, dwell")) == dwells


def test_one_visit_with_the_tracker_makes_no_other_short(tmp_path):
    lines, dwells = site(1, TRACKED["nowhere"], docs=3)
    lines.append(lines[1] | {"type": "checkin", "seconds": 5})
    assert dict(read(save(tmp_path / "log.jsonl", lines), "query, dwell")) == dwells | {"0": [5]}


def test_rarely_clicked_pages_of_a_site_that_has_the_tracker_everywhere(tmp_path):
    lines, dwells = site(1, TRACKED["everywhere"], docs=1000)
    found = dict(read(save(tmp_path / "log.jsonl", lines), "query, dwell"))
    assert sum(found[query] != dwell for query, dwell in dwells.items()) < 0.01 * len(dwells)


WHOLE = as_lines(site(2, TRACKED["nowhere"], clicks=30)[0]).encode()
LINE = '{"esltr":2,"type":"search","search":"x","query":"東京","hits":["1"]}'.encode()


@pytest.mark.parametrize("cut", [1, 5, 20, LINE.index("京".encode()) + 1, len(LINE) - 1])
@pytest.mark.parametrize("place", ["first", "last", "alone"])
def test_a_torn_line_is_skipped_and_counted(tmp_path, cut, place):
    torn = LINE[:cut]
    files = {"first": [torn + b"\n" + WHOLE], "last": [WHOLE + torn], "alone": [WHOLE, torn]}[place]
    result, _ = labelled(tmp_path, [save(tmp_path / f"{n}.jsonl", each) for n, each in enumerate(files)])
    assert (result.searches, ledger(result)) == (30, {("torn lines", "rows"): 1})


def test_a_power_cut_may_leave_zeros(tmp_path):
    logs = [save(tmp_path / "a.jsonl", WHOLE + bytes(500)), save(tmp_path / "b.jsonl", bytes(4096))]
    result, _ = labelled(tmp_path, logs)
    assert (result.searches, ledger(result)) == (30, {("torn lines", "rows"): 2})


def test_files_that_were_rotated_from_outside(tmp_path):
    lines = WHOLE.splitlines(True)
    names = ["a.jsonl", "a.jsonl.1", "a.jsonl.2.gz", "a.jsonl-20250313"]
    for at, name in enumerate(names):
        part = b"".join(lines[at :: len(names)])
        save(tmp_path / "log" / name, gzip.compress(part) if name.endswith("gz") else part)
    save(tmp_path / "log" / "b.jsonl", b"")
    result, _ = labelled(tmp_path, tmp_path / "log")
    assert (result.searches, result.clicks_used) == (30, 30)


def test_periods_and_bypasses(tmp_path):
    def line(minute, kind, **fields):
        return {
            "esltr": 2,
            "type": kind,
            "time": f"2025-03-13T09:{minute:02}:00Z",
            "experiment": "e",
            **fields,
        }

    weights = [1, 1, 3, 3, 1]
    lines = [line(at, "experiment", name="n", groups=[{"weight": each}]) for at, each in enumerate(weights)]
    lines += [
        line(at, "bypass", reason=why, count=at) for at, why in enumerate(["sort", "knn", "sort", "knn"])
    ]
    with open_log([save(tmp_path / "a.jsonl", lines), save(tmp_path / "copy.jsonl", lines)]) as log:
        assert [(each["time"][-5:], each["groups"][0]["weight"]) for each in log.periods] == [
            ("00:00", 1),
            ("02:00", 3),
            ("04:00", 1),
        ]
        assert log.experiments == log.periods[:1]
        assert log.bypasses == [Bypass("e", "knn", 4), Bypass("e", "sort", 2)]


def test_a_parameter_may_be_a_list(tmp_path):
    page = {"esltr": 2, "type": "search", "time": START.isoformat(), "hits": ["1"]}
    given = [{"rooms": ["hall", 2]}, {"rooms": "hall"}, {}]
    lines = [page | {"search": str(at), "query": str(at), "params": each} for at, each in enumerate(given)]
    assert sorted(read(save(tmp_path / "a.jsonl", lines), "query, params", {"rooms": ["all"]})) == [
        ("0", '{"rooms":["hall",2]}'),
        ("1", '{"rooms":["hall"]}'),
        ("2", '{"rooms":["all"]}'),
    ]
