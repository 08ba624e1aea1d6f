"""The gateway's lines, joined into searches: pages, reloads, repeats and strays."""

from dataclasses import replace

import pytest

import esltr
from esltr.logs.read import open_log
from scripts.experiment_logs import Site
from tests.analysis.logs import line, page, report_of, write


def test_each_rank_keeps_what_it_first_showed_and_each_click_counts_once(tmp_path):
    lines = [
        page("paged", 9, 0, "XY", "ba"),
        page("paged", 1, 0, "12", "ab"),
        page("paged", 5, 4, "56", "ba"),
        page("deep", 1, 2, "34", "ab"),
        page("plain", 1, 0, "12", "ab"),
        page("empty", 1, 0, ""),
        page("empty", 2, 0, ""),
        *(line("click", "paged", second, doc=doc) for second, doc in enumerate("515X", 10)),
        line("checkin", "paged", 40, doc="5", seconds=20),
        line("checkin", "plain", 40, doc="2", seconds=20),
        line("click", "lost", 3, doc="1"),
    ]
    file = write(tmp_path, lines)
    file.write_text(file.read_text() + '{"esltr": 1, "type": "sea')
    with open_log([file]) as log:
        found = log.db.execute("SELECT query, hits, teams, clicks, dwell, pages FROM searches ORDER BY 1")
        assert found.fetchall() == [
            ("deep", [None, None, "3", "4"], [None, None, "a", "b"], [], [], 1),
            ("empty", [], None, [], [], 1),
            (
                "paged",
                ["1", "2", None, None, "5", "6"],
                ["a", "b", None, None, "b", "a"],
                ["5", "1", "X"],
                [20, 0, 0],
                2,
            ),
            ("plain", ["1", "2"], ["a", "b"], [], [], 1),
        ]
    report = esltr.report(file, tmp_path / "report.html")
    assert {each.rule: each.count for each in report.removed} == {
        "torn lines": 1,
        "reloads": 2,
        "repeated clicks": 1,
        "clicks on documents not shown": 1,
        "orphan clicks": 1,
        "orphan check-ins": 1,
    }
    assert report.comparisons[0].per_search.ties == 1


@pytest.mark.parametrize("start", [0, 2], ids=["a reload", "page 2"])
def test_a_search_of_which_one_page_fell_back_earns_no_credit(tmp_path, start):
    lines = [
        page("mixed", 1, 0, "12", "ab", [3, 4]),
        page("mixed", 2, start, "13") | {"fallback": "timeout"},
        page("whole", 1, 0, "12", "ab", [3, 4], "other"),
        line("click", "mixed", 3, doc="1"),
        line("click", "whole", 3, doc="2"),
    ]
    found = report_of(tmp_path, lines)
    plain = found.comparisons[0].per_search
    assert (plain.wins_a, plain.wins_b, found.verdict.decisions[0].delta) == (0, 1, -0.5)
    assert sum(group.fallbacks for group in found.groups) == 1


def test_reloads_change_nothing_but_their_count(tmp_path):
    plain, reloaded = (
        esltr.report(site.write_gateway_log(tmp_path / "log.jsonl", site.searches(3000)), tmp_path / "r.html")
        for site in (Site(), Site(reloads=0.5))
    )
    (count,) = (each.count for each in reloaded.removed if each.rule == "reloads")
    assert count > 500
    assert replace(reloaded, removed=[]) == replace(plain, removed=[])
