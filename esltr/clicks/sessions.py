"""What is known of a search only from the rest of the log, as bits in one byte for each search."""

import numpy as np
from numpy.typing import NDArray

from esltr.logs.cleaning import TRAITS, cleaned
from esltr.logs.database import Table, count
from esltr.logs.searchlog import SearchLog

REMOVED, ENDS_SESSION, SEARCHED_AGAIN = 1, 2, 4
"""The cleaning left the search out. It is its session's latest with a click. Its session has another search
whose query has the same key."""

VISIT = (*TRAITS, "line", "clicked", "key")
"""The columns that `marks_of` needs."""


def marks_of(log: SearchLog, visits: Table, max_session_searches: int | None) -> NDArray[np.uint8]:
    """The marks of each search. `visits` is a stored table with a row for each, in the log's order."""
    searches = cleaned(log, visits, max_session_searches)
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
