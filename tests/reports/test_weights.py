"""The verdict on a log in which the gateway gave each place a weight."""

from collections import defaultdict

import numpy as np
import pytest

import esltr
from esltr.core.settings.experiment import ExperimentSettings
from esltr.core.settings.report import ReportSettings
from esltr.stats.plan import Target, plan
from scripts.experiment_logs import Site
from tests.reports.logs import contest, line, page, report_of

WEIGHTS = [6, 8, 0, 2, 2]


def visit(search, clicks, session=None, flipped=False):
    """`a` has the documents A and a, and `b` has B and b."""
    hits, teams = ("BA-ba", ["b", "a", None, "b", "a"]) if flipped else ("AB-ab", ["a", "b", None, "a", "b"])
    shown = page(search, 0, 0, hits, teams, WEIGHTS, session or search)
    return [shown, *(line("click", search, 1, doc=doc) for doc in clicks)]


def test_a_session_weighs_its_lead_and_at_most_twelve(tmp_path):
    lines = [
        *visit("a by 6", "A"),
        *visit("a by 8", "A", flipped=True),
        *visit("b by 6, with as many clicks", "aB"),
        *visit("a tie, which weighs 1", "ab"),
        *visit("no credit", "-"),
        *(each for search in "123" for each in visit(search, "B", "b by 24")),
    ]
    found = report_of(tmp_path, lines)
    (decision,), plain = found.verdict.decisions, found.comparisons[0].per_session
    assert (decision.weighted, decision.sessions) == (True, 5)
    assert decision.delta == pytest.approx((6 + 8 + 1 / 2) / (6 + 8 + 6 + 1 + 12) - 1 / 2)
    assert (plain.wins_a, plain.wins_b, plain.ties) == (2, 1, 2)


def test_each_rank_keeps_the_weight_of_the_page_that_first_showed_it(tmp_path):
    lines = [
        page("paged", 1, 0, "12", "ab", [3, 4]),
        page("paged", 2, 2, "34", [None, None], [0, 0]),
        page("paged", 3, 4, "56", "ba", [1, 2]),
        page("paged", 4, 0, "123456", ["a", "b", None, None, "b", "a"], [8] * 6),
        *(line("click", "paged", 9, doc=doc) for doc in "135"),
        *visit("other", "b"),
    ]
    assert report_of(tmp_path, lines).verdict.decisions[0].delta == (3 - 1) / (3 - 1 + 2) - 1 / 2


def test_the_score_is_that_of_a_plain_loop_over_the_searches(tmp_path):
    site = Site({"mix": ("a", "b")}, {"b": 1.2}, searches_a_session=3, orphans=0)
    searches, leads = site.searches(5000), defaultdict(int)
    for each in searches.to_pylist():
        for doc, team, weight in zip(each["hits"], each["teams"], each["weights"], strict=True):
            if team and doc in each["clicks"]:
                leads[each["session"]] += weight if team == "a" else -weight
    outcomes, weights = np.sign([*leads.values()]), np.abs([*leads.values()]).clip(1, 12)
    log = site.write_gateway_log(tmp_path / "log.jsonl", searches)
    (found,) = esltr.report(log, tmp_path / "report.html").verdict.decisions
    assert (found.sessions, found.delta) == (
        len(leads),
        pytest.approx(outcomes @ weights / weights.sum() / 2),
    )
    worth = weights.mean() ** 2 / np.mean(weights[outcomes != 0] ** 2)
    assert esltr.plan(log).traffic.trials_a_session == pytest.approx(worth)


def test_without_weights_the_score_is_the_preference_per_session(tmp_path):
    found = report_of(tmp_path, contest(100, 220))
    (decision,) = found.verdict.decisions
    assert (decision.weighted, decision.delta) == (False, found.comparisons[0].per_session.delta)
    assert "weighted" not in found.verdict.reasons[0]


def test_a_winner_of_fewer_sessions_is_said_to_be_one(tmp_path):
    clicks = "A" * 200 + "b" * 240
    lines = [each for at, doc in enumerate(clicks) for each in visit(str(at), doc, flipped=at % 2)]
    found = report_of(tmp_path, lines)
    assert found.verdict.reasons == [
        "a beats b by a weighted score of 74.5 to 25.5, over 440 sessions with a credited click."
    ]
    assert found.notes[0].startswith("a won fewer sessions than b.")
    assert "The score is weighted" in found.output.read_text()


def test_a_plan_for_the_classic_draft_assumes_no_weights():
    pairs, classic = (
        plan(Target(), ReportSettings(), {}, config=ExperimentSettings(draft=draft)).traffic
        for draft in ("pairs", "classic")
    )
    assert pairs.trials_a_session < classic.trials_a_session == 1
