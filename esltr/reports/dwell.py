"""How long clicked pages stay open.

A check-in says only that a visit ended between it and the next, and the last says only that it lasted at
least 420 s. All visits share one schedule, so these intervals never overlap in part. Turnbull's estimate
for interval-censored data is then, at each check-in, just the share of visits that reached it. Between
check-ins the data say nothing.
"""

from dataclasses import dataclass

from esltr.core.settings.experiment import CHECKINS
from esltr.logs.database import count_of
from esltr.logs.parts import Parts
from esltr.reports.sessions import fetch_rows
from esltr.stats.counts import Rows
from esltr.stats.rates import rate

NO_TEAM = 0


@dataclass(frozen=True)
class Survival:
    name: str
    """The group or the team."""
    visits: int
    seconds: list[int]
    staying: list[float]
    """The share of visits that lasted at least so long."""
    low: list[float]
    high: list[float]
    """With `low`, the 95% interval at each check-in."""
    median: tuple[int, int | None]
    """The check-ins between which half of the visits had ended. The second is None past the last."""


def tally_visits(kept: Parts) -> Rows:
    """Count each finished session's visits that reached each check-in, by `arm` and `team` (1 is `a`)."""
    reached = ", ".join(f'{count_of(f"seconds >= {due}")}::INTEGER AS "{due}"' for due in (0, *CHECKINS))
    patterns = kept.each(
        "visits",
        f"""SELECT *, count(*) AS sessions FROM (
            SELECT arm, coalesce(side * (2 * for_one::INTEGER - 1), {NO_TEAM}) AS team, {reached} FROM (
                SELECT session, arm, side, visit.seconds, visit.one AS for_one
                FROM (SELECT session, arm, side, unnest(visits) AS visit
                    FROM part WHERE unfinished IS NULL AND clicks > 0)
                WHERE visit.seconds IS NOT NULL)
            GROUP BY session, arm, team) GROUP BY ALL""",
    )
    return fetch_rows(kept.db, f"FROM {patterns.summed('sessions')} ORDER BY ALL")


def schedule(visits: Rows) -> list[int]:
    """Return the seconds of the check-ins. That at 5 s is left out if the tracker seems to start at 10 s."""
    first, second = (visits.total(str(due)) for due in CHECKINS[:2])
    return list(CHECKINS[1:] if first == second < visits.total("0") else CHECKINS)


def survival(name: str, visits: Rows, seconds: list[int]) -> Survival | None:
    rates = [each for due in seconds if (each := rate(visits[str(due)], visits["0"], visits["sessions"]))]
    if not rates:
        return None
    reached = sum(each.value > 0.5 for each in rates)
    return Survival(
        name,
        rates[0].of,
        seconds,
        [each.value for each in rates],
        [each.low for each in rates],
        [each.high for each in rates],
        ([0, *seconds][reached], [*seconds, None][reached]),
    )
