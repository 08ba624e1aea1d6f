"""Query groups: spellings that mean the same, and whose results confirm it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esltr.clicks.arrays import Floats, Ints

MEANINGS = 8
"""The most groups that spellings with one key can form. Any spelling left over stands alone."""


def leaders_of(key: Ints, searches: Floats, spelling: Ints, doc: Ints, views: Floats, overlap: float) -> Ints:
    """For each spelling, the commonest of its group. Of two equally common, the first leads.

    `key` and `searches` describe the spellings; `spelling`, `doc` and `views` what each has shown.
    A spelling joins a leader that has shown at least the share `overlap` of its results.
    """
    leader = np.arange(len(key))
    shown = np.bincount(spelling, views, len(key))
    waiting = np.lexsort((-searches, key))
    for _ in range(MEANINGS):
        _, first, same = np.unique(key[waiting], return_index=True, return_inverse=True)
        if len(first) == len(waiting):
            break
        candidate = np.full(len(key), -1)
        candidate[waiting] = waiting[first][same]
        pair = candidate[spelling] << 32 | doc
        shared = pc.is_in(pair, pa.array(pair[candidate[spelling] == spelling])).to_numpy(
            zero_copy_only=False
        )
        joins = (np.bincount(spelling, views * shared, len(key)) >= overlap * shown)[waiting]
        leader[waiting[joins]] = candidate[waiting[joins]]
        waiting = waiting[~joins]
    return leader
