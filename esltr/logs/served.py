"""The gateway's lines of one search, made one row: reloads are dropped and pages are joined."""

from esltr.logs.changes import split_changed
from esltr.logs.database import Table, count, drop, row, stored, stored_in_parts
from esltr.logs.searchlog import MAX_HITS, SearchLog

_MORE_THAN_A_FIRST_PAGE = 'GROUP BY search HAVING count(*) > 1 OR max("from") > 0'


def join_pages(log: SearchLog, pages: Table, events: Table) -> tuple[Table, Table]:
    """A row for each search, and the events with the keys of those searches.

    Most searches have one page, and are not copied.
    """
    db = log.db
    compared = stored(
        db,
        f"""SELECT line, search, "from",
            shape IS NOT DISTINCT FROM lag(shape)
                OVER (PARTITION BY search, "from" ORDER BY time, shape, hash(latency)) AS reload
        FROM {pages} SEMI JOIN (SELECT search FROM {pages} {_MORE_THAN_A_FIRST_PAGE}) USING (search)""",
    )
    fresh = f"(FROM {pages} ANTI JOIN (FROM {compared} WHERE reload) USING (line))"
    paged = stored(db, f"SELECT search FROM {compared} WHERE NOT reload {_MORE_THAN_A_FIRST_PAGE}")
    their_pages = stored(db, f"FROM {fresh} SEMI JOIN {paged} USING (search)")
    versions, events = split_changed(db, their_pages, events)
    joined = stored_in_parts(db, versions, "search", _joined)
    drop(db, their_pages)
    (repeats,) = row(db, f"SELECT coalesce(sum(reloads), 0) FROM {joined}")
    log.remove("reloads", "rows", count(db, f"{compared} WHERE reload") + repeats)
    searches = f"""(
        SELECT search, session, source, query, params, experiment, "group", time, fallback, latency, hits,
            teams, weights, 1 AS pages
        FROM {fresh} ANTI JOIN {paged} USING (search)
        UNION ALL BY NAME SELECT * EXCLUDE (reloads) FROM {joined})"""
    return searches, events


def _joined(pages: Table) -> str:
    """Each rank keeps what it first showed. A longer page from the same start ("load more") is a page.

    A search of which any page fell back has no teams, since the control's page may repeat a credited hit.
    """
    return f"""
    WITH gathered AS (
        SELECT search, min(session) AS session, min(source) AS source, arg_min(query, time) AS query,
            min(time) AS time, arg_min(params, time) AS params, arg_min(experiment, time) AS experiment,
            arg_min("group", time) AS "group", min(fallback) AS fallback, flatten(list(latency)) AS latency,
            count(teams) > 0 AND count(fallback) = 0 AS drafted, drafted AND count(weights) > 0 AS weighted,
            list_unique(list(hash("from", len(hits)))) AS pages, count(*) - pages AS reloads,
            least(coalesce(max("from" + len(hits)) FILTER (len(hits) > 0), 0), {MAX_HITS}) AS depth,
            list_sort(list((time, "from", hits, list_resize(coalesce(teams, []), len(hits)),
                list_resize(coalesce(weights, []), len(hits))))) AS lines
        FROM {pages} GROUP BY search),
    ranked AS (
        SELECT *, flatten([range(line[2], line[2] + len(line[3])) FOR line IN lines]) AS ranks FROM gathered),
    placed AS (
        SELECT *, [coalesce(list_position(ranks, rank), 0) FOR rank IN range(depth)] AS places FROM ranked)
    SELECT * EXCLUDE (drafted, weighted, depth, lines, ranks, places),
        list_select(flatten([line[3] FOR line IN lines]), places) AS hits,
        if(drafted, list_select(flatten([line[4] FOR line IN lines]), places), NULL) AS teams,
        if(weighted, list_select(flatten([line[5] FOR line IN lines]), places), NULL) AS weights
    FROM placed"""
