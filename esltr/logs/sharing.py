"""The lines of a finished day that cannot be read apart from the rest of the log.

A session may go on past midnight, a tab may be clicked a day later, and an order may be sent again. So the
lines of a day are grouped by `visitor`: a session, or a search that has none. A visitor is shared if one of
its keys, which are those of its searches, session and orders, is also found elsewhere.
"""

from collections.abc import Sequence
from pathlib import Path

from esltr.logs.database import Database, Table, repeated, stored, union
from esltr.logs.days import Day, made, rows_of, save, selected

_SESSION, _ORDER = (f'if("{name}" IS NULL, NULL, hash("{name}"))' for name in ("session", "order"))
_ALWAYS = "0::UBIGINT"
"""The key of lines that only the whole log explains: clicks without a page, and those of another format."""


def shared_lines(db: Database, days: Sequence[Day], elsewhere: Sequence[Table]) -> list[Day]:
    """Of each day's lines, those of its shared visitors and those that are about no search.

    The tables `elsewhere` have the `search`, `session` and `order` of what is in none of the days.
    """
    links = selected(db, days, "links", _links)
    others = union(*(f"(SELECT unnest([search, {_SESSION}, {_ORDER}]) AS key FROM {t})" for t in elsewhere))
    others = stored(db, f"SELECT DISTINCT key FROM {others} WHERE key IS NOT NULL UNION ALL SELECT {_ALWAYS}")
    keys = repeated(db, f"SELECT key FROM {rows_of(links)} UNION ALL FROM {others}")
    visitors = stored(
        db, f"SELECT DISTINCT file_index AS day, visitor FROM {rows_of(links)} WHERE key IN (FROM {keys})"
    )
    which = dict(db.execute(f"SELECT day, sum(visitor)::VARCHAR FROM {visitors} GROUP BY day").fetchall())
    days = [day.given(which.get(at)) for at, day in enumerate(days)]

    def write(db: Database, day: Day, file: Path) -> None:
        own = f"SELECT visitor FROM {visitors} WHERE day = {days.index(day)}"
        theirs = stored(db, f"SELECT key FROM {links[days.index(day)].rows} WHERE visitor IN ({own})")
        select = f"""FROM {day.rows} WHERE search IN (FROM {theirs}) OR {_SESSION} IN (FROM {theirs})
            OR esltr IS DISTINCT FROM 2 OR kind IS NULL OR kind IN ('experiment', 'bypass')"""
        save(db, select, file)

    return made(db, days, "shared", write)


def _links(lines: Table) -> str:
    """A row for each `visitor` and each `key` of its lines. A click adds none to those of its page."""
    return f"""
        WITH pages AS (
            SELECT DISTINCT search, coalesce({_SESSION}, search) AS served FROM {lines}
            WHERE kind = 'search'),
        others AS (
            SELECT coalesce({_SESSION}, served, search) AS visitor,
                unnest([search, visitor, if(esltr = 2 AND kind = 'conversion', {_ORDER}, {_ALWAYS})]) AS key
            FROM {lines} LEFT JOIN pages USING (search)
            WHERE kind = 'conversion' OR served IS NULL OR esltr IS DISTINCT FROM 2)
        SELECT served AS visitor, unnest([search, served]) AS key FROM pages
        UNION FROM others WHERE visitor IS NOT NULL AND key IS NOT NULL"""
