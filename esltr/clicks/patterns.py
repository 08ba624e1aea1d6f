"""A shard as numbers: its query groups, their documents, and each distinct page with its clicks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from esltr.clicks.arrays import (
    Flags,
    Floats,
    Ints,
    encoded,
    lengths_of,
    order_of,
    owners_of,
    places_of,
    repeats,
    starts_of,
    sums,
    unpacked,
)
from esltr.clicks.cleaning import KEPT, LEVELS, NEVER, SHORT, Ledger, Rules, cleaned
from esltr.clicks.grouping import leaders_of
from esltr.clicks.spool import Shard
from esltr.core.queries import keys_of

PAGES_A_BLOCK = 12_000


@dataclass(frozen=True)
class Pages:
    """Distinct pages, with their results end to end. A pair is a query group and a document."""

    weight: Floats
    """For each page: its searches."""
    length: Ints
    pair: Ints
    """For each result."""
    level: NDArray[np.int8]
    """For each result: the level of its click, or 0."""
    pairs: int

    @cached_property
    def rank(self) -> Ints:
        """For each result, from 0."""
        return places_of(self.length)

    @cached_property
    def shown(self) -> Floats:
        """For each result: the weight of its page."""
        return np.repeat(self.weight, self.length)

    @cached_property
    def clicked(self) -> Flags:
        return self.level >= KEPT

    @cached_property
    def views(self) -> Floats:
        return self.by_pair(self.shown)

    @cached_property
    def clicks(self) -> Floats:
        return self.by_pair(self.shown * self.clicked)

    def by_pair(self, values: Floats) -> Floats:
        return sums(self.pair, values, self.pairs)

    def weighted(self, weight: Floats) -> Pages:
        """The same pairs, with other weights. Pages left without one are gone."""
        kept, results = weight > 0, np.repeat(weight > 0, self.length)
        return Pages(weight[kept], self.length[kept], self.pair[results], self.level[results], self.pairs)


@dataclass(frozen=True)
class Patterns:
    """Pages and pairs are both in the order of their groups. Each set of parameters is a group of its own."""

    pages: Pages
    shuffled: Flags
    """For each page."""
    page_group: Ints
    pair_group: Ints
    docs: pa.Array
    """For each pair."""
    groups: pa.RecordBatch
    """query, group (its key), params, searches, first_seen."""
    spellings: pa.RecordBatch
    """Each query as typed, and its `leader`: the `query` of its groups."""

    def blocks(self) -> Iterator[Pages]:
        """Whole groups, few enough at a time to stay in the processor's cache."""
        pages, firsts = self.pages, [*np.unique(self.page_group[::PAGES_A_BLOCK]), len(self.groups)]
        page, pair = np.searchsorted(self.page_group, firsts), np.searchsorted(self.pair_group, firsts)
        result = np.append(0, np.cumsum(pages.length))[page]
        for at in range(len(firsts) - 1):
            some, their = slice(*page[at : at + 2]), slice(*result[at : at + 2])
            own = pages.pair[their] - pair[at]
            yield Pages(
                pages.weight[some], pages.length[some], own, pages.level[their], pair[at + 1] - pair[at]
            )


def read_patterns(shard: Shard, rules: Rules, ledger: Ledger) -> Patterns:
    """Clean and group a shard's searches, adding what was removed to `ledger`."""
    searches = cleaned(shard, rules, ledger)
    spelling, typed = _ranked(searches["query"])
    keys = typed if rules.textbook else keys_of(typed, rules.language)
    leader = _leaders(searches, spelling, encoded(keys)[0], rules.settings.min_overlap)
    params, sets = _ranked(searches["params"])
    group, distinct = _ranked(leader[spelling] << 32 | params)
    names = distinct.to_numpy()
    volume = sums(group, searches["weight"].to_numpy())
    first_seen = np.full(len(names), NEVER)
    np.minimum.at(first_seen, group, searches["time"].to_numpy())
    groups = {
        "query": typed.take(names >> 32),
        "group": keys.take(names >> 32),
        "params": sets.take(names & 0xFFFFFFFF),
        "searches": volume.astype(np.int64),
        "first_seen": pa.array(first_seen, pa.timestamp("us", "UTC"), mask=first_seen == NEVER),
    }
    least = rules.settings.min_searches
    if least > 1:
        ledger[f"queries searched fewer than {least} times", "searches"] += int(volume[volume < least].sum())
    order = order_of(group)
    order = order[volume[group[order]] >= least]
    searches, group = searches.drop_columns(["query", "params"]).take(order), group[order]
    pages, pair_group, docs = _pages(searches, group, rules, ledger)
    return Patterns(
        pages,
        searches["shuffled"].to_numpy(zero_copy_only=False),
        group,
        pair_group,
        docs,
        pa.record_batch(groups),
        pa.record_batch({"query": typed, "leader": typed.take(leader)}),
    )


def _ranked(values: pa.Array | Ints) -> tuple[Ints, pa.Array]:
    """Like `encoded`, but in rising order."""
    number, distinct = encoded(values)
    order = pc.sort_indices(distinct).to_numpy()
    return np.argsort(order)[number], distinct.take(order)


def _leaders(searches: pa.RecordBatch, spelling: Ints, key: Ints, overlap: float) -> Ints:
    contested = (np.bincount(key) > 1)[key[spelling]]
    hits, weight = searches["hits"].filter(contested), searches["weight"].to_numpy()
    doc, length = encoded(unpacked(hits))[0], searches["length"].to_numpy()[contested]
    same, distinct = encoded(np.repeat(spelling[contested], length) << 32 | doc)
    views, shown = sums(same, np.repeat(weight[contested], length)), distinct.to_numpy()
    return leaders_of(key, sums(spelling, weight), shown >> 32, shown & 0xFFFFFFFF, views, overlap)


def _pages(
    searches: pa.RecordBatch, group: Ints, rules: Rules, ledger: Ledger
) -> tuple[Pages, Ints, pa.Array]:
    weight, length = searches["weight"].to_numpy(), searches["length"].to_numpy()
    page, (doc, docs) = owners_of(length), encoded(unpacked(searches["hits"]))
    clicks, clicking = searches["clicks"].flatten().to_numpy(), owners_of(lengths_of(searches["clicks"]))
    level = np.zeros(len(doc), np.int8)
    level[starts_of(length)[clicking] + clicks // LEVELS] = clicks % LEVELS

    deepest = rules.settings.max_rank
    faults = {"results without an id": doc == pc.index(docs, "").as_py()}
    if length.max(initial=0) > deepest:
        faults[f"results below rank {deepest}"] = places_of(length) >= deepest
    if not rules.textbook:
        faults["repeated hits"] = repeats(page << 32 | doc)
    kept = np.ones(len(doc), bool)
    for rule, faulty in faults.items():
        ledger[rule, "results"] += int(weight[page[faulty & kept]].sum())
        ledger[rule, "clicks"] += int(weight[page[faulty & kept & (level > 0)]].sum())
        kept &= ~faulty
    if not kept.all():
        page, doc, level = page[kept], doc[kept], level[kept]
        length = np.bincount(page, minlength=len(length))
    if not rules.textbook:
        short = f"clicks with a dwell under {rules.settings.min_dwell:g} s"
        ledger[short, "clicks"] += int(weight[page[level == SHORT]].sum())
    pair, distinct = encoded(group[page] << 32 | doc)
    names = distinct.to_numpy()
    return Pages(weight, length, pair, level, len(names)), names >> 32, docs.take(names & 0xFFFFFFFF)
