"""The gateway's lines of a day in compact form, and that form read again.

Most searches have one page, and at most one click on each result. Such a search is folded into one row, with
its `visits`. Every other line stays as it is. A folded search that turns out to have more lines elsewhere, as
after a click just past midnight, is unfolded again. So a log reads the same, compacted or not.
"""

from collections.abc import Sequence
from pathlib import Path

from esltr.logs.database import Database, Table, drop, literal, row, stored
from esltr.logs.searchlog import SearchLog, event
from esltr.logs.sources import paths_sql

_OF_A_SEARCH = "kind IN ('search', 'click', 'checkin')"


def fold(db: Database, lines: Table, output: Path) -> None:
    """A folded row's `number` counts its reloads. Lines of format 1 stay: their dwell needs all days."""
    page = "FILTER (kind = 'search')"
    folded = stored(
        db,
        f"""WITH pages AS (
            SELECT search, arg_min(rowid, time) {page} AS line, count(*) {page} - 1 AS reloads FROM {lines}
            WHERE {_OF_A_SEARCH} GROUP BY search
            HAVING bool_and(esltr = 2 AND "from" = 0 AND time IS NOT NULL)
                AND min(shape) {page} = max(shape) {page}),
        visits AS (
            SELECT search, (min(time), text, max(number)) AS visit, count(*) FILTER (kind = 'click') AS clicks
            FROM {lines} WHERE kind IN ('click', 'checkin') GROUP BY search, text),
        listed AS (
            SELECT search, list_sort(list(visit)) AS visits, bool_and(clicks = 1) AS once
            FROM visits GROUP BY search)
        SELECT search, line, reloads, [{event("'click'", "v[2]", "v[3]", "v[1]")} FOR v IN visits] AS visits
        FROM pages LEFT JOIN listed USING (search) WHERE once IS NOT false""",
    )
    db.execute(f"""COPY (
        SELECT *, false AS folded FROM {lines}
        WHERE ({_OF_A_SEARCH} AND search IN (SELECT search FROM {folded})) IS NOT true
        UNION ALL BY NAME SELECT raw.* REPLACE (reloads AS number), visits, true AS folded
        FROM {lines} AS raw JOIN {folded} ON raw.rowid = line
        ) TO {literal(output)} (FORMAT parquet, PARQUET_VERSION v2, COMPRESSION lz4,
            DICTIONARY_SIZE_LIMIT 1000, USE_TMP_FILE false)""")
    drop(db, folded)


def unfolded(log: SearchLog, days: Sequence[Path], lines: Table) -> Table:
    """The searches that are whole in these compacted days. All else of theirs is added to `lines`."""
    db, rows = log.db, f"read_parquet({paths_sql(days)}, hive_partitioning=false)"
    db.execute(f"INSERT INTO {lines} BY NAME SELECT * EXCLUDE (visits, folded) FROM {rows} WHERE NOT folded")
    folded = f"(SELECT * EXCLUDE (folded) FROM {rows} WHERE folded)"
    log.remove("reloads", "rows", int(row(db, f"SELECT coalesce(sum(number), 0) FROM {folded}")[0]))
    keys = stored(
        db,
        f"""SELECT search FROM {folded} GROUP BY search
        HAVING count(*) > 1 OR search IN (SELECT search FROM {lines} WHERE {_OF_A_SEARCH})""",
    )
    again = stored(db, f"FROM {folded} SEMI JOIN {keys} USING (search)")
    db.execute(f"""INSERT INTO {lines} BY NAME SELECT * EXCLUDE (visits, number) FROM {again}
        UNION ALL BY NAME SELECT esltr, search, "from", visit.time, visit.doc AS text, visit.value AS number,
            unnest(if(visit.value IS NULL, ['click'], ['click', 'checkin'])) AS kind
        FROM (SELECT *, unnest(visits) AS visit FROM {again})""")
    return f"""(SELECT *, text AS query, visits AS events, 1 AS pages
        FROM {folded} ANTI JOIN {keys} USING (search))"""
