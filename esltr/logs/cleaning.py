"""The cleaning that labels and the report share: which searches of a log are not evidence.

A log is parsed only once. So its reader stores the TRAITS of each search beside whatever else it needs,
and `cleaned` works on those.
"""

from collections.abc import Callable
from dataclasses import dataclass

from esltr.logs.database import Table, count, literal, stored
from esltr.logs.searchlog import REHEARSAL, SearchLog

_CLICKED = "[event.doc FOR event IN events IF event.type = 'click']"

TRAITS = {
    "session": "if(session IS NULL, NULL, hash(session))",
    "time": "time",
    "rehearsal": f"starts_with(source, '{REHEARSAL}') IS true",
    # What the copies of one search have in common, and what a later copy may have more of.
    "identity": f'hash(session, time, "group", query, params, hits[1], len(hits), {_CLICKED})',
    "detail": "(len(events) + coalesce(list_sum([event.value FOR event IN events]), 0))::FLOAT",
}
"""Columns for `cleaned`, as SQL on the view `searches`."""

SELECT_TRAITS = ", ".join(f"{sql} AS {name}" for name, sql in TRAITS.items())


@dataclass(frozen=True)
class Rule:
    name: str
    """Its line in the ledger."""
    select: Callable[[Table], str]
    """Gives a SELECT of the `row` of each search to remove, from those that the earlier rules left."""
    robot: bool = False


def cleaned(log: SearchLog, searches: Table, max_session_searches: int | None) -> Table:
    """The stored table `searches`, which has the TRAITS, with three more columns.

    `row` numbers the searches from 0. `removed` names the rule that leaves a search out, and is null for one
    that counts. `robot` says whether that rule is about robots. What is removed goes into the log's ledger.
    Without `max_session_searches`, only rehearsals are removed.
    """
    rules = [Rule("rehearsals", _rehearsals)]
    if most := max_session_searches:
        rules += [
            Rule("repeated events", _copies),
            Rule(f"sessions of more than {most} searches", lambda kept: _long_sessions(kept, most), True),
        ]
    numbered = kept = f"(SELECT rowid AS row, * FROM {searches})"
    removals = []
    for rule in rules:
        rows = stored(log.db, rule.select(kept))
        if removed := count(log.db, rows):
            log.remove(rule.name, "searches", removed)
            kept = f"(FROM {kept} ANTI JOIN {rows} USING (row))"
            removals.append(f"SELECT row, {literal(rule.name)} AS removed, {rule.robot} AS robot FROM {rows}")
    if not removals:
        return f"(SELECT *, NULL::VARCHAR AS removed, false AS robot FROM {numbered})"
    return f"""(SELECT * REPLACE (robot IS true AS robot)
        FROM {numbered} LEFT JOIN ({" UNION ALL ".join(removals)}) USING (row))"""


def _rehearsals(searches: Table) -> str:
    """Rehearsals count only in a log that has nothing else, such as the demo's."""
    return f"SELECT row FROM {searches} WHERE rehearsal AND EXISTS (FROM {searches} WHERE NOT rehearsal)"


def _copies(searches: Table) -> str:
    """Of a search's copies the fullest counts, since a tracker may send it again as the dwell grows."""
    named = f"(FROM {searches} WHERE time IS NOT NULL AND session IS NOT NULL)"
    return f"""SELECT row FROM {named}
        SEMI JOIN (SELECT identity FROM {named} GROUP BY identity HAVING count(*) > 1) USING (identity)
        QUALIFY row_number() OVER (PARTITION BY identity ORDER BY detail DESC, row) > 1"""


def _long_sessions(searches: Table, most: int) -> str:
    long = f"SELECT session FROM {searches} GROUP BY session HAVING count(*) > {most}"
    return f"SELECT row FROM {searches} SEMI JOIN ({long}) USING (session)"
