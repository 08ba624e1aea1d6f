"""How the sessions fell into groups, against the groups' weights."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from esltr.stats.counts import Column, Design, Period, Rows
from esltr.stats.sequence import refutes

LOPSIDED = 0.05
"""The error with which robots are taken to have been found more in one group than in another."""


@dataclass(frozen=True)
class Split:
    """Those of some arms that had a weight in one period. The arrays have an entry for each."""

    period: Period
    arms: list[int]
    shares: Column
    sessions: Column
    robots: Column
    """Those of the sessions that are robots'."""


def splits(design: Design, assigned: Rows, arms: list[int]) -> Iterator[Split]:
    """Yield the split of each period in which two or more of these arms ran."""
    for number, period in enumerate(design.periods):
        running = [at for at in arms if period.weights.get(design.arms[at].name)]
        if len(running) > 1:
            rows = assigned.where(period=number)
            weights = np.array([period.weights[design.arms[at].name] for at in running])
            counts = (
                np.bincount(rows["arm"], rows[name], len(design.arms)) for name in ("sessions", "robots")
            )
            yield Split(period, running, weights / weights.sum(), *(each[running] for each in counts))


def wrong_sizes(sizes: Column, shares: Column, alpha: float) -> list[int]:
    """Return the places of the sizes that differ from their shares by more than chance."""
    total, alpha = sizes.sum(), alpha / len(sizes)
    return [at for at, size in enumerate(sizes) if refutes((1, 0), (size, total - size), shares[at], alpha)]


def robots_are_hiding(design: Design, assigned: Rows) -> bool:
    """Whether some groups that run alone still have robots like those that were found in another.

    A robot is told by its clicks. If it clicks only one ranker's results, its sessions in the other groups
    look like people who found nothing. That is so if the groups have their shares, but the robots do not.
    """
    return any(
        wrong_sizes(each.robots, each.shares, LOPSIDED)
        and not wrong_sizes(each.sessions, each.shares, LOPSIDED)
        for each in splits(design, assigned, design.of_kind("single"))
    )
