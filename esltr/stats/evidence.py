"""The evidence on two rankers, which counts only as far as it holds without any one query.

A robot that repeats a query can supply any number of sessions. So a bound must hold for all of them, and
without the query that does most for `a`, and without the one that does most for `b`. Each of those two guards
one side only, so its two-sided sequence is taken at twice the error.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from esltr.stats import sequence
from esltr.stats.amounts import TAIL_CAPS, capped
from esltr.stats.counts import HEAVIEST_SESSION, Column, Rows
from esltr.stats.matching import matched
from esltr.stats.rates import rate
from esltr.stats.scores import Scores

FEWEST_QUERIES = 3
"""A log with fewer different queries is a test of just those, and none is left out."""
FEWEST_FOR_NORMAL = 30
"""A normal sequence waits for so many searches with a click and so many without, in each group."""


@dataclass(frozen=True)
class RateGap:
    """One group's click-through less another's. Its sequence rests on the central limit theorem."""

    delta: float | None
    error: float
    """Infinite while there are too few clicks to rely on it."""
    sessions: float

    def grown(self, times: float) -> RateGap:
        return replace(self, error=self.error / math.sqrt(times), sessions=self.sessions * times)

    def refute(self, delta: float, alpha: float) -> bool:
        low, high = self.interval(alpha)
        return not low <= delta <= high

    def interval(self, alpha: float) -> tuple[float, float]:
        if self.delta is None or math.isinf(self.error):
            return -1, 1
        half = sequence.half_width(self.error, self.sessions, alpha)
        return self.delta - half, self.delta + half


type Sample = Scores | RateGap


@dataclass(frozen=True)
class Evidence:
    """A positive difference favours `a`. A `side` is 1 for `a` and -1 for `b`."""

    whole: Sample
    without: dict[int, tuple[int, Sample]]
    """For each side: the number of the query that does most for it, and the sample without that query."""

    def _tests(self, side: int, alpha: float) -> Iterator[tuple[Sample, float]]:
        yield self.whole, alpha
        if self.without:
            yield self.without[side][1], _one_sided(alpha)

    def interval(self, alpha: float) -> tuple[float, float]:
        """Return the confidence sequence as it stands."""
        low, high = self.whole.interval(alpha)
        if not self.without:
            return low, high
        lowered, raised = (self.without[side][1].interval(_one_sided(alpha)) for side in (1, -1))
        return min(low, lowered[0]), max(high, raised[1])

    def beyond(self, bound: float, side: int, alpha: float, growth: float = 1) -> bool:
        """Whether the difference is surely on this side of the bound, given `growth` times the sessions."""
        return all(
            each.delta is not None
            and (each.delta - bound) * side > 0
            and each.grown(growth).refute(bound, level)
            for each, level in self._tests(side, alpha)
        )

    def carried_by(self, alpha: float) -> int | None:
        """Return the query without which a sure lead would not be sure."""
        side = 1 if (self.whole.delta or 0) > 0 else -1
        carried = self.without and self.whole.refute(0, alpha) and not self.beyond(0, side, alpha)
        return self.without[side][0] if carried else None


def _one_sided(alpha: float) -> float:
    return min(2 * alpha, 0.5)


def by_clicks(rows: Rows) -> Evidence:
    """Weigh an interleaved group's clicks: a session is a win, a loss or a tie, and weighs its lead."""
    weight, score = rows["weight"] / HEAVIEST_SESSION, (1 + rows["outcome"]) / 2
    return _of_credits(weight * score, weight * (1 - score), rows["query"])


@dataclass(frozen=True)
class Credits:
    """For each session: an amount of something rare, such as revenue, and the part that goes to each side."""

    amounts: Column
    to_a: Column
    to_b: Column
    queries: Column

    @classmethod
    def of_teams(cls, rows: Rows, for_a: Column, for_b: Column) -> Credits:
        """Take the amounts that an interleaved group's sessions credit to each team."""
        both = np.where(for_a + for_b > 0, for_a + for_b, 1)
        return cls(for_a + for_b, for_a / both, for_b / both, rows["query"])

    @classmethod
    def of_groups(cls, a: Rows, b: Rows, amount: str, per: str = "sessions") -> Credits:
        """Take two groups' amounts, each divided by its group's size. So equal groups score a half each."""
        weights = [each / (each @ rows[per] or 1) for each, rows in zip(matched(a, b), (a, b), strict=True)]
        amounts, queries = (np.concatenate([a[name], b[name]]) for name in (amount, "query"))
        return cls(amounts, np.r_[weights[0], 0 * weights[1]], np.r_[0 * weights[0], weights[1]], queries)

    def evidence(self, kept: float = 1) -> Evidence:
        """Weigh the capped amounts, of which `a` keeps only the share `kept`."""
        amounts = capped(self.amounts)[0]
        for_a, for_b = amounts * self.to_a * kept, amounts * self.to_b
        largest = (for_a + for_b).max(initial=0) or 1
        return _of_credits(for_a / largest, for_b / largest, self.queries)

    @property
    def kept_without_cap(self) -> float:
        """How far `a`'s ratio to `b` shrinks if the capped amounts are as large as a heavy tail has them."""
        amounts, cap = capped(self.amounts)
        with_tail = np.where(self.amounts > cap, (1 + TAIL_CAPS) * cap, amounts)
        a, b = (with_tail @ to / (amounts @ to) if amounts @ to else 1 for to in (self.to_a, self.to_b))
        return min(1.0, float(a / b))


def by_click_through(a: Rows, b: Rows) -> Evidence:
    """Weigh two groups' shares of searches with a click. A search that found nothing had no click."""
    groups = list(zip((a, b), matched(a, b), strict=True))

    def sample(query: int | None) -> RateGap:
        kept = [(rows, weights * (rows["query"] != query)) for rows, weights in groups]
        one, other = (
            rate(rows["clicked"], rows["searches"], rows["sessions"], weights) for rows, weights in kept
        )
        sessions = sum(int(np.count_nonzero(weights)) for _, weights in kept)
        if not (one and other):
            return RateGap(None, math.inf, sessions)
        rarest = min(each.effective * min(each.value, 1 - each.value) for each in (one, other))
        error = math.hypot(one.error, other.error) if rarest >= FEWEST_FOR_NORMAL else math.inf
        return RateGap(one.value - other.value, error, sessions)

    def pull(rows: Rows, weights: Column) -> Column:
        searches = weights @ rows["searches"] or 1
        return np.asarray(
            weights * (rows["clicked"] - weights @ rows["clicked"] / searches * rows["searches"]) / searches
        )

    queries = np.concatenate([a["query"], b["query"]])
    return _evidence(sample, queries, queries, np.concatenate([pull(*groups[0]), -pull(*groups[1])]))


def _of_credits(for_a: Column, for_b: Column, queries: Column) -> Evidence:
    credited = np.flatnonzero(for_a + for_b)
    a, b, own = for_a[credited], for_b[credited], queries[credited]
    return _evidence(lambda query: Scores.of(a[own != query], b[own != query]), queries, own, a - b)


def _evidence(
    sample: Callable[[int | None], Sample], every: Column, queries: Column, pull: Column
) -> Evidence:
    """Add the samples without the strongest queries. `sample` leaves one out, and `every` has all queries.

    For each session that counts, `pull` is what it adds to the difference and `queries` has its query.
    """
    names, query = np.unique(queries, return_inverse=True)
    if not len(names) or (len(names) < FEWEST_QUERIES and len(np.unique(every)) < FEWEST_QUERIES):
        return Evidence(sample(None), {})
    pulls = np.bincount(query, pull)
    strongest = {side: int(names[(side * pulls).argmax()]) for side in (1, -1)}
    return Evidence(sample(None), {side: (name, sample(name)) for side, name in strongest.items()})
