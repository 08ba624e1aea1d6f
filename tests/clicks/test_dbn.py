"""The click model against published values, against enumeration, and against a known truth."""

from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from esltr.clicks import dbn, heldout, spool
from esltr.clicks.cleaning import KEPT
from esltr.clicks.patterns import Pages
from scripts import public_logs
from scripts.click_logs import World
from tests.logs.files import labelled


def pages_of(searches, weights=None):
    """Each search is its pairs, and whether each was clicked."""
    pair, clicked = (np.concatenate(column) for column in zip(*searches, strict=True))
    weight = np.ones(len(searches)) if weights is None else weights
    length = np.array([len(hits) for hits, _ in searches])
    return Pages(weight, length, pair, (clicked * KEPT).astype(np.int8), pair.max() + 1)


def random_searches(random, count=40, pairs=6):
    lengths = [pairs, *random.integers(1, 5, count - 1)]
    return [(random.permutation(pairs)[:n], random.random(n) < 0.35) for n in lengths]


def stories(hits, clicked, a, s, gamma):
    """Each way to come to these clicks: its chance, the pairs examined, and the pair that satisfied."""
    for depth, satisfied in product(range(1, len(hits) + 1), (False, True)):
        if any(clicked[depth:]) or (satisfied and not clicked[depth - 1]):
            continue
        chance = gamma ** (depth - 1) * (1 if satisfied or depth == len(hits) else 1 - gamma)
        for at, pair in enumerate(hits[:depth]):
            stops = satisfied and at == depth - 1
            chance *= a[pair] * (s[pair] if stops else 1 - s[pair]) if clicked[at] else 1 - a[pair]
        yield chance, hits[:depth], hits[depth - 1 : depth] if satisfied else []


def likelihood(*given):
    return sum(chance for chance, _, _ in stories(*given))


def labels_of(log, folder, **options):
    pq.write_table(log, folder / "log.parquet")
    return labelled(folder, folder / "log.parquet", **options)


@pytest.mark.parametrize("seed", range(5))
def test_the_e_step_is_the_posterior_of_every_story(seed):
    random = np.random.default_rng(seed)
    searches, weights = random_searches(random), random.integers(1, 9, 40).astype(float)
    a, s, gamma = random.random(6), random.random(6), random.uniform(0.3, 1)
    examinations, satisfactions, decisions, continuations = np.zeros(6), np.zeros(6), 0, 0
    for (hits, clicked), weight in zip(searches, weights, strict=True):
        for chance, examined, satisfying in stories(hits, clicked, a, s, gamma):
            share = weight * chance / likelihood(hits, clicked, a, s, gamma)
            examinations[examined] += share
            satisfactions[satisfying] += share
            continuations += share * (len(examined) - 1)
            decisions += share * (len(examined) - (len(satisfying) or len(examined) == len(hits)))
    found = dbn.Inference(pages_of(searches, weights)).expect(a, s, gamma)
    assert found.examinations == pytest.approx(examinations, abs=1e-9)
    assert found.satisfactions == pytest.approx(satisfactions, abs=1e-9)
    assert (found.decisions, found.continuations) == pytest.approx((decisions, continuations), abs=1e-9)


def test_the_quicker_steps_reach_the_textbook_s_fixed_point():
    pages = pages_of(random_searches(np.random.default_rng(0), 200))
    quick, slow = dbn.fit(pages, dbn.FLAT, dbn.FLAT, 0.9, 1e-13), dbn.fit_textbook(pages, 1500)
    assert quick.attractiveness == pytest.approx(slow.attractiveness, abs=1e-9)
    assert quick.satisfaction == pytest.approx(slow.satisfaction, abs=1e-9)


def test_held_out_chances_are_those_of_enumeration():
    random, hits, gamma = np.random.default_rng(0), np.arange(4), 0.8
    fit = dbn.Fit(random.random(4), random.random(4), *np.zeros((3, 4)), 0)
    patterns = np.array(list(product((False, True), repeat=4)))
    chances = np.array(
        [likelihood(hits, each, fit.attractiveness, fit.satisfaction, gamma) for each in patterns]
    )
    given, alone = heldout.click_chances(pages_of([(hits, each) for each in patterns]), fit, gamma)
    assert chances.sum() == pytest.approx(1)
    assert np.where(patterns, given.reshape(-1, 4), 1 - given.reshape(-1, 4)).prod(1) == pytest.approx(
        chances
    )
    assert alone[:4] == pytest.approx(chances @ patterns)


def test_mjolnir_s_eight_values_after_one_step(data):
    expected = {
        "12345": [0.3887822107, 0.3339674894, 0.2319515370, 0.2352330757],
        "23456": [0.1, 0.2322820037, 0.1605442177, 0.3424860853],
    }
    docs, rows = (
        ["1111", "2222", "3333", "4444"],
        public_logs.dbn_reference(data / "dbn-reference").to_pylist(),
    )
    for query, values in expected.items():
        searches = [
            ([docs.index(str(doc)) for doc in row["hits"]], np.isin(row["hits"], row["clicks"]))
            for row in rows
            if row["query"] == query
        ]
        fit = dbn.fit_textbook(pages_of(searches), steps=1)
        assert fit.attractiveness * fit.satisfaction == pytest.approx(values, abs=1e-9)


def test_the_published_values_of_sogou(data, tmp_path):
    log, published = public_logs.sogou(data / "sogou-pscm")
    rows = labels_of(log, tmp_path, textbook=True)[1].to_pylist()
    assert len(rows) == 35_384
    assert max(abs(row["relevance"] - published[row["query"], row["doc"]]) for row in rows) < 1e-9


def test_labels_agree_with_the_grades_of_clara2(data, tmp_path):
    log, grades = public_logs.clara2(data / "clara2")
    labels = labels_of(log, tmp_path)[1]
    assert public_logs.agreement(log, labels, labels["relevance"].to_numpy(), grades) >= 0.5


def test_the_default_recovers_a_simulator_better_than_the_textbook(tmp_path):
    world = World.graded(500)
    log = world.log(30_000, "dbn", shuffled=0.3)
    (default, labels), (textbook, theirs) = (
        labels_of(log, tmp_path, textbook=each) for each in (False, True)
    )
    error, their_error = (
        abs(each["relevance"].to_numpy() - world.relevance[world.place(each)]) for each in (labels, theirs)
    )
    assert np.mean(error**2) < np.mean(their_error**2) / 1.5
    assert default.model.perseverance == pytest.approx(0.75, abs=0.03)
    sure = labels["confidence"].to_numpy() > 0.9
    assert error[sure].mean() < error[~sure].mean()
    ours = default.held_out
    assert ours.dbn.log_likelihood > max(ours.rank_only.log_likelihood, textbook.held_out.dbn.log_likelihood)
    assert 1 < ours.dbn.perplexity < ours.rank_only.perplexity


@pytest.mark.parametrize(
    ("queries", "documents", "searches"), [(1, 4, 600), (30, 6, 30_000), (100, 20, 90_000)]
)
def test_clickbait_is_below_a_result_that_satisfies(tmp_path, queries, documents, searches):
    attractiveness, satisfaction = np.full((queries, documents), 0.1), np.full((queries, documents), 0.4)
    attractiveness[:, :2], satisfaction[:, :2] = (0.7, 0.4), (0.05, 0.9)
    world = World(attractiveness, satisfaction, attractiveness * satisfaction)
    labels = labels_of(world.log(searches, "cascade", shuffled=0.2), tmp_path)[1]
    relevance = np.zeros(attractiveness.shape)
    relevance[world.place(labels)] = labels["relevance"].to_numpy()
    assert (relevance[:, 1] > relevance[:, 0]).mean() >= 0.9


def test_satisfaction_counts_only_as_far_as_the_log_shows_that_it_differs(tmp_path):
    world = World.binary(300).with_clickbait()
    stopping, browsing = (
        labels_of(world.log(40_000, kind), tmp_path)[0].model for kind in ("cascade", "grid")
    )
    assert stopping.satisfaction_strength < browsing.satisfaction_strength / 2


def test_a_label_has_the_mean_position_of_its_pair(tmp_path):
    rows = [{"query": "q", "hits": list(hits), "clicks": ["a"]} for hits in ("abc", "abc", "abc", "ca")]
    assert labels_of(pa.Table.from_pylist(rows), tmp_path)[1]["rank"].to_pylist() == [1.25, 2, 2.5]


def test_a_result_that_nobody_examined_is_below_one_that_a_few_chose(tmp_path):
    world = World(np.array([[0.9, 0.1] + [0.0] * 8]), np.array([[1.0] * 10]), np.zeros((1, 10)))
    relevance = labels_of(world.log(300, "dbn"), tmp_path)[1]["relevance"].to_numpy()
    assert relevance[0] > relevance[1] > relevance[2:].max()


def test_many_files_and_shards_give_the_labels_that_one_does(tmp_path, monkeypatch):
    log = World.graded(200).log(5000, "dbn", shuffled=0.3)
    whole, expected = labels_of(log, tmp_path, tolerance=1e-9)
    for name, value in {"SEARCHES_A_BATCH": 700, "BYTES_A_FILE": 1, "HITS_A_SHARD": 3000}.items():
        monkeypatch.setattr(spool, name, value)
    cut, labels = labels_of(log, tmp_path, tolerance=1e-9)
    assert (cut.model, cut.searches_used, cut.queries) == (whole.model, 5000, whole.queries)
    assert labels["relevance"].to_numpy() == pytest.approx(expected["relevance"].to_numpy(), abs=1e-7)
