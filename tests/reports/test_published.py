"""Against answers from elsewhere: Wikimedia's data, lifelines and SciPy."""

import csv
from collections import defaultdict

import numpy as np
import pytest
from lifelines import KaplanMeierFitter
from scipy import optimize, stats

from esltr.stats.preference import preference
from esltr.stats.rates import highest_density
from tests.reports.logs import report_of, search


@pytest.mark.parametrize(
    ("name", "counts", "delta", "winner"),
    [
        ("sample_clicks_no_preference", (3, 3, 1), 0, None),
        ("sample_clicks_a_preferred", (5, 1, 2), 0.25, None),
        ("sample_clicks_b_preferred", (0, 9, 1), -0.45, None),
        ("interleaved_data", (395, 342, 138), 0.030286, None),
        ("interleaved_data_a", (754, 81, 71), 0.371413, "A"),
        ("interleaved_data_b", (83, 720, 103), -0.351545, "B"),
    ],
)
def test_preference_on_wikimedias_fixtures(data, tmp_path, name, counts, delta, winner):
    sessions = defaultdict(dict)
    with (data / "wmf-interleaved" / "converted" / f"{name}.csv").open() as file:
        for event in csv.DictReader(file):
            clicked = sessions[event["session_id"]]
            if event["event"] == "click":
                clicked[event["position"]] = event["ranking_function"]
    hits = [str(rank) for rank in range(1, 21)]
    rows = [
        search(key, teams, hits=hits, teams=list(map(teams.get, hits))) for key, teams in sessions.items()
    ]
    (found,) = report_of(tmp_path, rows).comparisons
    for each in (found.per_session, found.per_search):
        assert (each.wins_a, each.wins_b, each.ties) == counts
        assert each.delta == pytest.approx(delta, abs=1e-6)
    assert (found.a, found.b, found.winner) == ("A", "B", winner)


def test_dwell_is_turnbulls_estimate_on_wikipedias_check_ins(data, tmp_path):
    with (data / "wmf-dwell-2015" / "data.csv").open() as file:
        visits = [
            (float(last), float(due), status == "0") for last, due, status, _ in list(csv.reader(file))[1:]
        ]
    (group,) = report_of(tmp_path, [search(clicks=["1"], dwell=[last]) for last, _, _ in visits]).groups
    # lifelines closes an interval at both ends, and a visit that ended never reached the next check-in.
    kinds, weights = np.unique(
        [(last, np.inf if stayed else due - 0.01) for last, due, stayed in visits], axis=0, return_counts=True
    )
    fitted = (
        KaplanMeierFitter().fit_interval_censoring(*kinds.T, weights=weights, tol=1e-9).survival_function_
    )
    ours = dict(zip(group.dwell.seconds, group.dwell.staying, strict=True))
    for due in {due for _, due, _ in visits}:
        assert ours[due] == pytest.approx(fitted.loc[due - 0.01].min(), abs=1e-6)
    assert (group.dwell.visits, ours[420], group.dwell.median) == (6864, 969 / 6864, (60, 90))


@pytest.mark.parametrize(("a", "b"), [(1.5, 30.5), (20.5, 3.5), (400.5, 9000.5), (0.5, 10.5), (10.5, 0.5)])
def test_the_highest_density_interval_is_the_shortest(a, b):
    beta = stats.beta(a, b)
    width = optimize.minimize_scalar(
        lambda below: beta.ppf(below + 0.95) - beta.ppf(below), bounds=(0, 0.05), options={"xatol": 1e-10}
    ).fun
    low, high = highest_density(a, b)
    assert beta.cdf(high) - beta.cdf(low) == pytest.approx(0.95)
    assert high - low == pytest.approx(width, abs=1e-6)


def test_the_multinomial_draw_is_a_bootstrap_of_sessions():
    random = np.random.default_rng(0)
    searches = random.integers(1, 12, 400)
    wins = random.binomial(searches, random.beta(1, 1, 400))
    theirs = stats.bootstrap(
        (wins, searches),
        lambda won, all, axis: won.sum(axis) / all.sum(axis) - 0.5,
        paired=True,
        method="percentile",
        random_state=1,
    ).confidence_interval
    ours = preference(np.column_stack([wins, searches - wins, 0 * wins]), np.ones(400, int), 0)
    assert (ours.low, ours.high) == pytest.approx(theirs, abs=0.004)
