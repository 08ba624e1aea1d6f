"""The correction for clicks that come from a result's rank, against planted rates."""

import numpy as np
import pytest

from esltr.clicks.trust import Trust
from scripts.click_logs import World
from tests.clicks.test_dbn import labels_of

POOR, GOOD = np.array([0.4, 0.2, 0.1]), np.array([0.7, 0.6, 0.4])


def test_the_rates_of_each_rank_are_found_and_taken_out():
    random = np.random.default_rng(0)
    rank, examinations = random.integers(3, size=9000), random.integers(1, 200, 9000)
    good = random.random(9000) < np.array([0.8, 0.4, 0.1])[rank]
    clicks = random.binomial(examinations, np.where(good, GOOD[rank], POOR[rank])).astype(float)
    trust = Trust.learnt(clicks, examinations.astype(float), rank, 5)
    assert trust.poor[:3] == pytest.approx(POOR, abs=0.02)
    assert trust.good[:3] == pytest.approx(GOOD, abs=0.02)
    found = trust.earned(clicks, examinations, rank) / examinations
    for at in range(3):
        sure = (rank == at) & (examinations > 100)
        assert found[sure & good].mean() == pytest.approx((GOOD[at] - POOR[at]) / (1 - POOR[at]), abs=0.03)
        assert found[sure & ~good].mean() < 0.05


def test_a_poor_first_result_is_below_a_good_fifth(tmp_path):
    world = World.binary(500)
    labels = labels_of(world.log(200_000, "trust"), tmp_path)[1]
    relevance, click_through = np.zeros((2, *world.relevance.shape))
    relevance[world.place(labels)] = labels["relevance"].to_numpy()
    click_through[world.place(labels)] = labels["clicks"].to_numpy() / labels["views"].to_numpy()
    poor_first, good_fifth = (world.relevance[:, 0] == 0, 0), (world.relevance[:, 4] == 1, 4)
    assert np.median(click_through[poor_first]) > 2 * np.median(click_through[good_fifth])
    assert np.median(relevance[good_fifth]) > 1.5 * np.median(relevance[poor_first])


def test_in_a_grid_a_good_result_has_the_same_label_in_each_tile(tmp_path):
    world = World.binary(300)
    labels = labels_of(world.log(100_000, "grid"), tmp_path)[1]
    relevance = np.zeros(world.relevance.shape)
    relevance[world.place(labels)] = labels["relevance"].to_numpy()
    first, second = (np.median(relevance[world.relevance[:, at] == 1, at]) for at in (0, 1))
    assert second == pytest.approx(first, rel=0.25)  # it is seen 1.6 times as often


def test_a_good_ranker_s_first_results_are_not_taken_for_trust(tmp_path):
    random = np.random.default_rng(0)
    attractiveness = random.choice([0.02, 0.02, 0.02, 0.3], (100, 10))
    attractiveness[:, 0] = random.choice([0.6, 0.9], 100)
    world = World(attractiveness, attractiveness, attractiveness)
    labels = labels_of(world.log(100_000, "position"), tmp_path)[1]
    relevance = np.zeros(attractiveness.shape)
    relevance[world.place(labels)] = labels["relevance"].to_numpy()
    assert (relevance.argmax(axis=1) == 0).mean() >= 0.97


def test_results_that_are_all_clicked_alike_are_all_good():
    counts = np.full(100, 440.0), np.full(100, 500.0), np.arange(100) % 10
    assert Trust.learnt(*counts, 5).earned(*counts) == pytest.approx(440, rel=0.03)


@pytest.mark.parametrize(
    ("clicks", "examinations"),
    [([], []), ([0, 0], [0.1, 0.2]), ([0, 0], [9, 9]), ([9, 9], [9, 9]), ([3e8, 3e8 + 1e5], [1e9, 1e9])],
    ids=["no pairs", "unseen", "no clicks", "only clicks", "one kind"],
)
def test_logs_without_two_kinds_give_numbers_in_the_order_of_their_clicks(clicks, examinations):
    counts = np.array(clicks, float), np.array(examinations, float), np.zeros(len(clicks), int)
    found = Trust.learnt(*counts, 5).earned(*counts) / counts[1]
    assert ((found >= 0) & (found <= 1)).all()
    assert (np.diff(found) >= 0).all()
    assert np.diff(found).sum() < 0.01
