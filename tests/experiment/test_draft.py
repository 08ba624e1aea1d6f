"""What team draft promises, for any two lists."""

from collections import Counter
from itertools import chain, islice, product, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from esltr.experiment import draft
from esltr.experiment.experiment import Group
from esltr.experiment.keys import coins
from esltr.experiment.weights import weights_of

forms = pytest.mark.parametrize("form", [draft.by_pairs, draft.classic])
seeds = st.binary(min_size=1, max_size=16)


def rankings(docs):
    return st.lists(st.integers(0, docs), unique=True)


def test_pairs_credit_only_the_places_where_the_lists_disagree():
    placed = draft.by_pairs("abcde", "acb", iter([1]))
    assert list(placed.items()) == [("a", None), ("c", 1), ("b", 0), ("d", None), ("e", None)]


def test_classic_gives_a_shared_document_to_whoever_picks_first():
    placed = draft.classic("abcd", "abdc", chain([1, 0], repeat(0)))
    assert list(placed.items()) == [("a", 1), ("b", 0), ("c", 0), ("d", 1)]


@forms
@given(rankings(30), rankings(30), seeds)
def test_every_document_is_placed_and_each_is_its_teams_best_unused(form, a, b, seed):
    placed = form(a, b, coins(seed))
    order = list(placed)
    assert set(order) == {*a, *b}
    for place, (doc, team) in enumerate(placed.items()):
        best = [next((each for each in ranking if each not in order[:place]), None) for ranking in (a, b)]
        assert doc in best if team is None else doc == best[team]


@forms
@given(rankings(8), rankings(8))
def test_clicks_that_depend_on_rank_alone_favour_neither_team(form, a, b):
    """Over all coins, each pattern of teams is as likely as its mirror image.

    So any statistic of clicks that know only ranks is exactly symmetric, whatever the lists' lengths.
    """
    tosses = product((0, 1), repeat=5)
    patterns = Counter(tuple(form(a, b, chain(toss, repeat(0))).values()) for toss in tosses)
    for pattern, times in patterns.items():
        assert patterns[tuple(team if team is None else 1 - team for team in pattern)] == times


@given(rankings(30), rankings(30), seeds, seeds)
def test_no_coin_changes_a_weight(a, b, one, other):
    """So a pattern of teams and its mirror image have the same weights, and weighted leads are symmetric."""
    first, second = (weights_of(draft.by_pairs(a, b, coins(seed)), a, b) for seed in (one, other))
    assert first == second == weights_of(draft.by_pairs(b, a, coins(one)), b, a)
    assert all(0 <= weight <= 8 for weight in first)


@pytest.mark.parametrize(
    ("b", "weights"),
    [
        ("bacdefghij", [2, 3, 0, 0, 0, 0, 0, 0, 0, 0]),
        ("abcdefghji", [0, 0, 0, 0, 0, 0, 0, 0, 1, 1]),
        ("dbcaefghij", [4, 6, 0, 0, 0, 0, 0, 0, 0, 0]),
        ("Xbcdefghij", [6, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
        ("abcdXfghij", [0, 0, 0, 0, 4, 4, 0, 0, 0, 0, 0]),
    ],
)
def test_a_wide_gap_near_the_top_weighs_most(b, weights):
    assert weights_of(draft.by_pairs("abcdefghij", b, repeat(0)), "abcdefghij", b) == weights


@pytest.mark.parametrize(
    "group",
    [
        Group("pairs", "interleaved", ("a", "b")),
        Group("classic", "interleaved", ("a", "b"), classic=True),
        Group("aa", "aa", ("a", "a"), classic=True),
        Group("shuffle", "shuffle", ("a",), shuffled=7),
        Group("alone", "single", ("b",)),
    ],
    ids=lambda group: group.name,
)
@given(rankings(30), rankings(30), seeds, st.integers(1, 11))
def test_pages_join_up_though_each_sees_only_the_top_of_the_lists(group, a, b, seed, size):
    docs, teams = [], []
    for start in range(0, 31, size):
        depth = group.depth(start + size)
        page = group.page({"a": a[:depth], "b": b[:depth]}, seed, start, start + size)
        docs += page.docs
        teams += page.teams or []
        if group.name == "pairs":
            assert list(map(bool, page.weights)) == list(map(bool, page.teams))
        else:
            assert page.weights is None
    whole = group.page({"a": a, "b": b}, seed, 0, 100)
    assert (docs, teams) == (whole.docs, whole.teams or [])
    assert len(set(docs)) == len(docs)


def test_coins_are_fair_at_every_toss():
    tosses = [list(islice(coins(b"%d" % seed), 130)) for seed in range(4000)]
    assert all(1860 < sum(column) < 2140 for column in zip(*tosses, strict=True))


def test_a_shuffle_puts_each_document_at_each_rank_equally_often():
    group = Group("shuffle", "shuffle", ("a",), shuffled=3)
    orders = Counter("".join(group.page({"a": "xyzw"}, b"%d" % seed, 0, 4).docs) for seed in range(6000))
    assert len(orders) == 6
    assert all(900 < times < 1100 for times in orders.values())
