"""The six click signals of Zhang et al., position-normalised, for the pairs of a log."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esltr.calibration.positions import Cells, PositionPriors, position_priors
from esltr.clicks.arrays import Floats, encoded, paired, sums, unpaired
from esltr.clicks.cleaning import Ledger, Rules
from esltr.clicks.labels import learnt, no_searches, nothing_left
from esltr.clicks.patterns import Pages, Patterns, read_patterns
from esltr.core.progress import task
from esltr.logs.searchlog import SearchLog

THRESHOLDS = (5.0, 10.0, 20.0, 30.0)
SIGNALS = {
    "AllClicks": "All clicks",
    **{
        f"{name}Clicks": f"Dwell of {seconds:g} s or more, or a session's last click"
        for name, seconds in zip(("Cleaned", "Filtered", "Good", "Excellent"), THRESHOLDS, strict=True)
    },
    "LastClicksOnly": "A session's last click",
}
"""The n-th has the clicks of level n or more."""

UNJUDGED_PAIRS = 20_000
MOVED_CELLS = 2_000_000


@dataclass(frozen=True)
class Signals:
    pairs: pa.Table
    """query, group, params and doc: the judged pairs of the log, and the most shown of the others."""
    rates: Floats
    """A row for each signal and a column for each pair: its click-through rate, as if at rank 1."""
    views: Floats
    """For each pair: the views at rank 1 that would tell as much as those that it had."""
    labels: Floats
    """For each pair: the relevance that `label` gives it."""
    clicks: Floats
    """For each signal, in the whole log."""
    positions: PositionPriors


def pair_names(keys: pa.Array, docs: pa.Array) -> pa.Array:
    """A key has no space, so this names a pair."""
    return pc.binary_join_element_wise(keys, docs, " ")


def read_signals(log: SearchLog, rules: Rules, judged: pa.Array) -> Signals:
    """`judged` has the `pair_names` of the graded pairs."""
    spool = rules.spool(log)
    if not spool.searches:
        raise no_searches(log)
    method, shards = learnt(spool.sample(), rules)[0], spool.shards()
    evidence, ledger = _Evidence(rules.settings.max_rank), Ledger()
    with task("Counting the click signals", len(shards)) as advance:
        for shard in shards:
            plain = read_patterns(shard, rules, ledger)
            labels = np.concatenate([[], *map(method.relevance, plain.blocks())])
            # The two readings number their pairs differently. A pair that only the second has gets 0.
            patterns = read_patterns(shard, replace(rules, thresholds=THRESHOLDS), Ledger())
            places = pc.index_in(_identities(patterns), _identities(plain)).fill_null(-1)
            labels = np.append(labels, 0)[places.to_numpy()]
            evidence.add(patterns, labels, judged, UNJUDGED_PAIRS // len(shards))
            advance(1)
    log.enter(ledger)
    if not evidence.levels.any():
        raise nothing_left(log)
    return evidence.signals()


def _identities(patterns: Patterns) -> pa.Array:
    return pair_names(pa.array(patterns.pair_group).cast(pa.string()), patterns.docs)


class _Evidence:
    """What is kept of each shard."""

    def __init__(self, ranks: int):
        self.flight, self.everything = np.zeros((2, ranks)), np.zeros((2, ranks))
        self.levels = np.zeros(len(SIGNALS))
        self.pairs: list[pa.RecordBatch] = []
        self.cells: list[Floats] = []
        self.moved: list[Floats] = []

    def add(self, patterns: Patterns, labels: Floats, judged: pa.Array, others: int) -> None:
        pages, ranks = patterns.pages, self.flight.shape[1]
        for total, shown in (
            (self.everything, pages.shown),
            (self.flight, pages.shown * np.repeat(patterns.shuffled, pages.length)),
        ):
            total += [sums(pages.rank, shown, ranks), sums(pages.rank, shown * (pages.level > 0), ranks)]
        pair, rank, views, *clicks = cells = _cells(pages)
        self.levels += np.sum(clicks, axis=1)

        groups, number = patterns.groups.take(patterns.pair_group), pair.astype(np.int64)
        chosen = pc.is_in(pair_names(groups["group"], patterns.docs), judged).to_numpy(zero_copy_only=False)
        chosen[np.argsort(-pages.views * ~chosen, kind="stable")[:others]] = True
        cells = cells[:, chosen[number]]
        cells[0] = (np.cumsum(chosen) - 1 + sum(map(len, self.pairs)))[number[chosen[number]]]
        self.cells.append(cells)
        described = groups.select(["query", "group", "params"]).append_column("doc", patterns.docs)
        self.pairs.append(described.append_column("label", pa.array(labels)).filter(chosen))

        if sum(each.shape[1] for each in self.moved) < MOVED_CELLS:
            telling = ((np.bincount(number) > 1) & (sums(number, clicks[0]) > 0))[number]
            self.moved.append(
                np.stack([pair + len(self.moved) * 2.0**32, rank, views, clicks[0]])[:, telling]
            )

    def signals(self) -> Signals:
        ranks = np.count_nonzero(self.everything[0])
        pair, rank, views, clicks = np.hstack(self.moved)
        moved = Cells(np.unique(pair, return_inverse=True)[1], rank.astype(np.int64), views, clicks)
        positions = position_priors(self.flight[:, :ranks], moved, self.everything[:, :ranks])
        pair, rank, views, *by_signal = np.hstack(self.cells)
        number, prior = pair.astype(np.int64), np.take(positions.priors, rank.astype(np.int64))
        shown = sums(number, views)
        rates = np.array([sums(number, each / prior) / shown for each in by_signal])
        pairs = pa.Table.from_batches(self.pairs)
        worth = shown**2 / sums(number, views / prior)
        return Signals(
            pairs.drop_columns("label"), rates, worth, pairs["label"].to_numpy(), self.levels, positions
        )


def _cells(pages: Pages) -> Floats:
    """A column for each pair and rank, with the rows: pair, rank, views, and the clicks of each signal."""
    cell, names = encoded(paired(pages.pair, pages.rank))
    counts = [sums(cell, pages.shown * (pages.level >= level)) for level in range(len(SIGNALS) + 1)]
    return np.array([*unpaired(names), *counts], np.float64)
