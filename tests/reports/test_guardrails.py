"""A ranker that searchers prefer is shipped only if nothing else got worse."""

from random import Random

import pytest

from esltr.core.settings.report import ReportSettings
from tests.reports.logs import report_of
from tests.reports.visitors import alone, described, mixed, served

PREFERRED = mixed(800, bm25=0.2, new=0.35)
NOTHING = {"hits": [], "clicks": []}


def states(report):
    return {each.name: each.state for each in report.verdict.guardrails}


def finding_nothing(rows, queries):
    return [row | NOTHING if int(row["query"].split()[1]) < queries else row for row in rows]


@pytest.mark.parametrize(
    ("control", "rival", "state"), [(0, 4, "failed"), (8, 14, "failed"), (8, 8, "passed"), (8, 0, "passed")]
)
def test_a_ranker_that_finds_nothing_more_often_is_stopped(tmp_path, control, rival, state):
    groups = finding_nothing(alone("bm25", 2500, 0.3), control) + finding_nothing(
        alone("new", 2500, 0.45), rival
    )
    for rows in (groups, groups + PREFERRED):
        found = report_of(tmp_path, rows)
        assert (states(found)["No results"], found.verdict.ranker) == (
            state,
            "new" if state == "passed" else "bm25",
        )
    assert found.verdict.headline.endswith("finds nothing more often.") == (state == "failed")


def test_one_common_query_that_finds_nothing_is_enough(tmp_path):
    broken = [row | NOTHING for row in alone("new", 100, 0, seed=1, queries=[3])]
    found = report_of(tmp_path, alone("bm25", 1000, 0.3) + alone("new", 900, 0.4) + broken + PREFERRED)
    assert states(found)["No results"] == "failed"


@pytest.mark.parametrize(
    ("sessions", "headline"),
    [
        (
            200,
            "Keep going: searchers prefer new to bm25, but it is still open whether it gets fewer clicks",
        ),
        (3000, "Do not ship: searchers prefer new to bm25, but it gets fewer clicks on its own."),
    ],
)
def test_a_winner_that_is_clicked_less_alone_waits_and_is_then_stopped(tmp_path, sessions, headline):
    rows = alone("bm25", sessions, 0.42) + alone("new", sessions, 0.34) + PREFERRED
    assert report_of(tmp_path, rows).verdict.headline.startswith(headline)


def test_the_next_best_is_shipped_where_the_best_is_stopped(tmp_path):
    groups = alone("bm25", 1500, 0.4) + alone("new", 1500, 0.4) + alone("wild", 1500, 0.2)
    verdict = report_of(tmp_path, groups + PREFERRED + mixed(800, group="other", bm25=0.1, wild=0.5)).verdict
    assert (verdict.ranker, verdict.reasons[-1][:11]) == ("new", "Alone, wild")


def test_without_a_control_a_winner_is_held_to_its_loser(tmp_path):
    rows = alone("x", 1500, 0.4) + alone("y", 1500, 0.2) + mixed(800, x=0.2, y=0.35)
    assert report_of(tmp_path, rows).verdict.headline.startswith(
        "Do not choose y: searchers prefer y to x, but"
    )


def timed(rows, added, base=lambda chance: 10):
    chance = Random(0)
    for row in rows:
        ms = {"bm25": (own := base(chance)), "new": own + added(chance)}
        yield row | {
            "latency": [{"ranker": name, "ms": ms[name]} for name in ms if row["group"] in (name, "mix")]
        }


@pytest.mark.parametrize(
    ("added", "limit", "state"),
    [
        (lambda chance: 40, 100, "passed"),
        (lambda chance: 40, 20, "failed"),
        (lambda chance: chance.uniform(100, 200), 100, "failed"),
        (lambda chance: 900 * (chance.random() < 0.15), 100, "failed"),
        (lambda chance: 900 * (chance.random() < 0.01), 100, "passed"),
    ],
)
def test_a_slow_ranker_is_stopped(tmp_path, added, limit, state):
    lines = [described(0, mix=1), *served(timed(PREFERRED, added))]
    found = report_of(tmp_path, lines, settings=ReportSettings(max_added_ms=limit))
    assert (states(found), found.verdict.ranker) == (
        {"Latency": state},
        "new" if state == "passed" else "bm25",
    )


def test_latency_is_compared_on_the_same_searches(tmp_path):
    """The cluster was slow for both rankers where they met. Only bm25 also ran while it was quick."""
    slow, quick = (
        timed(PREFERRED, lambda chance: 5, lambda chance: 400),
        timed(alone("bm25", 1600, 0.4), lambda chance: 0),
    )
    found = report_of(tmp_path, [described(0, mix=1, bm25=2), *served([*slow, *quick])])
    assert [(each.median, each.over_control) for each in found.latency] == [(10, None), (405, 5)]
    assert found.verdict.ranker == "new"
