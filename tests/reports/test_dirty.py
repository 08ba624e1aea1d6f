"""Traffic as sites have it: robots, outages, ramp-ups, and searches that were never in the test."""

from datetime import timedelta
from random import Random

import pytest

from tests.reports.logs import failed, report_of
from tests.reports.visitors import START, alone, at, day_of, described, mixed, served

EQUAL = {"bm25": 0.3, "new": 0.3}
BETTER = {"bm25": 0.2, "new": 0.35}
SPELLINGS = ("Thing 3", "thing 3 ", "THING 3")


def removed(report, rule):
    return sum(each.count for each in report.removed if (each.rule, each.unit) == (rule, "searches"))


@pytest.mark.parametrize("liked", EQUAL)
@pytest.mark.parametrize(("people", "robots"), [(1500, 400), (20, 600)])
def test_a_patient_robot_with_one_query_names_no_winner(tmp_path, liked, people, robots):
    robot = mixed(robots, seed=1, queries=[3], **{"bm25": 0, "new": 0, liked: 0.9})
    robot = [row | {"query": SPELLINGS[number % 3]} for number, row in enumerate(robot)]
    verdict = report_of(tmp_path, mixed(people, **EQUAL) + robot).verdict
    assert (verdict.state, verdict.decisions[0].carried_by.strip().lower()) == ("keep going", "thing 3")
    assert "no single query may decide" in verdict.reasons[0]


def test_one_query_does_not_decide_an_ab_test_either(tmp_path):
    people = alone("bm25", 2000, 0.3) + alone("new", 2000, 0.3)
    robot = alone("bm25", 700, 0, seed=1, queries=[3]) + alone("new", 700, 0.8, seed=1, queries=[3])
    (decision,) = report_of(tmp_path, people + robot).verdict.decisions
    assert (decision.delta < -0.1, decision.winner, decision.carried_by) == (True, None, "thing 3")


def test_a_query_that_got_much_worse_is_not_ignored(tmp_path):
    rows = mixed(2000, **BETTER) + mixed(900, seed=1, queries=[3], bm25=0.6, new=0.05)
    assert report_of(tmp_path, rows).verdict.ranker is None


@pytest.mark.parametrize("days", [(2.99, 3.01), (4.3, 4.6), (5, 7)], ids=["minutes", "hours", "days"])
@pytest.mark.parametrize(("people", "winner"), [(EQUAL, None), ({"bm25": 0.35, "new": 0.2}, "bm25")])
def test_a_robot_with_many_queries_is_left_out_for_as_long_as_it_ran(tmp_path, days, people, winner):
    found = report_of(tmp_path, mixed(2500, **people) + mixed(700, days, bm25=0, new=0.9))
    (hours,) = found.left_out
    assert (found.verdict.ranker, hours.cause) == (winner, "unusual")
    edges = [(moment - START) / timedelta(1) for moment in (hours.start, hours.end)]
    assert edges == pytest.approx(days, abs=0.3)


@pytest.mark.parametrize("group", EQUAL)
@pytest.mark.parametrize(
    ("days", "lost"), [((3.4, 4.7), 1), ((0, 7), 1), ((8.5, 10), 0.95), ((2, 5), 0.6)], ids=str
)
def test_hours_with_lost_clicks_are_left_out_of_both_groups(tmp_path, group, days, lost):
    chance, rows = Random(0), alone("bm25", 5000, 0.45) + alone("new", 5000, 0.45)
    for row in rows:
        if row["group"] == group and days[0] <= day_of(row) < days[1] and chance.random() < lost:
            row["clicks"] = []
    found = report_of(tmp_path, rows)
    assert found.verdict.state == "keep going"
    assert [each.engagement.click_through.value for each in found.groups] == pytest.approx(
        [0.45] * 2, abs=0.03
    )
    assert found.searches == pytest.approx(len(rows) * (1 - (days[1] - days[0]) / 10), rel=0.1)
    assert found.searches + removed(found, "hours with untracked or unusual clicks") == len(rows)
    assert "Those hours are left out of" in found.notes[0]


def test_a_true_winner_survives_its_own_outage(tmp_path):
    rows = alone("bm25", 3000, 0.3) + alone("new", 3000, 0.4)
    rows = [row | {"clicks": []} if row["group"] == "new" and 1 < day_of(row) < 5 else row for row in rows]
    found = report_of(tmp_path, rows)
    assert (found.verdict.ranker, found.left_out[0].cause, found.left_out[0].groups) == (
        "new",
        "untracked",
        ["new", "bm25"],
    )


def test_a_week_in_which_everybody_clicks_less_stays_in(tmp_path):
    rows = [
        row
        for group in EQUAL
        for days, share in (((0, 7), 0.5), ((7, 10), 0.25))
        for row in alone(group, 3000, share, days)
    ]
    assert report_of(tmp_path, rows).left_out == []


@pytest.mark.parametrize("shares", [(0.4, 0), (0, 0.4), (0.005, 0.4), (0, 0)], ids=str)
def test_a_group_without_clicks_is_not_waited_for(tmp_path, shares):
    rows = [row for group, share in zip(EQUAL, shares, strict=True) for row in alone(group, 2500, share)]
    assert failed(report_of(tmp_path, rows)) == ["Click tracking"]


def test_a_group_that_has_only_just_begun_may_lack_clicks(tmp_path):
    assert report_of(tmp_path, alone("bm25", 15, 0.4) + alone("new", 15, 0)).verdict.state == "keep going"


@pytest.mark.parametrize("group", [None, "", " "], ids=repr)
def test_searches_without_a_group_are_counted_and_are_no_rival(tmp_path, group):
    outside = alone(group, 300, 0.9)
    found = report_of(tmp_path, alone("bm25", 2000, 0.45) + alone("new", 2000, 0.3) + outside)
    assert (found.verdict.ranker, [each.name for each in found.groups]) == ("bm25", ["bm25", "new"])
    assert removed(found, "no group") == len(outside)


def ramp_up(gain=0, split=(300, 2700)):
    """People click more in the second period, when `new` has gone from a tenth of the sessions to a half."""
    first = alone("new", split[0], 0.25 + gain, (0, 4.5)) + alone("bm25", split[1], 0.25, (0, 4.5))
    return first + alone("new", 2500, 0.45 + gain, (4.5, 10)) + alone("bm25", 2500, 0.45, (4.5, 10))


PERIODS = [described(0, bm25=9, new=1), described(4.5, bm25=1, new=1)]


@pytest.mark.parametrize("logged", [list, lambda rows: [*PERIODS, *served(rows)]], ids=["export", "gateway"])
@pytest.mark.parametrize(("gain", "winner"), [(0, None), (-0.08, "bm25")])
def test_a_ramp_up_gives_no_simpsons_paradox(tmp_path, logged, gain, winner):
    found = report_of(tmp_path, logged(ramp_up(gain)))
    control, new = (group.engagement.click_through for group in found.groups)
    assert new.count / new.of - control.count / control.of > gain + 0.06
    assert (found.verdict.ranker, failed(found)) == (winner, [])
    gaps = [-found.verdict.decisions[0].delta, new.over_control.delta, new.value - control.value]
    assert gaps == pytest.approx([gain] * 3, abs=0.025)


def test_the_split_is_checked_in_each_period(tmp_path):
    found = report_of(tmp_path, [*PERIODS, *served(ramp_up(split=(500, 2500)))])
    assert failed(found) == ["Group sizes"]
    assert "new has 16.7% of the sessions before the weights changed" in found.verdict.reasons[0]


def test_sessions_that_a_ramp_up_moves_do_not_spoil_the_split(tmp_path):
    rows = ramp_up()
    moved = [row | {"group": "new", "time": at(day_of(row) + 5)} for row in rows[600:2000]]
    assert failed(report_of(tmp_path, [*PERIODS, *served(rows + moved)])) == []


def test_groups_that_never_ran_together_are_not_compared(tmp_path):
    verdict = report_of(
        tmp_path, alone("bm25", 2000, 0.3, (0, 5)) + alone("new", 2000, 0.5, (5.1, 10))
    ).verdict
    assert verdict.reasons == ["new against bm25 is open: they have no finished sessions from the same days."]


def test_one_visitors_stray_clicks_withhold_nothing_and_those_of_many_do(tmp_path):
    rows, adverts = mixed(800, **BETTER), [f"advert {number}" for number in range(30)]
    one = [row | {"session": "keen", "clicks": adverts} for row in mixed(25, seed=1, **BETTER)]
    assert report_of(tmp_path, rows + one).verdict.ranker == "new"
    many = [row | {"clicks": adverts[:1]} for row in mixed(80, seed=1, **BETTER)]
    assert failed(report_of(tmp_path, rows + many)) == ["Orphan clicks"]


def test_a_lost_file_fails_only_its_own_experiment(tmp_path):
    old = [
        line
        for line in served(mixed(600, (0, 4), **BETTER), "old")
        if line["type"] == "click" or day_of(line) < 2
    ]
    lines = [described(0, "old", mix=1), *old, described(5, mix=1), *served(mixed(800, (5, 9), **BETTER))]
    assert failed(report_of(tmp_path, lines, experiment="old")) == ["Orphan clicks"]
    assert report_of(tmp_path, lines, experiment="e1").verdict.ranker == "new"


def test_the_searches_that_bypassed_the_test_are_shown_with_their_reasons(tmp_path):
    rows = mixed(800, **BETTER)
    bypasses = [
        {
            "esltr": 2,
            "type": "bypass",
            "time": at(day),
            "experiment": key,
            "reason": reason,
            "count": times * len(rows),
        }
        for day, (key, reason, times) in enumerate(
            [("e1", "sorted", 1), ("e1", "no session", 1), ("e1", "no session", 2), ("old", "sorted", 9)]
        )
    ]
    found = report_of(tmp_path, [described(0, mix=1), *served(rows), *bypasses])
    assert (found.bypassed.share, [*found.bypassed.reasons]) == (0.8, ["no session", "sorted"])
    assert found.notes[0].startswith("80.0% of the site's searches bypassed the test")


@pytest.mark.parametrize("experiment", [None, "latest"])
def test_a_shipped_ranker_is_not_the_test_to_report(tmp_path, experiment):
    after = [
        described(10, "e2", "default-shipped", shipped=1),
        *served(alone("shipped", 300, 0.4, (10, 12)), "e2"),
    ]
    lines = [described(0, mix=1), *served(mixed(800, **BETTER)), *after]
    assert report_of(tmp_path, lines, experiment=experiment).verdict.ranker == "new"
    assert [each.name for each in report_of(tmp_path, lines, experiment="default-shipped").groups] == [
        "shipped"
    ]


def test_a_small_burst_of_one_query_is_left_out_whatever_it_clicks(tmp_path):
    robot = [
        row
        for name, share in (("bm25", 0), ("new", 1))
        for row in alone(name, 15, share, (4.5, 4.51), queries=[3])
    ]
    (hours,) = report_of(tmp_path, alone("bm25", 1500, 0.4) + alone("new", 1500, 0.4) + robot).left_out
    assert (hours.cause, hours.end - hours.start) == ("crowded", timedelta(hours=3))


def test_a_group_whose_weight_is_0_for_a_while_passes_the_check(tmp_path):
    rows = alone("bm25", 3000, 0.4) + alone("new", 1500, 0.4, (5, 10))
    found = report_of(tmp_path, [described(0, bm25=1, new=0), described(5, bm25=1, new=1), *served(rows)])
    assert (found.health[1].passed, found.verdict.state) == (True, "keep going")


def test_a_weekend_with_a_session_an_hour_is_not_taken_for_a_crowd(tmp_path):
    rows = mixed(4000, (0, 5), **EQUAL) + mixed(40, (5, 7), **EQUAL) + mixed(2000, (7, 10), **EQUAL)
    assert report_of(tmp_path, rows).left_out == []


def test_a_robot_that_comes_each_night_costs_only_those_hours(tmp_path):
    rows = alone("bm25", 2000, 0.3) + alone("new", 2000, 0.3)
    for night in range(10):
        hour = night + 0.13, night + 0.16
        rows += alone("bm25", 80, 0, hour, seed=1) + alone("new", 80, 1, hour, seed=1)
    found = report_of(tmp_path, rows)
    assert (found.verdict.ranker, len(found.left_out)) == (None, 10)
    assert found.sessions > 3200


@pytest.mark.parametrize("unseen", [600, 0], ids=["in both groups", "in one"])
def test_a_robot_that_is_seen_only_where_it_clicks_favours_no_group(tmp_path, unseen):
    people = alone("bm25", 3000, 0.5) + alone("new", 3000, 0.5) + alone("bm25", unseen, 0, seed=1)
    robot = [
        line | {"time": at(day_of(line) - 19.9 / 86_400)} if line["type"] == "click" else line
        for line in served(alone("new", 600, 1, seed=1))
    ]
    found = report_of(tmp_path, [described(0, bm25=1, new=1), *served(people), *robot])
    assert [each.excluded_sessions for each in found.groups] == [0, 600]
    assert found.verdict.decisions[0].delta == pytest.approx(0, abs=0.025)
