"""The gateway's lines of one search, made one row: reloads are dropped and pages are joined."""

from esltr.logs.changes import split_changed
from esltr.logs.database import create_in_parts, row
from esltr.logs.searchlog import MAX_HITS, SearchLog

SHAPE = "hash(hits, teams, fallback IS NULL)"
"""For the column `shape` of `events`. With it, reloads are found without reading their lists again."""

_MORE_THAN_A_FIRST_PAGE = 'GROUP BY search HAVING count(*) > 1 OR max("from") > 0'

_UNUSUAL = f"""
    WITH searched AS (SELECT search FROM events WHERE type = 'search' {_MORE_THAN_A_FIRST_PAGE})
    SELECT events.rowid AS line, search, "from",
        shape IS NOT DISTINCT FROM lag(shape) OVER (PARTITION BY search, "from" ORDER BY time) AS reload
    FROM events SEMI JOIN searched USING (search) WHERE type = 'search'"""

_SEVERAL = f"SELECT search FROM unusual WHERE NOT reload {_MORE_THAN_A_FIRST_PAGE}"

# Each rank keeps what it first showed. A longer page from the same start, as "load more" asks for, is a page.
# A search of which any page fell back has no teams, since the control's page may repeat a credited hit.
_REJOINED = f"""
    WITH gathered AS (
        SELECT search, min(session) AS session, arg_min(text, time) AS query, min(time) AS time,
            arg_min(params, time) AS params, arg_min(experiment, time) AS experiment,
            arg_min("group", time) AS "group", min(fallback) AS fallback, flatten(list(latency)) AS latency,
            count(teams) > 0 AND count(fallback) = 0 AS drafted, drafted AND count(weights) > 0 AS weighted,
            list_unique(list(hash("from", len(hits)))) AS pages, count(*) - pages AS reloads,
            least(coalesce(max("from" + len(hits)) FILTER (len(hits) > 0), 0), {MAX_HITS}) AS depth,
            list_sort(list((time, "from", hits, list_resize(coalesce(teams, []), len(hits)),
                list_resize(coalesce(weights, []), len(hits))))) AS lines
        FROM part GROUP BY search),
    ranked AS (
        SELECT *, flatten([range(line[2], line[2] + len(line[3])) FOR line IN lines]) AS ranks FROM gathered),
    placed AS (
        SELECT *, [coalesce(list_position(ranks, rank), 0) FOR rank IN range(depth)] AS places FROM ranked)
    SELECT * EXCLUDE (drafted, weighted, depth, lines, ranks, places),
        list_select(flatten([line[3] FOR line IN lines]), places) AS hits,
        if(drafted, list_select(flatten([line[4] FOR line IN lines]), places), NULL) AS teams,
        if(weighted, list_select(flatten([line[5] FOR line IN lines]), places), NULL) AS weights
    FROM placed"""

_SERVED = """
    SELECT search, session, text AS query, params, experiment, "group", time, fallback, latency, hits,
        teams, weights, 1 AS pages
    FROM events ANTI JOIN several USING (search) WHERE type = 'search'
    UNION ALL BY NAME SELECT * EXCLUDE (reloads) FROM rejoined"""


def join_pages(log: SearchLog) -> None:
    """Make the view `served` from the table `events`. Most searches have one line, and are not copied."""
    db = log.db
    db.execute(f"CREATE TABLE unusual AS {_UNUSUAL}; CREATE TABLE several AS {_SEVERAL}")
    (reloads,) = row(db, "DELETE FROM events WHERE rowid IN (SELECT line FROM unusual WHERE reload)")
    db.execute("CREATE TABLE later AS FROM events SEMI JOIN several USING (search) WHERE type = 'search'")
    split_changed(db)
    create_in_parts(db, "rejoined", "later", "search", _REJOINED)
    db.execute(f"DROP TABLE unusual; DROP TABLE later; CREATE VIEW served AS {_SERVED}")
    log.remove("reloads", "rows", reloads + row(db, "SELECT coalesce(sum(reloads), 0) FROM rejoined")[0])
