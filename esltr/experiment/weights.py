"""What a click counts for at each place of a draft by competitive pairs.

A weight belongs to a place, and is the same however the coins fell. So clicks that depend on rank alone
still favour neither team.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache

from esltr.experiment.draft import Team

WIDEST_GAP = 7


def weights_of[Doc](placed: Mapping[Doc, Team], a: Sequence[Doc], b: Sequence[Doc]) -> list[int]:
    """For each place of the draft of `a` and `b`: from 1 to 8, or 0 where there is no team."""
    in_a, in_b = ({doc: rank for rank, doc in enumerate(ranking)} for ranking in (a, b))
    unlisted, weights = max(len(a), len(b)), [0] * len(placed)
    gaps = (
        (place, abs(in_a.get(doc, unlisted) - in_b.get(doc, unlisted)))
        for place, (doc, team) in enumerate(placed.items())
        if team is not None
    )
    for (place, upper), (_, lower) in zip(gaps, gaps, strict=True):
        weights[place : place + 2] = _pair(place + 1, min(max(upper, lower), WIDEST_GAP))
    return weights


@cache
def _pair(rank: int, gap: int) -> tuple[int, int]:
    """The weights of the pair that starts at `rank`, if the rankers put one of its documents `gap` apart.

    A wide gap says more about the rankers than a swap of neighbours does, and so does a pair near the top.
    The lower place is seen less, so its clicks count for more: that takes out much of the luck of the coin.
    """
    upper = 2 * math.log2(1 + gap) / rank**0.25
    lower = upper * math.sqrt((rank + 1) / rank)
    return max(1, round(upper)), max(1, round(lower))
