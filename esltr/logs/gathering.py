"""The records of each search as one row. Its hits are those that it lists, or else its impressions."""

from collections.abc import Container
from functools import partial

from esltr.logs.database import Table, count_of, row, stored_in_parts
from esltr.logs.searchlog import SearchLog

_OF_A_PIECE = "hits, teams, ranks, piece_time, piece_line"


def gather_searches(log: SearchLog, records: Table, asked: int, absent: Container[str]) -> Table:
    """A row for each `search`, of which about so many were `asked`.

    Most pages are one piece. Only the others are taken apart and merged, and a jumbled piece counts as two.
    """
    db = log.db
    pieces = stored_in_parts(db, records, "search", partial(_pieces, absent), asked)
    merged = stored_in_parts(db, f"(FROM {pieces} WHERE pieces > 1)", "search", _merged)
    searches = f"(SELECT *, 1 AS used FROM {pieces} WHERE pieces <= 1 UNION ALL BY NAME FROM {merged})"
    repeats = f"SELECT sum(greatest(asked - if(listed, used, 1), 0)) FROM {searches}"
    log.remove("repeated events", "rows", row(db, repeats)[0])
    return searches


def _pieces(absent: Container[str], records: Table) -> str:
    """A row for each piece of a page, with all that is known of its search. A search has at least one row.

    Aggregates of text are slow. So the `absent` columns have none, and one finds the best source of a
    query: a record that lists hits, then any that asks, then the others.
    """
    asked, listing = "type = 'search'", "type = 'search' AND length > 0"
    impressions = "sum(if(type = 'impression', 1 + jumbled::INTEGER, 0))"
    standing = f"CASE WHEN {listing} THEN '2' WHEN {asked} THEN '1' WHEN query IS NOT NULL THEN '0' END"
    texts = {name: f"substr(max({standing} || {name}), 2)" for name in ("query", "params")}
    texts |= {name: f'min("{name}")' for name in ("session", "group", "source")}
    known = (f'{"NULL::VARCHAR" if name in absent else sql} AS "{name}"' for name, sql in texts.items())
    return f"""
        WITH searches AS (
            SELECT search, {", ".join(known)}, min(line) AS line,
                coalesce(min(if({asked}, time, NULL)), min(time)) AS time,
                {count_of(asked)}::INTEGER AS asked, {count_of(listing)} > 0 AS listed,
                if(listed, {count_of(listing)}, {impressions})::INTEGER AS pieces,
                bool_or(length = 0) AS found_nothing
            FROM {records} GROUP BY search)
        SELECT searches.* EXCLUDE (found_nothing), coalesce(hits, if(found_nothing, [], NULL)) AS hits, teams,
            if(pieces > 1, ranks, NULL) AS ranks, piece_time, piece_line
        FROM (
            SELECT search, {asked} AS listed, hits, teams, ranks, time AS piece_time, line AS piece_line
            FROM {records} WHERE length > 0)
        RIGHT JOIN searches USING (search, listed)"""


def _merged(pieces: Table) -> str:
    """The pieces of each search as one page, on which each document keeps its first place.

    A piece that has another document at a rank which is taken is some other list, such as a category's.
    """
    return f"""
        WITH results AS (
            SELECT search, piece_time AS time, piece_line AS line, unnest(hits) AS doc, unnest(ranks) AS rank,
                unnest(teams) AS team, generate_subscripts(hits, 1) AS place FROM {pieces}),
        compared AS (
            SELECT *, row_number() OVER its_doc > 1 AS seen,
                rank IS NOT NULL AND doc <> first(doc) OVER its_rank AS taken
            FROM results WINDOW its_doc AS (PARTITION BY search, doc ORDER BY time, line, place),
                its_rank AS (PARTITION BY search, rank ORDER BY time, line)),
        pages AS (
            SELECT search, list_sort(list((rank, time, line, place, doc, team))) AS page,
                count(team) > 0 AS drafted, count(DISTINCT line) AS used
            FROM (FROM compared QUALIFY NOT bool_or(taken) OVER (PARTITION BY line) AND NOT seen)
            GROUP BY search)
        SELECT * EXCLUDE (page, drafted), [r[5] FOR r IN page] AS hits,
            if(drafted, [r[6] FOR r IN page], NULL) AS teams
        FROM (SELECT DISTINCT * EXCLUDE ({_OF_A_PIECE}) FROM {pieces}) LEFT JOIN pages USING (search)"""
