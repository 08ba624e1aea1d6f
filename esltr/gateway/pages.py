"""One page of a group's results, as the cluster would give it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isclose
from typing import Any

from esltr.cluster.steps import Steps, hits_of
from esltr.core.files import Json
from esltr.experiment.experiment import Group, Shown
from esltr.scoring.page import page_of
from esltr.scoring.rankers import Ranker
from esltr.scoring.rankings import Rankings
from esltr.scoring.search import Search, UnrankableError

CURSOR_DEPTH = 200
"""Down to this depth, or to the end of the window, a page that `search_after` asks for is in the test."""


@dataclass(slots=True)
class GroupPage:
    reply: Json
    start: int
    latency: Mapping[str, float]
    """Each ranker's milliseconds."""
    shown: Shown[int] | None = None
    fallback: str | None = None
    """Why these are the site's own results, in place of the group's."""


def group_page(search: Search, group: Group, rankers: Mapping[str, Ranker], seed: bytes) -> Steps[GroupPage]:
    began, own = time.perf_counter(), {name: rankers[name] for name in group.rankers}
    start, shown = search.start, None
    if search.after:
        start = max(CURSOR_DEPTH, *(each.window for each in own.values()))

    def choose(rankings: Rankings) -> Sequence[int]:
        nonlocal start, shown
        if search.after:
            whole = group.page(rankings.orders, seed, 0, latest, rankings.tiers).docs
            start = _place_after(search.after, [rankings.hits[doc]["sort"] for doc in whole])
        end = start + search.size
        orders = {name: order[: group.depth(end)] for name, order in rankings.orders.items()}
        shown = group.page(orders, seed, start, end, rankings.tiers, rankings.pinned)
        return shown.docs

    latest = start
    page = yield from page_of(search, own, group.depth(latest + search.size), choose, group.shuffled)
    reply = page.reply
    reply["took"] = round((time.perf_counter() - began) * 1000)
    if not group.is_control:
        # The rankers' scores are on different scales, and would tell each hit's team.
        for rank, hit in enumerate(hits_of(reply), start + 1):
            hit["_score"] = 1 / rank
        has_best = "sort" not in search.body or reply["hits"].get("max_score") is not None
        reply["hits"]["max_score"] = 1.0 if page.rankings.hits and has_best else None
    return GroupPage(reply, start, page.rankings.latency, shown)


def _place_after(cursor: Sequence[Any], sorts: Sequence[Sequence[Any]]) -> int:
    """The place that follows the hit with these sort values.

    Each hit keeps its own values, so the cursor names a hit, wherever that was shown. Below the window
    every ranker has the site's order, and so the cluster can go on from there by itself.
    """
    for place in reversed(range(len(sorts))):
        if len(cursor) == len(sorts[place]) and all(map(_is_same, cursor, sorts[place])):
            return place + 1
    raise UnrankableError("search_after")


def _is_same(sent: Any, own: Any) -> bool:
    """A client may send a value back as text, and a score with more digits."""
    return isclose(float(sent), own, rel_tol=5e-8) if isinstance(own, float) else str(sent) == str(own)
