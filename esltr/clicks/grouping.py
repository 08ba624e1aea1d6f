"""Query groups: searches that mean the same, and whose results confirm it.

The spellings of a query are its variants, and so are its sets of parameters. A variant joins the commonest
one whose results agree with its own. So a filter makes a group of its own, and a user's id does not.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esltr.clicks.arrays import Flags, Floats, Ints, encoded, paired, sums, unpacked, unpaired
from esltr.clicks.cleaning import Rules
from esltr.core.queries import keys_of

MOST_GROUPS = 8
"""The most groups that the variants of one query can form. Any variant left over stands alone."""


@dataclass(frozen=True)
class Groups:
    of_search: Ints
    """For each search, the number of its group."""
    names: pa.RecordBatch
    """For each group: `query`, `group` (its key) and `params`."""
    spellings: pa.RecordBatch
    """Each `query` as typed, and its `leader`: the `query` of its groups."""


@dataclass(frozen=True)
class _Comparison:
    """Each document that a variant has shown, with its share of the views of that variant and of a leader."""

    variant: Ints
    own: Floats
    leaders: Floats
    searches: Floats
    """For each variant."""


def query_groups(searches: pa.RecordBatch, rules: Rules) -> Groups:
    overlap = rules.settings.min_overlap
    spelling, typed = _sorted_codes(searches["query"])
    keys = typed if rules.textbook else keys_of(typed, rules.language)
    leader = _leaders(searches, spelling, encoded(keys)[0], partial(_shows_their_results, overlap))
    params, sets = _sorted_codes(searches["params"])
    group, names = _sorted_codes(paired(leader[spelling], params))
    if len(sets) > 1 and not rules.textbook:
        joined = _leaders(searches, group, unpaired(names)[0], partial(_shows_the_same_results, overlap))
        group, names = _sorted_codes(names.to_numpy()[joined[group]])
    query, chosen = unpaired(names)
    return Groups(
        group,
        pa.record_batch({"query": typed.take(query), "group": keys.take(query), "params": sets.take(chosen)}),
        pa.record_batch({"query": typed, "leader": typed.take(leader)}),
    )


def _shows_their_results(overlap: float, found: _Comparison) -> Flags:
    """For each spelling, whether its leader has shown at least the share `overlap` of its results."""
    return sums(found.variant, found.own * (found.leaders > 0), len(found.searches)) >= overlap - 1e-9


def _shows_the_same_results(overlap: float, found: _Comparison) -> Flags:
    """For each set of parameters, whether its results differ from its leader's by no more than chance.

    One search must share `overlap` of them. With more searches, a smaller difference is telling.
    """
    shared = sums(found.variant, np.minimum(found.own, found.leaders), len(found.searches))
    return 1 - shared <= (1 - overlap) / np.sqrt(found.searches) + 1e-9


def _leaders(
    searches: pa.RecordBatch, variant: Ints, key: Ints, agree: Callable[[_Comparison], Flags]
) -> Ints:
    """For each variant, the commonest of its group. Of two equally common, the first leads.

    `variant` is given for each search, and `key` for each variant. Only variants with one key are compared.
    """
    weight, contested = searches["weight"].to_numpy(), (np.bincount(key) > 1)[key[variant]]
    length, volume = searches["length"].to_numpy()[contested], sums(variant, weight)
    docs = encoded(unpacked(searches["hits"].filter(contested)))[0]
    same, distinct = encoded(paired(np.repeat(variant[contested], length), docs))
    (owner, doc), views = unpaired(distinct), sums(same, np.repeat(weight[contested], length))
    share = views / sums(owner, views)[owner]

    leader, waiting = np.arange(len(key)), np.lexsort((-volume, key))
    for _ in range(MOST_GROUPS):
        _, first, same = np.unique(key[waiting], return_index=True, return_inverse=True)
        if len(first) == len(waiting):
            break
        leader[waiting] = waiting[first][same]
        leads, pair = leader[owner] == owner, paired(leader[owner], doc)
        place = pc.index_in(pair, pa.array(pair[leads])).fill_null(-1).to_numpy()
        joins = agree(_Comparison(owner, share, np.append(share[leads], 0)[place], volume))
        joins[waiting[first]] = True
        waiting = waiting[~joins[waiting]]
        leader[waiting] = waiting
        left = ~joins[owner]
        owner, doc, share = owner[left], doc[left], share[left]
    return leader


def _sorted_codes(values: pa.Array | Ints) -> tuple[Ints, pa.Array]:
    """Like `encoded`, but the distinct values are in rising order."""
    number, distinct = encoded(values)
    order = pc.sort_indices(distinct).to_numpy()
    return np.argsort(order)[number], distinct.take(order)
