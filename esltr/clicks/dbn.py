"""The dynamic Bayesian network click model (Chapelle and Zhang 2009), fitted by exact EM.

A searcher examines the first result. An examined result is clicked with its attractiveness `a`, and then
satisfies with its satisfaction `s`. A searcher who is not satisfied examines the next with the perseverance
gamma. The relevance of a result is `a * s`.
"""

from dataclasses import dataclass

import numpy as np

from esltr.clicks.arrays import Floats, places_of, starts_of, sums
from esltr.clicks.patterns import Pages

TEXTBOOK_PERSEVERANCE, TEXTBOOK_STEPS = 0.9, 40
MAX_STEPS = 1000
STEPS_A_LEAP, SLOWEST_RATE = 3, 0.8


@dataclass(frozen=True)
class Beta:
    """A prior, as the mean of `strength` observations that were never made."""

    mean: float
    strength: float

    def updated[Counts: (float, Floats)](self, successes: Counts, trials: Counts) -> Counts:
        """The posterior mean."""
        return (self.mean * self.strength + successes) / (self.strength + trials)


FLAT = Beta(0.5, 2.0)


@dataclass(frozen=True)
class Expected:
    """What the E step infers of the hidden events."""

    examinations: Floats
    satisfactions: Floats
    stops: Floats
    """The satisfactions without which another click would have come."""
    returns: Floats
    """The clicks that another followed."""
    decisions: float
    """How often a searcher, not satisfied, had a further result to go on to."""
    continuations: float


@dataclass(frozen=True)
class Fit:
    attractiveness: Floats
    satisfaction: Floats
    examinations: Floats
    stops: Floats
    returns: Floats
    steps: int


class Inference:
    """The E step for some pages.

    Results down to the last click were surely examined, so only the tail below it needs inference. Pages are
    sorted by the length of their tails, so those that reach any one depth are a prefix.
    """

    def __init__(self, pages: Pages):
        self.pages = pages
        head = np.zeros(len(pages.length), np.int64)
        np.maximum.at(head, pages.page_of(pages.clicked_results), pages.rank[pages.clicked_results] + 1)
        above = np.repeat(starts_of(pages.length), head) + places_of(head)
        self._surely_examined = sums(pages.pair[above], np.repeat(pages.weight, head), pages.pairs)
        order = np.argsort((head - pages.length).astype(np.int16), kind="stable")
        tail, start = (pages.length - head)[order], (starts_of(pages.length) + head)[order]
        self._weight = pages.weight[order]
        self._clicked = np.flatnonzero(head[order])
        self._clicked_weight = self._weight[self._clicked]
        self._last_click = pages.pair[start[self._clicked] - 1]
        self._returns = pages.clicks - sums(self._last_click, self._clicked_weight, pages.pairs)
        self._has_tail = tail[self._clicked] > 0
        self._clicked_to_the_end = self._clicked_weight[~self._has_tail].sum()
        self._reaching = np.searchsorted(-tail, -np.arange(tail.max(initial=0)))
        self._depths = [
            slice(at, at + n) for at, n in zip(starts_of(self._reaching), self._reaching, strict=True)
        ]
        results = [start[:n] + depth for depth, n in enumerate(self._reaching)]
        self._pair = pages.pair[np.concatenate([start[:0], *results])]
        ended = np.count_nonzero(tail)
        self._bottom = starts_of(self._reaching)[tail[:ended] - 1] + np.arange(ended)
        self._searches = pages.weight[pages.length > 0].sum()

    def expect(self, a: Floats, s: Floats, gamma: float) -> Expected:
        # Going up: `quiet` is P(no click from here down | this is examined), and each result's cell
        # becomes P(the next is examined | this is, and no click follows).
        cells, quiet = (1 - a).take(self._pair), np.ones(len(self._weight))
        for depth, n in zip(self._depths[::-1], self._reaching[::-1], strict=True):
            goes_on = gamma * quiet[:n]
            either = goes_on + (1 - gamma)
            np.multiply(cells[depth], either, out=quiet[:n])
            np.divide(goes_on, either, out=cells[depth])
        stops, goes_on = s[self._last_click], gamma * quiet[self._clicked]
        either = goes_on + (1 - gamma)
        share = self._clicked_weight / (stops + (1 - stops) * either)
        satisfied, reading = share * stops, self._weight.copy()
        reading[self._clicked] = share * (1 - stops) * goes_on
        # Going down: each cell becomes its expected examinations.
        for depth, n in zip(self._depths, self._reaching, strict=True):
            cells[depth], reading = reading[:n], reading[:n] * cells[depth]
        examinations = self._surely_examined + sums(self._pair, cells, len(a))
        ends = cells.take(self._bottom).sum() + (satisfied * self._has_tail).sum() + self._clicked_to_the_end
        total = examinations.sum()
        return Expected(
            examinations,
            sums(self._last_click, satisfied, len(a)),
            sums(self._last_click, satisfied * (1 - either), len(a)),
            self._returns,
            total - ends,
            total - self._searches,
        )


def fit(pages: Pages, attraction: Beta, satisfaction: Beta, gamma: float, tolerance: float) -> Fit:
    """EM until no parameter moves by more than `tolerance`.

    Trials of `a` are only the examinations, and trials of `s` only the clicks after which it made a
    difference. That has the paper's fixed point, and reaches it in fewer steps.
    """
    inference = Inference(pages)
    now = np.array([attraction.updated(pages.clicks, pages.views), np.full(pages.pairs, satisfaction.mean)])
    move = np.zeros_like(now)
    for step in range(1, MAX_STEPS + 1):
        expected, before, earlier_move = inference.expect(now[0], now[1], gamma), now, move
        a = attraction.updated(pages.clicks, expected.examinations)
        s = satisfaction.updated(expected.stops, expected.stops + expected.returns)
        move = (now := np.array([a, s])) - before
        if np.abs(move).max(initial=0) <= tolerance:
            break
        if step % STEPS_A_LEAP == 0:
            now = _leapt(now, move, earlier_move)
    return Fit(a, s, expected.examinations, expected.stops, expected.returns, step)


def _leapt(chances: Floats, move: Floats, earlier_move: Floats) -> Floats:
    """Where each chance would end if its moves went on shrinking at the same rate (Aitken's method)."""
    rate = (move * earlier_move / (earlier_move**2 + 1e-300)).clip(0, SLOWEST_RATE)
    leapt: Floats = (chances + move * rate / (1 - rate)).clip(chances / 2, (1 + chances) / 2)
    return leapt


def fit_textbook(pages: Pages, steps: int = TEXTBOOK_STEPS) -> Fit:
    """The published EM: from 0.5, with a flat prior. An unexamined result attracts with its present `a`."""
    inference, a, s = Inference(pages), np.full(pages.pairs, 0.5), np.full(pages.pairs, 0.5)
    for _ in range(steps):
        expected = inference.expect(a, s, TEXTBOOK_PERSEVERANCE)
        a = FLAT.updated(pages.clicks + a * (pages.views - expected.examinations), pages.views)
        s = FLAT.updated(expected.satisfactions, pages.clicks)
    return Fit(a, s, expected.examinations, expected.stops, expected.returns, steps)
