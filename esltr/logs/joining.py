"""From records of searches, impressions and clicks to a row for each search.

They are joined by the search's id. A record without one goes to a search of its session, by their times.
"""

from esltr.logs.database import Database, Table, count, drop, row, stored, stored_in_parts, with_keys
from esltr.logs.rebuilding import with_rebuilt_pages
from esltr.logs.searchlog import SearchLog, event, select_searches

MINUTES = 30
"""An impression or a click without a search id comes at most this long after its search."""

_SOON = f"time <= since + INTERVAL {MINUTES} MINUTES"
_OWN_KEY = "hash(query, session, if(session IS NULL, coalesce(epoch_us(time), line), NULL))"


def join_records(log: SearchLog, records: Table, where: str) -> str:
    """A SELECT of the searches. Conversions are left with the log, to be credited once all files are read."""
    db = log.db
    kinds = "('search', 'impression', 'click')"
    log.conversions.append(stored(db, f"FROM {records} WHERE type NOT IN {kinds}"))
    keyed = _with_search_keys(db, _texts_apart(db, records))
    log.remove(
        "impressions outside a search",
        "rows",
        count(db, f"{keyed} WHERE search IS NULL AND type = 'impression'"),
    )
    searches = stored_in_parts(db, f"(FROM {keyed} WHERE search IS NOT NULL)", "search", _searches)
    log.remove("repeated events", "rows", row(db, f"SELECT sum(repeats) FROM {searches}")[0])
    no_pages = not count(db, f"{searches} WHERE hits IS NOT NULL")
    known = f"(FROM {searches} WHERE asked OR query IS NOT NULL AND (hits IS NOT NULL OR {no_pages}))"
    clicks = _clicks(log, known, f"(FROM {keyed} WHERE type = 'click')")
    drop(db, records)
    joined = f"(FROM {known} LEFT JOIN {clicks} USING (search))"
    if no_pages and count(db, clicks):
        clicked = "[e.doc FOR e IN events] AS hits"
        joined = with_rebuilt_pages(log, f"(SELECT * REPLACE ({clicked}) FROM {joined})", where)
    names = ("query", "hits", "teams", "events", "session", "time", "group", "source", "params", "line")
    return select_searches(joined, where, id="raw.search", **{name: f'raw."{name}"' for name in names})


def _texts_apart(db: Database, records: Table) -> Table:
    """Some sites keep one search id while the text changes.

    A record goes to the search that has its text, or else to the latest before it.
    """
    listing = (
        f"(FROM {records} WHERE type = 'search' AND search IS NOT NULL AND len(hits) IS DISTINCT FROM 0)"
    )
    texts = stored(
        db,
        f"""SELECT search, query AS text, min(time) AS since FROM {listing}
        SEMI JOIN (SELECT search FROM {listing} GROUP BY search HAVING count(*) > 1) USING (search)
        WHERE query IS NOT NULL GROUP BY search, query QUALIFY count(*) OVER (PARTITION BY search) > 1""",
    )
    nearest = "(text IS DISTINCT FROM query, since > time, abs(epoch_us(time) - epoch_us(since)), text)"
    keys = f"""SELECT line, arg_min(hash(search, text), {nearest}) AS key
        FROM {records} JOIN {texts} USING (search) GROUP BY line"""
    return with_keys(records, stored(db, keys)) if count(db, texts) else records


def _with_search_keys(db: Database, records: Table) -> Table:
    """Give a key to each search without an id, and to the impressions that follow it.

    An impression with a query that follows no search is one itself. So is a click, in a log of nothing else.
    """
    only_clicks = not count(db, f"{records} WHERE type IN ('search', 'impression')")
    keyed = f"""(SELECT * REPLACE (coalesce(search, CASE
        WHEN type = 'search' THEN hash(query, session, coalesce(epoch_us(time), line))
        WHEN {only_clicks} AND query IS NOT NULL THEN {_OWN_KEY} END) AS search)
        FROM {records} WHERE type IN ('search', 'impression', 'click'))"""
    loose = f"(SELECT line, session, time, query FROM {keyed} WHERE search IS NULL AND type = 'impression')"
    if not count(db, loose):
        return keyed
    asked = f"""(SELECT search, session, time AS since, query AS text FROM {keyed} WHERE type = 'search')"""
    keys = f"""
        SELECT line, CASE WHEN {_SOON} AND coalesce(query = text, true) THEN search
            WHEN query IS NOT NULL THEN {_OWN_KEY.replace("session", "late.session")} END AS key
        FROM {loose} AS late ASOF LEFT JOIN {asked} AS early
            ON late.session = early.session AND time >= since"""
    return with_keys(keyed, stored(db, keys))


def _searches(records: Table) -> str:
    """A row for each search. Its hits are those that it lists, or else its impressions."""
    asked, listing = "FILTER (type = 'search')", "FILTER (type = 'search' AND len(hits) > 0)"
    others = "FILTER (type <> 'search' AND query IS NOT NULL)"
    return f"""
        WITH searches AS (
            SELECT search, coalesce(min(query) {listing}, max(query) {asked}, max(query) {others}) AS query,
                coalesce(min(params) {asked}, min(params) {others}) AS params,
                coalesce(min(time) {asked}, min(time)) AS time, min(line) AS line, min(session) AS session,
                min("group") AS "group", min(source) AS source, count(*) {asked} AS asked,
                count(*) {listing} AS lists, count(*) FILTER (type = 'impression') AS runs,
                bool_or(len(hits) = 0) AS found_nothing
            FROM {records} GROUP BY search),
        pieces AS NOT MATERIALIZED (
            SELECT search, line, time, hits, ranks, teams, if(lists > 0, lists, runs) AS pieces
            FROM (FROM {records} WHERE len(hits) > 0)
            JOIN (SELECT search, lists, runs FROM searches) USING (search)
            WHERE (type = 'search') = (lists > 0)),
        pages AS (
            SELECT search, hits, teams, 1 AS used FROM pieces WHERE pieces = 1
            UNION ALL {_merged("(FROM pieces WHERE pieces > 1)")})
        SELECT search, query, time, params, line, session, "group", source, asked > 0 AS asked, teams,
            coalesce(hits, if(found_nothing, [], NULL)) AS hits,
            greatest(asked - if(lists > 0, used, 1), 0) AS repeats
        FROM pages RIGHT JOIN searches USING (search)"""


def _merged(pieces: Table) -> str:
    """The pieces of each search as one page, on which each document keeps its first place.

    A piece that has another document at a rank which is taken is some other list, such as a category's.
    """
    return f"""
        SELECT search, [r[5] FOR r IN results], if(drafted, [r[6] FOR r IN results], NULL), used FROM (
            SELECT search, list_sort(list((rank, time, line, place, doc, team))) AS results,
                count(team) > 0 AS drafted, count(DISTINCT line) AS used
            FROM (
                FROM (
                    SELECT *, row_number() OVER its_doc > 1 AS seen,
                        rank IS NOT NULL AND doc <> first(doc) OVER its_rank AS taken
                    FROM (
                        SELECT search, time, line, unnest(hits) AS doc, unnest(ranks) AS rank,
                            unnest(teams) AS team, generate_subscripts(hits, 1) AS place FROM {pieces})
                    WINDOW its_doc AS (PARTITION BY search, doc ORDER BY time, line, place),
                        its_rank AS (PARTITION BY search, rank ORDER BY time, line))
                QUALIFY NOT bool_or(taken) OVER (PARTITION BY line) AND NOT seen)
            GROUP BY search)"""


def _clicks(log: SearchLog, searches: Table, clicks: Table) -> Table:
    """The `events` of each search that has a click, and the `ranks` that the log gives for them."""
    db = log.db
    loose = f"(SELECT line, session, time, doc FROM {clicks} WHERE search IS NULL)"
    if count(db, loose):
        clicks = with_keys(clicks, stored(db, _keys_of_clicks(searches, loose)))
    log.remove("clicks outside a search", "clicks", count(db, f"{clicks} WHERE search IS NULL"))
    once = stored(
        db,
        f"""SELECT search, doc, time, min(rank) AS rank, min(line) AS line, max(value) AS dwell,
            count(*) AS times
        FROM {clicks} WHERE search IS NOT NULL GROUP BY search, doc, time""",
    )
    log.remove("repeated clicks", "clicks", row(db, f"SELECT sum(times - 1) FROM {once}")[0])
    log.add_orphans(f"SELECT search, time, 1 AS clicks FROM {once} ANTI JOIN {searches} USING (search)")
    click = event("'click'", "c[4]", "c[5]", "c[1]")

    def listed(part: Table) -> str:
        made = "list_sort(list((time, rank, line, doc, dwell)))"
        return f"""SELECT search, [{click} FOR c IN made] AS events, [c[2] FOR c IN made] AS ranks
            FROM (SELECT search, {made} AS made FROM {part} GROUP BY search)"""

    return stored_in_parts(db, once, "search", listed)


def _keys_of_clicks(searches: Table, clicks: Table) -> str:
    """A click goes to its session's latest search that showed it. In a log without hits, any will do."""
    return f"""
        WITH shown AS (
            FROM (SELECT search, session, time AS since, unnest(hits) AS doc FROM {searches})
            SEMI JOIN {clicks} USING (session, doc)),
        unlisted AS (
            SELECT search, session, time AS since FROM {searches}
            WHERE NOT EXISTS (FROM {searches} WHERE hits IS NOT NULL))
        SELECT line, search AS key FROM {clicks} AS late ASOF JOIN shown AS early
            ON late.session = early.session AND late.doc = early.doc AND time >= since WHERE {_SOON}
        UNION ALL SELECT line, search FROM {clicks} AS late ASOF JOIN unlisted AS early
            ON late.session = early.session AND time >= since WHERE {_SOON}"""
