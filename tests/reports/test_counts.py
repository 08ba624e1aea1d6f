"""Logs small enough to count by eye."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import esltr
from esltr.core.settings.report import ReportSettings
from esltr.stats.preference import DaysWon
from scripts.experiment_logs import Site
from tests.reports.logs import contest, drafted, report_of, search, write


def counts(found):
    return found.wins_a, found.wins_b, found.ties


def test_sessions_go_by_clicks_and_searches_each_by_their_own(tmp_path):
    rows = [
        *(drafted("x", clicks) for clicks in (["1", "4"], ["2"], ["1", "3"])),
        *(drafted("y", clicks) for clicks in (["1"], ["2", "5"])),
        *(drafted("z", clicks) for clicks in (["5"], [])),
        drafted("last", ["3"]),
    ]
    (found,) = report_of(tmp_path, rows).comparisons
    assert (counts(found.per_session), counts(found.per_search)) == ((1, 1, 1), (2, 3, 1))
    assert found.per_search.delta == pytest.approx(2.5 / 6 - 0.5)
    assert found.credited_share == 6 / 8


def test_engagement_takes_the_earliest_click_and_the_right_denominators(tmp_path):
    clicks = (["3", "1"], ["1"], ["6"], ["5", "2"], [], ["not shown"])
    rows = [search(clicks=each, group="bm25") for each in clicks] + [search(hits=[], group="bm25")] * 2
    rows += [search(clicks=["1"], group="new", hits=list("123456789")), search(group="new")]
    control, new = (
        group.engagement for group in report_of(tmp_path, rows, settings=ReportSettings(page_size=6)).groups
    )
    assert (control.zero_results.value, control.click_through.value) == (2 / 8, 4 / 6)
    assert [each.count for each in control.first_click.values()] == [1, 0, 1, 0, 2]
    assert (control.past_page_one.value, new.past_page_one.value) == (0, 0.5)
    assert control.click_through.over_control is None
    assert new.click_through.over_control.delta == pytest.approx(1 / 2 - 4 / 6)


def test_a_session_of_more_than_50_searches_is_left_out_and_counted(tmp_path):
    found = report_of(
        tmp_path, [drafted("robot", ["1"], dwell=[9])] * 51 + [drafted("keen", ["2"], dwell=[9])] * 50
    )
    (group,), (pair,) = found.groups, found.comparisons
    assert (group.sessions, group.searches, group.excluded_sessions, group.excluded_searches) == (
        1,
        50,
        1,
        51,
    )
    assert (counts(pair.per_search), pair.best_for_a, [each.name for each in pair.dwell]) == (
        (0, 50, 0),
        [],
        ["b"],
    )


def test_a_day_without_a_lead_counts_for_neither_and_a_session_stays_in_its_first_day(tmp_path):
    rows = [
        drafted("late", ["1"], time="2026-01-01T23:59:00Z"),
        drafted("late", ["1"], time="2026-01-02T00:01:00Z"),
        drafted("tie", ["1", "2"], time="2026-01-02T12:00:00Z"),
        drafted("none", [], time="2026-01-03T12:00:00Z"),
        drafted("b", ["2"], time="2026-01-05T01:00:00+02:00"),
    ]
    (found,) = report_of(tmp_path, rows).comparisons
    assert [(day.day.day, day.per_search.delta) for day in found.daily] == [
        (1, 0.5),
        (2, 0),
        (3, None),
        (4, -0.5),
    ]
    assert found.days_won["per_session"] == DaysWon(1, 1, 2)


def test_dwell_keeps_visits_without_a_check_in_and_leaves_out_unknown_ones(tmp_path):
    rows = [
        drafted("x", ["1", "2", "4", "5"], dwell=[0, 25, 9000, 7]),
        drafted("y", ["3", "1"], dwell=[None, 60]),
    ]
    a, b = report_of(tmp_path, rows).comparisons[0].dwell
    staying = dict(zip(a.seconds, a.staying, strict=True))
    assert (a.visits, b.visits, b.median) == (3, 1, (20, 30))
    assert [staying[due] for due in (5, 60, 90, 420)] == [2 / 3, 2 / 3, 1 / 3, 1 / 3]


def test_pairs_are_found_from_the_teams_alone(tmp_path):
    rows = contest(1, 2, "y", "x") + contest(3, 4, "x", "z") + [search(clicks=["1"], teams=list("xyzxyz"))]
    found = report_of(tmp_path, rows)
    assert [(each.a, each.b, *counts(each.per_session)) for each in found.comparisons] == [
        ("x", "y", 2, 1, 0),
        ("x", "z", 3, 4, 0),
    ]
    assert [(line.rule, line.count) for line in found.removed] == [("more than two teams", 1)]


def test_groups_that_reuse_team_names_stay_apart(tmp_path):
    found = report_of(tmp_path, contest(2, 0, group="one") + contest(0, 3, group="two"))
    assert [(each.group, each.per_session.delta) for each in found.comparisons] == [
        ("one", 0.5),
        ("two", -0.5),
    ]


def test_the_order_of_rows_and_files_changes_nothing(tmp_path):
    site = Site()
    lines = site.write_gateway_log(tmp_path / "all.jsonl", site.searches(4000)).read_text().splitlines(True)
    whole = esltr.report(tmp_path / "all.jsonl", tmp_path / "report.html")
    page = whole.output.read_text()
    random.Random(0).shuffle(lines)
    for part in range(3):
        (tmp_path / f"part{part}.jsonl").write_text("".join(lines[part::3]))
    assert esltr.report(tmp_path / "part*", whole.output) == whole
    assert whole.output.read_text() == page


def test_each_format_gives_the_same_counts(tmp_path, monkeypatch):
    site = Site(orphans=0)
    searches, page = site.searches(4000), tmp_path / "report.html"
    plain = esltr.report(site.write_search_log(tmp_path / "log.parquet", searches), page)
    monkeypatch.setattr("esltr.logs.database.ROWS_A_PART", 1000)
    served = esltr.report(site.write_gateway_log(tmp_path / "log.jsonl", searches), page)
    assert {each.group: each for each in plain.comparisons if each.a == "bm25"} == {
        each.group: each for each in served.comparisons if each.a == "bm25"
    }
    one, other = plain.groups[0], served.groups[0]
    assert (one.dwell, one.engagement) == (other.dwell, replace(other.engagement, past_page_one=None))
    in_control = [row for row in searches.to_pylist() if row["group"] == "bm25"]
    assert other.engagement.past_page_one.count == sum(row["paged"] for row in in_control) > 0
    sent = [row for row in searches.to_pylist() for _ in range(1 + row["paged"]) if row["b"] == "ltr1024"]
    slowest, times = served.latency[-1], [row["a_ms" if row["a"] == row["b"] else "b_ms"] for row in sent]
    assert (slowest.ranker, slowest.requests) == ("ltr1024", len(times))
    expected = np.quantile(times, [0.5, 0.95, 0.99], method="inverted_cdf").tolist()
    assert [slowest.median, slowest.p95, slowest.p99] == expected


def ago(minutes):
    return (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()


def test_sessions_that_may_go_on_are_counted_but_not_judged(tmp_path):
    long = [drafted("long", time=ago(minutes)) for minutes in (90, 80)]
    recent = [{**row, "session": f"new {row['session']}"} for row in contest(0, 200, time=ago(5))]
    found = report_of(tmp_path, long + contest(20, 20, time=ago(40)) + recent)
    assert (found.unfinished_sessions, found.verdict.decisions[0].sessions) == (200, 40)
    assert (found.comparisons[0].per_session.wins_b, found.comparisons[0].winner) == (220, None)


def test_a_log_of_brief_sessions_is_finished_soon_after_it_stops(tmp_path):
    brief = [drafted("brief", time=ago(minutes)) for minutes in (1.01, 1)]
    assert report_of(tmp_path, brief + contest(0, 200, time=ago(1))).comparisons[0].winner == "b"


def test_a_simulators_sessions_are_marked_and_end_with_it(tmp_path):
    rows = [drafted("long", time=ago(at)) for at in (90, 80)] + contest(0, 200, time=ago(0))
    log = write(tmp_path, [row | {"source": "esltr-simulation"} for row in rows])
    found = esltr.report(log, tmp_path / "report.html")
    assert (found.simulated, found.unfinished_sessions, found.verdict.ranker) == (True, 0, "b")
    assert "were simulated" in found.output.read_text()
    assert not report_of(tmp_path, contest(0, 200, time=ago(60))).simulated


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([], "the log has no searches"),
        ([search()], "compares no two rankers"),
        ([search(hits=[], group=name) for name in "ab"], "No clicks in a and b"),
        ([search(group="bm25", clicks=["1"]), search(group="new")], "No clicks in new"),
        ([drafted("x")], "No clicks in a-vs-b"),
        ([drafted("x", ["5"])], "No click was credited"),
        ([search(clicks=["1"], teams=["a"])], "do not show which two rankers met"),
        (contest(3, 2, time="2026-01-01T10:00:00Z"), "from one day"),
        (contest(3, 2), "no times"),
        (contest(3, 2), "no dwell curves"),
        ([search("x", group=name) for name in "ab"], "1 session had searches in several groups"),
        ([drafted("robot", ["1"])] * 60, "the log has no searches"),
    ],
)
def test_the_report_says_what_is_missing(tmp_path, rows, said):
    found = report_of(tmp_path, rows)
    page = found.output.read_text()
    assert said in page
    assert found.verdict.ranker is None
    assert not any(word in page for word in ("None", "nan%", "nan,"))
