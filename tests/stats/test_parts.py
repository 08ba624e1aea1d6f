"""The parts of the statistics, against plain calculations."""

from datetime import date, timedelta

import numpy as np
import pytest

from esltr.stats.amounts import capped
from esltr.stats.counts import Arm, Design, Rows
from esltr.stats.days import days_of_test, full_days
from esltr.stats.disturbances import disturbances
from esltr.stats.latency import quantile, quantile_bound
from esltr.stats.matching import matched
from esltr.stats.scores import Scores


def test_pooling_sessions_keeps_the_score_and_nearly_the_interval():
    random = np.random.default_rng(0)
    weights, values = random.lognormal(-3, 1, 3000).clip(max=1), random.choice([0, 0.3, 0.5, 1], 3000)
    pooled, apart = (
        Scores.of(weights * values, weights * (1 - values)),
        Scores(values, weights, np.ones(3000)),
    )
    assert (pooled.sessions, pooled.delta) == (3000, pytest.approx(apart.delta))
    assert pooled.interval(0.05) == pytest.approx(apart.interval(0.05), abs=1e-4)
    assert len(pooled.counts) < 300


@pytest.mark.parametrize(("orders", "cut"), [(1, 0), (2, 1), (10, 3), (400, 10), (10_000, 50)])
def test_the_cap_cuts_more_sessions_but_a_smaller_share_as_orders_grow(orders, cut):
    amounts = np.r_[np.zeros(50), 100 + np.arange(orders)]
    assert np.count_nonzero(capped(amounts)[0] < amounts) == cut


def test_many_forged_amounts_do_not_lift_the_cap_without_end():
    assert capped(np.r_[np.full(100, 20), np.full(30, 1e9)])[1] == 2000


def by_day(*sizes):
    days = np.arange(len(sizes))
    return Rows({"day": days, "period": 0 * days, "sessions": np.array(sizes)})


def test_matching_gives_two_groups_the_same_mix_of_days():
    one, other = by_day(900, 500, 40), by_day(100, 500, 0)
    for rows, weights in zip((one, other), matched(one, other), strict=True):
        assert weights * rows["sessions"] == pytest.approx([90, 250, 0])
    assert np.concatenate(matched(by_day(900, 90), by_day(310, 28))).tolist() == [1] * 4


def test_a_burst_does_not_make_the_other_days_thin():
    days = [date(2025, 1, 1) + timedelta(number) for number in range(12)]
    sizes = dict.fromkeys(days, 100) | {days[3]: 5000, days[-1]: 3, date(2024, 6, 1): 2}
    assert (full_days(sizes), days_of_test(sizes)) == (days[:-1], days)


def test_a_quantiles_bounds_hold_it_and_close_in():
    def bounds(requests):
        timings = Rows({"ms": np.arange(1, 101), "requests": np.full(100, requests)})
        assert quantile(timings, 0.95) == 95
        return [quantile_bound(timings, 0.95, side, 0.05) for side in (-1, 1)]

    assert bounds(1)[0] < bounds(10)[0] < 95 < bounds(10)[1] <= bounds(1)[1]
    assert bounds(10_000) == [95, 96]


@pytest.mark.parametrize(("sessions", "runs"), [(1500, 100), (200_000, 3)])
def test_no_hours_are_left_out_of_a_site_with_quiet_nights_and_a_steady_winner(sessions, runs):
    random, hours = np.random.default_rng(0), np.arange(14 * 24)
    daylight = 1 + 0.95 * np.sin(hours * np.pi / 12)
    arms = [Arm("a", "single", ("a",)), Arm("b", "single", ("b",)), Arm("mix", "interleaved", ("a", "b"))]

    def group(share):
        hour = random.choice(hours, sessions, p=daylight / daylight.sum())
        clicked, ones = random.random(sessions) < share * (0.7 + 0.3 * daylight[hour]), np.ones(sessions, int)
        outcome = clicked * random.choice([1, -1], sessions, p=[0.35, 0.65])
        columns = {
            "hour": hour,
            "clicked": clicked,
            "outcome": outcome,
            "query": random.zipf(1.2, sessions) % 9999,
        }
        return Rows(columns | {"searches": ones, "empty": 0 * ones})

    found = [disturbances(Design(arms, {}, "a"), [group(0.3), group(0.45), group(0.4)]) for _ in range(runs)]
    assert sum(map(bool, found)) <= runs // 50
