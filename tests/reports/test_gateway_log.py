"""The gateway's lines, joined into searches: pages, reloads, repeats and strays."""

from dataclasses import replace

import pytest

import esltr
from esltr.core.errors import InputError
from esltr.logs.read import open_log
from scripts.experiment_logs import Site
from tests.logs.files import with_clicks
from tests.reports.logs import line, page, report_of, write


def test_each_rank_keeps_what_it_first_showed_and_each_click_counts_once(tmp_path):
    lines = [
        page("paged", 9, 0, "12", "ab"),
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
        found = log.db.execute(
            f"SELECT query, hits, teams, clicks, dwell, pages FROM {with_clicks(log)} ORDER BY 1"
        )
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


def searches_of(folder, lines, columns="hits, clicks, dwell"):
    with open_log([write(folder, lines)]) as log:
        found = log.db.execute(f"SELECT {columns} FROM {with_clicks(log)} ORDER BY time").fetchall()
        return found, {each.rule: each.count for each in log.ledger}


def test_a_page_that_changed_is_a_search_of_its_own_with_the_clicks_made_on_it(tmp_path):
    lines = [
        page("q", 1, 0, "123", "abb"),
        line("click", "q", 2, doc="1"),
        page("q", 10, 0, "N12", "bab"),
        line("checkin", "q", 11, doc="1", seconds=10),  # of the first click, in another tab
        line("click", "q", 12, doc="N"),
        line("click", "q", 13, doc="2"),
        line("click", "q", 14, doc="3"),  # on the first page, which is still open
        page("q", 15, 0, "N12", "bab"),
        page("q", 16, 3, "34", "ab"),
        line("click", "q", 17, doc="1"),
        line("checkin", "q", 22, doc="1", seconds=5),
        page("q", 30, 0, "123", "abb"),
    ]
    assert searches_of(tmp_path, lines) == (
        [
            (["1", "2", "3"], ["1", "3"], [10, 0]),
            (["N", "1", "2", "3", "4"], ["N", "2", "1"], [0, 0, 5]),
            (["1", "2", "3"], [], []),
        ],
        {"reloads": 1},
    )


def test_a_click_goes_to_a_page_that_another_clock_dates_after_it(tmp_path):
    lines = [page("q", 1, 0, "12"), line("click", "q", 4, doc="N"), page("q", 5, 0, "N1")]
    assert searches_of(tmp_path, lines, "clicks") == ([([],), (["N"],)], {})


def test_load_more_is_one_search_of_several_pages_unless_its_top_changes(tmp_path):
    lines = [page("q", at, 0, hits) for at, hits in enumerate(["12", "1234", "123456", "12", "N123"])]
    assert searches_of(tmp_path, lines, "len(hits), pages") == ([(6, 3), (4, 1)], {"reloads": 1})


@pytest.mark.parametrize(("start", "hits"), [(0, "12"), (0, "13"), (2, "13")])
def test_a_click_after_a_fallback_earns_no_credit_and_is_no_orphan(tmp_path, start, hits):
    lines = [
        page("mixed", 1, 0, "12", "ab", [3, 4]),
        page("mixed", 2, start, hits) | {"fallback": "timeout"},
        page("whole", 1, 0, "12", "ab", [3, 4], "other"),
        *(line("click", "mixed", 3, doc=doc) for doc in hits),
        line("click", "whole", 3, doc="2"),
    ]
    found = report_of(tmp_path, lines)
    plain = found.comparisons[0].per_search
    assert (plain.wins_a, plain.wins_b, plain.ties, found.verdict.decisions[0].delta) == (0, 1, 0, -0.5)
    assert (sum(group.fallbacks for group in found.groups), found.removed) == (1, [])


def test_reloads_change_nothing_but_their_count(tmp_path):
    plain, reloaded = (
        esltr.report(site.write_gateway_log(tmp_path / "log.jsonl", site.searches(3000)), tmp_path / "r.html")
        for site in (Site(), Site(reloads=0.5))
    )
    (count,) = (each.count for each in reloaded.removed if each.rule == "reloads")
    assert count > 500
    assert replace(reloaded, removed=[]) == replace(plain, removed=[])


@pytest.mark.parametrize("groups", [{"name": "g"}, [{"name": "g", "weight": 1, "rankers": ["a"]}]], ids=str)
def test_a_malformed_experiment_line_is_named(tmp_path, groups):
    rows = [line("experiment", None, 0, experiment="e", groups=groups), page("k", 1, 0, "ab")]
    with pytest.raises(InputError, match=r"`experiment` line is not as the gateway writes it.*groups"):
        report_of(tmp_path, rows)
