"""Team draft: two rankings in, one out, with the team that each place is credited to.

Both forms make two promises. The draft of the lists' first `depth_for(n)` items starts with the same `n`
places as the draft of the whole lists, so pages join up. And which places are credited never depends on
the coins, while each coin only swaps the teams of two places, so clicks that depend on rank alone favour
neither team.
"""

from collections.abc import Iterator, Sequence

type Team = int | None
"""0 for the first list, 1 for the second, None for a place that tells nothing about either."""


def depth_for(places: int) -> int:
    return places + places % 2


def by_pairs[Doc](a: Sequence[Doc], b: Sequence[Doc], coins: Iterator[int]) -> dict[Doc, Team]:
    """Take each list's best unused document. If they differ, a coin orders them and each has its team."""
    placed: dict[Doc, Team] = {}
    for best in zip(_unused(a, placed), _unused(b, placed), strict=False):
        if best[0] == best[1]:
            placed[best[0]] = None
        else:
            first = next(coins)
            placed[best[first]], placed[best[1 - first]] = first, 1 - first
    return _with_rest(placed, a, b)


def classic[Doc](a: Sequence[Doc], b: Sequence[Doc], coins: Iterator[int]) -> dict[Doc, Team]:
    """Chapelle et al. 2012: in each round a coin says who picks first, and each picks its best unused.

    Only the rounds that both lists could finish under any coins are credited: a longer list would
    otherwise win by the places that the shorter cannot contest.
    """
    placed: dict[Doc, Team] = {}
    picks, contested = (_unused(a, placed), _unused(b, placed)), min(len(a), len(b)) // 2 * 2
    for first in coins:
        for team in (first, 1 - first):
            if (doc := next(picks[team], None)) is None:
                return _with_rest(placed, a, b)
            placed[doc] = team if len(placed) < contested else None
    raise ValueError("the coins ran out")


def _unused[Doc](ranking: Sequence[Doc], placed: dict[Doc, Team]) -> Iterator[Doc]:
    return (doc for doc in ranking if doc not in placed)


def _with_rest[Doc](placed: dict[Doc, Team], a: Sequence[Doc], b: Sequence[Doc]) -> dict[Doc, Team]:
    """Once one list is spent, the rest of the other follows with no team."""
    for doc in (*a, *b):
        placed.setdefault(doc, None)
    return placed
