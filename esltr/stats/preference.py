"""The preference statistic of Chapelle, Joachims, Radlinski and Yue (2012), with bootstrap intervals."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from esltr.stats.counts import Column, Rows
from esltr.stats.days import by_day

RESAMPLES = 1000
LEVELS = np.array([0.025, 0.975, 0.1, 0.9])
UNITS = ("per_session", "per_search")


@dataclass(frozen=True)
class Preference:
    """delta = (wins_a + ties / 2) / (wins_a + wins_b + ties) - 1/2, over units with a credited click."""

    wins_a: int
    wins_b: int
    ties: int
    delta: float | None = None
    """Positive favours `a`. None, like the intervals, where no click was credited."""
    low: float | None = None
    high: float | None = None
    low80: float | None = None
    high80: float | None = None

    @property
    def units(self) -> int:
        return self.wins_a + self.wins_b + self.ties


@dataclass(frozen=True)
class Day:
    day: date
    """In UTC. A session belongs to the day of its first search."""
    per_session: Preference
    per_search: Preference


@dataclass(frozen=True)
class DaysWon:
    a: int
    b: int
    neither: int

    @classmethod
    def of(cls, days: list[Preference]) -> DaysWon:
        leads = [day.wins_a - day.wins_b for day in days]
        return cls(sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads), leads.count(0))


def preference(outcomes: Column, sessions: Column, seed: int) -> Preference:
    """`sessions[i]` sessions had the wins of `a`, the wins of `b` and the ties in `outcomes[i]`.

    Whole sessions are resampled, even where the units are searches. Drawing sessions with replacement is
    one multinomial draw over their distinct leads and sizes, so the cost does not grow with the log.
    """
    wins_a, wins_b, ties = map(int, sessions @ outcomes)
    if not (units := wins_a + wins_b + ties):
        return Preference(0, 0, 0)
    lead, size = outcomes[:, 0] - outcomes[:, 1], outcomes.sum(axis=1)
    _, first, kind = np.unique((size * (size + 1) + lead)[size > 0], return_index=True, return_inverse=True)
    lead, size, counts = lead[size > 0][first], size[size > 0][first], np.bincount(kind, sessions[size > 0])
    drawn = np.random.default_rng(seed).multinomial(int(counts.sum()), counts / counts.sum(), RESAMPLES)
    delta, bounds = (wins_a - wins_b) / units / 2, np.quantile(drawn @ lead / (drawn @ size) / 2, LEVELS)
    if len(counts) == 1:
        # Every resample is then the same. So many sessions of another kind may have gone unseen by chance.
        unseen = 1 - np.minimum(LEVELS, 1 - LEVELS) ** (1 / counts[0])
        bounds = delta + unseen * (np.sign(LEVELS - 0.5) / 2 - delta)
    return Preference(wins_a, wins_b, ties, delta, *bounds.tolist())


def session_outcomes(rows: Rows) -> Column:
    """Return each row's win for `a`, win for `b` or tie. The team with more of a session's clicks wins it."""
    credited = search_outcomes(rows).any(axis=1)
    return np.column_stack([credited & (rows["outcome"] == sign) for sign in (1, -1, 0)]).astype(np.int64)


def search_outcomes(rows: Rows) -> Column:
    return np.column_stack([rows["wins_a"], rows["wins_b"], rows["ties"]])


def preferences(rows: Rows, seed: int) -> list[Preference]:
    """Return the preference per session and the one per search."""
    return [preference(of(rows), rows["sessions"], seed) for of in (session_outcomes, search_outcomes)]


def daily(rows: Rows, seed: int) -> list[Day]:
    return [Day(day, *preferences(own, seed)) for day, own in by_day(rows)]
