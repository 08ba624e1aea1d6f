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
    owners_of,
    paired,
    places_of,
    starts_of,
    sums,
    unpacked,
    unpaired,
)
from esltr.clicks.cleaning import KEPT, LEVELS, NEVER, SHORT, Ledger, Rules, cleaned
from esltr.clicks.grouping import query_groups
from esltr.clicks.spool import Shard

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
    def clicked_results(self) -> Ints:
        return np.flatnonzero(self.clicked)

    @cached_property
    def views(self) -> Floats:
        return self.by_pair(self.shown)

    @cached_property
    def clicks(self) -> Floats:
        return self.clicks_from(KEPT)

    def clicks_from(self, level: int) -> Floats:
        """For each pair: its clicks of this level or a higher one."""
        results = self.clicked_results[self.level[self.clicked_results] >= level]
        return sums(self.pair[results], self.shown[results], self.pairs)

    def page_of(self, results: Ints) -> Ints:
        return np.searchsorted(np.cumsum(self.length), results, side="right")

    def by_pair(self, values: Floats) -> Floats:
        return sums(self.pair, values, self.pairs)

    def by_rank(self, ranks: int) -> tuple[Floats, Floats]:
        """The clicks and the views at each of the first ranks."""
        clicks, views = (
            np.bincount(self.rank, each, ranks) for each in (self.shown * self.clicked, self.shown)
        )
        return clicks[:ranks], views[:ranks]

    def weighted(self, weight: Floats) -> Pages:
        """The same pairs, with other weights. Pages left without one are gone."""
        kept, results = weight > 0, np.repeat(weight > 0, self.length)
        return Pages(weight[kept], self.length[kept], self.pair[results], self.level[results], self.pairs)


@dataclass(frozen=True)
class Patterns:
    """Pages and pairs are both in the order of their groups."""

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
    searches: int
    """How many are on the pages, counting those that a session repeated."""
    aged: dict[str, Floats]
    """Each page's `faded` and `late` weight."""

    @cached_property
    def aged_counts(self) -> dict[str, Floats]:
        """For each pair: `faded_views`, `faded_clicks`, `late_views` and `late_clicks`."""
        pages, counts = self.pages, {}
        clicked = pages.clicked_results
        for name, weight in self.aged.items():
            shown = np.repeat(weight, pages.length)
            counts[f"{name}_views"] = pages.by_pair(shown)
            counts[f"{name}_clicks"] = sums(pages.pair[clicked], shown[clicked], pages.pairs)
        return counts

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
    """Clean and group a shard's searches, adding what was removed to `ledger`.

    A session counts once for a query: its searches of one group are one page, joined end to end.
    """
    searches = cleaned(shard, rules, ledger)
    groups = query_groups(searches, rules)
    order = np.argsort(groups.of_search, kind="stable")
    group, session, weight = (
        np.asarray(each)[order] for each in (groups.of_search, searches["session"], searches["weight"])
    )
    opens = (session == 0) | (session != np.roll(session, 1)) | (np.diff(group, prepend=-1) != 0)
    volume, first_seen = sums(group, weight * opens), np.full(len(groups.names), NEVER)
    np.minimum.at(first_seen, groups.of_search, searches["time"].to_numpy())

    least = rules.settings.min_searches
    often = volume[group] >= least
    ledger[f"queries searched fewer than {least} times", "searches"] += int(weight[~often].sum())
    searches = searches.select(["hits", "length", "clicks", "shuffled", "faded", "late"]).take(order[often])
    opens, group, weight = opens[often], group[often], weight[often]
    total = int(weight.sum())
    if rules.thresholds:  # calibration needs each result's own rank, so there the searches share one weight
        page = np.cumsum(opens) - 1
        weight, opens = weight / np.bincount(page)[page], np.ones_like(opens)
    pages, pair_group, docs = _pages(searches, opens, group[opens], weight[opens], rules, ledger)
    times = pa.array(first_seen, pa.timestamp("us", "UTC"), mask=first_seen == NEVER)
    return Patterns(
        pages,
        searches["shuffled"].to_numpy(zero_copy_only=False)[opens],
        group[opens],
        pair_group,
        docs,
        groups.names.append_column("searches", pa.array(volume, pa.int64())).append_column(
            "first_seen", times
        ),
        groups.spellings,
        total,
        {name: searches[name].to_numpy()[opens] for name in ("faded", "late")},
    )


def _pages(
    searches: pa.RecordBatch, opens: Flags, group: Ints, weight: Floats, rules: Rules, ledger: Ledger
) -> tuple[Pages, Ints, pa.Array]:
    """The pages, and the group and document of each pair. A page starts at each search that `opens` one."""
    length = searches["length"].to_numpy()
    page = np.repeat(np.cumsum(opens) - 1, length)
    doc, docs = encoded(unpacked(searches["hits"]))
    clicks, clicking = searches["clicks"].flatten().to_numpy(), owners_of(lengths_of(searches["clicks"]))
    level = np.zeros(len(doc), np.int8)
    level[starts_of(length)[clicking] + clicks // LEVELS] = clicks % LEVELS

    def without(rule: str, results: Ints) -> tuple[Ints, Ints, NDArray[np.int8]]:
        ledger[rule, "results"] += int(weight[page[results]].sum())
        ledger[rule, "clicks"] += int(weight[page[results]] @ (level[results] > 0))
        if not len(results):
            return page, doc, level
        return np.delete(page, results), np.delete(doc, results), np.delete(level, results)

    no_id, deepest = pc.index(docs, "").as_py(), rules.settings.max_rank
    if not rules.textbook:
        again, first = _repeats(page, doc)
        again, first = again[doc[again] != no_id], first[doc[again] != no_id]
        clicked = weight[page] @ (level > 0) if len(again) else 0
        np.maximum.at(level, first, level[again])
        level[again] = 0
        ledger["repeated clicks", "clicks"] += int(clicked and clicked - weight[page] @ (level > 0))
        page, doc, level = without("repeated hits", again)
    if (length := np.bincount(page)).max(initial=0) > deepest:
        page, doc, level = without(
            f"results below rank {deepest}", np.flatnonzero(places_of(length) >= deepest)
        )
    page, doc, level = without("results without an id", np.flatnonzero(doc == no_id))
    if not rules.textbook:
        short = f"clicks with a dwell under {rules.settings.min_dwell:g} s"
        ledger[short, "clicks"] += int(weight[page[level == SHORT]].sum())
    pair, distinct = encoded(paired(group[page], doc))
    pair_group, pair_doc = unpaired(distinct)
    pages = Pages(weight, np.bincount(page, minlength=len(weight)), pair, level, len(distinct))
    return pages, pair_group, docs.take(pair_doc)


def _repeats(page: Ints, doc: Ints) -> tuple[Ints, Ints]:
    """The results whose document is also higher on their page, and for each the first result that has it."""
    ordered = np.sort(codes := paired(page, doc))
    results = np.flatnonzero(np.isin(page, unpaired(ordered[1:][ordered[1:] == ordered[:-1]])[0]))
    _, first, same = np.unique(codes[results], return_index=True, return_inverse=True)
    firsts = results[first[same]]
    return results[results != firsts], firsts[results != firsts]
