"""The promises of the statistics. `scripts/bench_verdict.py` has more cases and more runs."""

import numpy as np
import pytest
from scipy import stats

from esltr.stats import sequence
from esltr.stats.decision import decision_on
from esltr.stats.evidence import Evidence
from esltr.stats.scores import Scores
from scripts import bench_verdict as simulated

CORRELATED = simulated.People(8, 2)
drafts = pytest.mark.parametrize("draft", simulated.DRAFTS)


def test_preference_intervals_cover_with_correlated_searches():
    by_session, by_search, *narrow = simulated.preference_coverage(CORRELATED, 600, sessions=300)
    assert [by_session, by_search] == pytest.approx([0.95, 0.95], abs=0.02)
    assert narrow == pytest.approx([0.8, 0.8], abs=0.035)


@pytest.mark.parametrize("people", simulated.CROWDS.values(), ids=simulated.CROWDS)
def test_rates_and_their_gaps_cover(people):
    assert simulated.rate_coverage(people, 1500, 0.35) == pytest.approx([0.95, 0.95], abs=0.02)


@drafts
def test_daily_looks_name_few_false_winners_where_a_z_test_names_many(draft):
    named, ordinary = simulated.false_winners(draft, 500, 500, 3)
    assert named <= 0.05 < 0.3 < ordinary


def test_daily_looks_at_an_ab_test_name_few_false_winners():
    assert simulated.false_ab_winners(CORRELATED, 40) <= 0.05


@drafts
def test_plans_have_their_power(draft):
    assert simulated.interleaving_power(draft, 600, 0.03, 0.8, 3) == pytest.approx(0.8, abs=0.05)


def test_a_plan_for_an_ab_test_has_its_power():
    assert simulated.ab_power(CORRELATED, 600, 0.2, 0.8) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("weights", [(1, 1, 1), (1, 0.25, 0.1)])
@pytest.mark.parametrize("shares", [(0.45, 0.45, 0.1), (0.1, 0.6, 0.3)])
def test_the_bets_are_fair_under_the_truth(shares, weights):
    """The expected capital is exactly 1, which is all that Ville's inequality asks."""
    counts = [(a, b, 12 - a - b) for a in range(13) for b in range(13 - a)]
    truth = np.average((1, 0, 0.5), weights=np.multiply(shares, weights))
    capital = np.exp([sequence.evidence((1, 0, 0.5), each, truth, weights) for each in counts])
    assert stats.multinomial(12, shares).pmf(counts) @ capital == pytest.approx(1)


@pytest.mark.parametrize("counts", [(470, 430, 100), (450, 450, 100)])
def test_the_estimate_of_how_much_longer_is_when_it_settles(counts):
    def at(sessions):
        found = Evidence(Scores.unweighted(counts).grown(sessions / 1000), {})
        return decision_on("a", "b", "preference", found, 0.05, 0.02, days=2)

    more = at(1000).more_sessions
    assert at(1000).more_days == pytest.approx(more / 500)
    assert at(0.99 * (1000 + more)).open
    assert not at(1.01 * (1000 + more)).open
