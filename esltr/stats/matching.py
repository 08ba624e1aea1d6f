"""Weights that compare two groups at the same times, so that a ramp-up cannot give Simpson's paradox.

If a group's share grows in a week when people click more anyway, its overall rate rises for no merit of its
own. So where the split has changed, both groups are weighted to one mix of days and periods: that of Mantel
and Haenszel, in which a stratum with m and n sessions counts for mn / (m + n).
"""

import numpy as np
from scipy.special import chdtrc

from esltr.stats.counts import Column, Rows

STEADY = 0.01
"""The split counts as steady unless a chi-squared test over the days has a p-value below this."""


def matched(one: Rows, other: Rows) -> tuple[Column, Column]:
    """Return a weight for each row of each group: 1 if the split is steady, 0 where a group ran alone."""
    day, period = (np.concatenate([one[name], other[name]]).astype(np.int64) for name in ("day", "period"))
    strata, stratum = np.unique(period << 32 | day + 1, return_inverse=True)
    places = np.split(stratum, [len(one["day"])])
    m, n = (
        np.bincount(at, rows["sessions"], len(strata)) for at, rows in zip(places, (one, other), strict=True)
    )
    if not (m.any() and n.any()) or (np.ptp(period) == 0 and _is_steady(m, n)):
        return np.ones(len(places[0])), np.ones(len(places[1]))
    return (n / (m + n))[places[0]], (m / (m + n))[places[1]]


def _is_steady(m: Column, n: Column) -> bool:
    share = m.sum() / (m + n).sum()
    chi_squared = ((m - share * (m + n)) ** 2 / ((m + n) * share * (1 - share))).sum()
    return len(m) == 1 or bool(chdtrc(len(m) - 1, chi_squared) >= STEADY)
