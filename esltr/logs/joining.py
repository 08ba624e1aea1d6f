"""From records of searches, impressions and clicks to a row for each search.

They are joined by the search's id. A record without one goes to a search of its session, by their times.
"""

from collections import Counter

from esltr.logs.database import (
    Database,
    Table,
    count,
    drop,
    row,
    stored,
    stored_in_parts,
    with_keys,
)
from esltr.logs.gathering import gather_searches
from esltr.logs.rebuilding import with_rebuilt_pages
from esltr.logs.records import Records
from esltr.logs.searchlog import SearchLog, event, select_searches

MINUTES = 30
"""An impression or a click without a search id comes at most this long after its search."""

_SOON = f"time <= since + INTERVAL {MINUTES} MINUTES"
_OWN_KEY = "hash(query, session, if(session IS NULL, coalesce(epoch_us(time), line), NULL))"


def join_records(log: SearchLog, found: Records, where: str) -> str:
    """A SELECT of the searches. Conversions are left with the log, to be credited once all files are read."""
    db, records = log.db, found.rows
    kinds = "('search', 'impression', 'click')"
    log.conversions.append(stored(db, f"FROM {records} WHERE type NOT IN {kinds}"))
    types, loose = _census(db, records)
    apart = _texts_apart(db, records) if types["search"] > loose["search"] else records
    keyed = _with_own_keys(apart, not types["search"] + types["impression"])
    placed = f"(FROM {keyed} WHERE search IS NOT NULL)"
    if loose["impression"]:
        placed = f"({placed} UNION ALL BY NAME FROM {_placed_impressions(log, keyed)})"
    searches = gather_searches(log, placed, max(types["search"], types["impression"]), found.absent)
    no_pages = not count(db, f"{searches} WHERE hits IS NOT NULL")
    params = "params" if log.params else log.params_sql({})
    known = f"""(SELECT * EXCLUDE (ranks) REPLACE ({params} AS params) FROM {searches}
        WHERE asked > 0 OR query IS NOT NULL AND (hits IS NOT NULL OR {no_pages}))"""
    clicks = _clicks(log, known, f"(FROM {keyed} WHERE type = 'click')", no_pages)
    drop(db, found.stored)
    joined = f"(FROM {known} LEFT JOIN {clicks} USING (search))"
    if no_pages and count(db, clicks):
        clicked = "[e.doc FOR e IN events] AS hits"
        joined = with_rebuilt_pages(log, f"(SELECT * REPLACE ({clicked}) FROM {joined})", where)
    names = ("query", "hits", "teams", "events", "session", "time", "group", "source", "params", "line")
    return select_searches(joined, where, id="raw.search", **{name: f'raw."{name}"' for name in names})


def _census(db: Database, records: Table) -> tuple[Counter[str], Counter[str]]:
    """The records of each type, and those of them without a search id."""
    found = db.execute(f"SELECT type, count(*), count(search) FROM {records} GROUP BY type").fetchall()
    return (
        Counter({type: rows for type, rows, _ in found}),
        Counter({type: rows - named for type, rows, named in found}),
    )


def _texts_apart(db: Database, records: Table) -> Table:
    """Some sites keep one search id while the text changes.

    A record goes to the search that has its text, or else to the latest before it.
    """
    listing = f"(FROM {records} WHERE type = 'search' AND search IS NOT NULL AND length IS DISTINCT FROM 0)"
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


def _with_own_keys(records: Table, only_clicks: bool) -> Table:
    """Give a key to each search without an id. In a log of nothing but clicks, those are the searches."""
    return f"""(SELECT * REPLACE (coalesce(search, CASE
        WHEN type = 'search' THEN hash(query, session, coalesce(epoch_us(time), line))
        WHEN {only_clicks} AND query IS NOT NULL THEN {_OWN_KEY} END) AS search)
        FROM {records} WHERE type IN ('search', 'impression', 'click'))"""


def _placed_impressions(log: SearchLog, records: Table) -> Table:
    """The impressions without a key, each with that of the search which it follows.

    An impression with a query that follows no search is one itself.
    """
    db = log.db
    loose = f"(SELECT * EXCLUDE (search) FROM {records} WHERE type = 'impression' AND search IS NULL)"
    tied = "if(session IS NULL, NULL, hash(session)) AS tie"
    keys = stored(
        db,
        f"""SELECT line, CASE WHEN {_SOON} AND coalesce(query = text, true) THEN search ELSE own END AS search
        FROM (
            SELECT line, time, query, {tied}, if(query IS NULL, NULL, {_OWN_KEY}) AS own FROM {loose}) AS late
        ASOF LEFT JOIN (
            SELECT search, time AS since, query AS text, {tied} FROM {records} WHERE type = 'search') AS early
            ON late.tie = early.tie AND time >= since""",
    )
    log.remove("impressions outside a search", "rows", count(db, f"{keys} WHERE search IS NULL"))
    return f"(FROM {loose} JOIN {keys} USING (line) WHERE search IS NOT NULL)"


def _clicks(log: SearchLog, searches: Table, clicks: Table, any_page: bool) -> Table:
    """The `events` of each search that has a click, and the `ranks` that the log gives for them."""
    db, total = log.db, count(log.db, clicks)
    loose = f"(SELECT line, session, time, doc FROM {clicks} WHERE search IS NULL)"
    if count(db, loose):
        clicks = with_keys(clicks, stored(db, _keys_of_clicks(searches, loose, any_page)))
    once = stored(
        db,
        f"""SELECT search, doc, time, min(rank) AS rank, min(line) AS line, max(value) AS dwell,
            count(*) AS times
        FROM {clicks} WHERE search IS NOT NULL GROUP BY search, doc, time""",
    )
    placed, distinct = row(db, f"SELECT coalesce(sum(times), 0), count(*) FROM {once}")
    log.remove("clicks outside a search", "clicks", total - placed)
    log.remove("repeated clicks", "clicks", placed - distinct)
    log.add_orphans(f"SELECT search, time, 1 AS clicks FROM {once} ANTI JOIN {searches} USING (search)")
    click = event("'click'", "c[4]", "c[5]", "c[1]")

    def listed(part: Table) -> str:
        made = "list_sort(list((time, rank, line, doc, dwell)))"
        return f"""SELECT search, [{click} FOR c IN made] AS events, [c[2] FOR c IN made] AS ranks
            FROM (SELECT search, {made} AS made FROM {part} GROUP BY search)"""

    return stored_in_parts(db, once, "search", listed)


def _keys_of_clicks(searches: Table, clicks: Table, any_page: bool) -> str:
    """A click goes to its session's latest search that showed it. With `any_page`, any search will do."""
    tie, docs = ("hash(session)", "NULL") if any_page else ("hash(session, doc)", "unnest(hits)")
    late = f"(SELECT line, time, {tie} AS tie FROM {clicks} WHERE session IS NOT NULL)"
    return f"""
        WITH shown AS (
            SELECT search, since, {tie} AS tie
            FROM (SELECT search, session, time AS since, {docs} AS doc FROM {searches}))
        SELECT line, search AS key FROM {late} AS late
        ASOF JOIN (FROM shown SEMI JOIN {late} USING (tie)) AS early ON late.tie = early.tie AND time >= since
        WHERE {_SOON}"""
