"""The days of a test, and which of them have enough sessions to be drawn."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta

import numpy as np

from esltr.stats.counts import NO_TIME, Rows

EPOCH = date(1970, 1, 1)
THIN_SHARE = 0.1
WEEK, YEAR = 7, 366


def by_day(rows: Rows) -> Iterator[tuple[date, Rows]]:
    """Yield each UTC day with the sessions that began on it."""
    for day in np.unique(rows["day"]).tolist():
        if day != NO_TIME:
            yield EPOCH + timedelta(day), rows.where(day=day)


def full_days(sizes: Mapping[date, int]) -> list[date]:
    """Return the days that have a tenth of a typical day's size and are within a year of the middle one."""
    days = sorted(day for day, size in sizes.items() if size)
    if not days:
        return []
    counts = [sizes[day] for day in days]
    middle = days[np.searchsorted(np.cumsum(counts), sum(counts) / 2)]
    near = sorted(sizes[day] for day in days if abs((day - middle).days) <= YEAR)
    typical = np.quantile(
        near, 0.5, weights=np.sqrt(near), method="inverted_cdf"
    )  # resists strays and bursts
    return [day for day in days if abs((day - middle).days) <= YEAR and sizes[day] >= THIN_SHARE * typical]


def days_of_test(sizes: Mapping[date, int]) -> list[date]:
    """Return the days that are within a week of a full one. The others have stray times."""
    full = full_days(sizes)
    return sorted(day for day in sizes if any(abs((day - each).days) <= WEEK for each in full))
