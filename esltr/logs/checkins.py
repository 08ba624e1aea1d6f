"""What it means that a click has no check-in.

In format 2 the tracker checks in as a visit starts, so such a click led to a page without the tracker, and
its dwell is unknown. In format 1 the first check-in came after 5 s, so the visit may also have been short. It
is taken for short only where the log shows that the tracker ran on that day and on that document's page.
"""

from esltr.logs.database import Table

TRACKED_DAY, TRACKED_PAGE = 0.1, 0.05
"""The least share of clicks with a check-in. Fewer are strays, or an engineer's visits."""
TELLING_CLICKS = 3
"""The pages with so many clicks tell what share of all pages have the tracker."""
USUAL_ODDS = 9
"""That a page has it, until those pages tell otherwise."""


def with_dwell(clicks: Table) -> Table:
    """The clicks with a `dwell`, from their `seconds` of check-ins, `format`, `simulated`, `time` and `doc`.

    A page with n clicks and no check-in has the tracker if that is the likelier. Where a share p of pages
    have it, and any share of visits may be short, the odds are p / (1 - p) / (n + 1).
    """
    return f"""(
        WITH dated AS NOT MATERIALIZED (SELECT *, time::DATE AS day FROM {clicks}),
        days AS (
            SELECT simulated, day, true AS on_day FROM dated WHERE format = 1 GROUP BY simulated, day
            HAVING count(seconds) >= {TRACKED_DAY} * count(*)),
        pages AS (
            SELECT simulated, doc, count(*) AS times, count(seconds) >= {TRACKED_PAGE} * count(*) AS seen
            FROM dated SEMI JOIN days USING (simulated, day) WHERE format = 1 GROUP BY simulated, doc),
        site AS (
            SELECT simulated, (count(*) FILTER (seen AND times >= {TELLING_CLICKS}) + {USUAL_ODDS})
                / (count(*) FILTER (NOT seen AND times >= {TELLING_CLICKS}) + 1) AS odds
            FROM pages GROUP BY simulated),
        tracked AS (
            SELECT simulated, doc, seen OR odds > times + 1 AS on_page
            FROM pages LEFT JOIN site USING (simulated))
        SELECT *, coalesce(seconds, if(format = 1 AND on_day AND on_page, 0, NULL)) AS dwell
        FROM dated LEFT JOIN days USING (simulated, day) LEFT JOIN tracked USING (simulated, doc))"""
