"""What is known of a search only from the rest of the log, as bits in one byte for each search."""

import numpy as np
from numpy.typing import NDArray

from esltr.logs.cleaning import TRAITS
from esltr.logs.database import Table, count, row
from esltr.logs.searchlog import SearchLog

REMOVED, ENDS_SESSION, SEARCHED_AGAIN = 1, 2, 4
"""The cleaning left the search out. It is its session's latest with a click. Its session has another search
whose query has the same key."""

VISIT = (*TRAITS, "line", "clicked", "key")
"""The columns that `marks_of` needs."""


def marks_of(log: SearchLog, visits: Table, searches: Table) -> NDArray[np.uint8]:
    """The marks of each search. `visits` has them in the log's order, and `searches` is that cleaned."""
    clicked = f"(FROM {searches} WHERE removed IS NULL AND clicked AND session IS NOT NULL)"
    order = "(coalesce(epoch_us(time), 0), coalesce(line, row), row)"
    marked = {
        REMOVED: f"SELECT row FROM {searches} WHERE removed IS NOT NULL",
        ENDS_SESSION: f"""SELECT row FROM {searches} WHERE session IS NULL
            UNION ALL SELECT arg_max(row, {order}) FROM {clicked} GROUP BY session""",
        SEARCHED_AGAIN: f"""SELECT rowid AS row FROM {visits} SEMI JOIN (
            SELECT session, key FROM {visits} WHERE session IS NOT NULL GROUP BY ALL HAVING count(*) > 1)
            USING (session, key)""",
    }
    marks = np.zeros(count(log.db, visits), np.uint8)
    for mark, rows in marked.items():
        for batch in log.db.sql(rows).to_arrow_reader():
            marks[batch["row"].to_numpy()] |= mark
    return marks


def late_span(log: SearchLog, searches: Table) -> tuple[float, float]:
    """When the last fifth of the cleaned searches begins, and when they end, in microseconds.

    A few stray times in the future do not move the end.
    """
    times = f"SELECT quantile_disc(epoch_us(time), [0.8, 0.99]) FROM {searches} WHERE removed IS NULL"
    start, end = row(log.db, times)[0] or (0, 0)
    return start, end
