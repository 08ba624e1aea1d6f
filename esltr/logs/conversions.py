"""Conversions that come apart from their search, as a purchase does pages later or from the site's back end.

Each goes to its session's last click on the document. Without such a click it goes to the search that it
names, if that showed the document: a result can go into the cart straight from the page.
"""

from esltr.logs.database import Table, count, drop, stored, stored_in_parts
from esltr.logs.searchlog import SearchLog, event, ranked

_KEY = "hash(id, session)"
"""Some sites number their searches anew in each session."""


def with_conversions(log: SearchLog, searches: Table) -> Table:
    """The searches, with the log's `conversions` among their events.

    Those are tables of `type`, `search` (a hashed id), `session`, `time`, `doc`, `value` and `order`.
    """
    if not log.conversions:
        return searches
    db = log.db
    columns = 'type::VARCHAR AS type, search, session, time, doc, value, "order"'
    sent = stored(db, " UNION ALL ".join(f"SELECT {columns} FROM {table}" for table in log.conversions))
    if not count(db, sent):
        return searches
    related = stored(db, _related(searches, sent))
    credited = stored(db, _credited(related, sent, log.format.conversion_hours))
    once = stored(db, _once(credited))
    total, placed, kept = (count(db, table) for table in (sent, credited, once))
    log.remove("conversions that follow no click", "conversions", total - placed)
    log.remove("conversions sent again", "conversions", placed - kept)
    conversion = event("c[2]", "c[3]", "c[4]", "c[1]")
    listed = f"[{conversion} FOR c IN list_sort(list((time, type, doc, value)))] AS converted"
    lists = stored_in_parts(db, once, "key", lambda part: f"SELECT key, {listed} FROM {part} GROUP BY key")
    drop(db, sent, related, credited, once)
    return f"""(SELECT * EXCLUDE (key, converted)
            REPLACE (list_concat(events, {ranked("converted")}) AS events)
        FROM {searches} LEFT JOIN {lists} ON {_KEY} = key)"""


def _related(searches: Table, sent: Table) -> str:
    """The searches that a conversion may go to. A `visitor` is a session, or a search that has none."""
    return f"""
        SELECT id, {_KEY} AS key, if(session IS NULL, id, hash(session)) AS visitor,
            if(named, hits, NULL) AS hits,
            [{{doc: e.doc, time: coalesce(e.time, time)}} FOR e IN events IF e.type = 'click' AND e.rank > 0]
                AS clicks
        FROM (SELECT *, id IN (SELECT search FROM {sent} WHERE search IS NOT NULL) AS named FROM {searches})
        WHERE named OR len(events) > 0"""


def _credited(related: Table, sent: Table, hours: float) -> str:
    """The conversions that go to a search, with its `key`. A mere date stands for that day's end."""

    def after(conversions: str, causes: str) -> str:
        """The conversions, with the `key` of the latest of these causes where they have none."""
        recent = f"NOT isfinite(since) OR time IS NULL OR time <= since + to_seconds({hours * 3600})"
        return f"""SELECT late.* REPLACE (coalesce(late.key, if({recent}, early.key, NULL)) AS key)
            FROM {conversions} AS late ASOF LEFT JOIN {causes} AS early
                ON late.visitor = early.visitor AND late.doc = early.doc AND latest >= since"""

    return f"""
        WITH named AS (
            SELECT id AS search, key AS page, visitor, hits FROM {related} WHERE hits IS NOT NULL
            WINDOW same AS (PARTITION BY id)
            QUALIFY min(visitor) OVER same = max(visitor) OVER same AND row_number() OVER same = 1),
        conversions AS (
            SELECT * EXCLUDE (visitor, hits), list_contains(hits, doc) AS shown, NULL::UBIGINT AS key,
                coalesce(visitor, if(session IS NULL, NULL, hash(session))) AS visitor,
                coalesce(if(time = time::DATE, time + INTERVAL 1 DAY, time), 'infinity') AS latest
            FROM {sent} LEFT JOIN named USING (search)),
        clicks AS (
            SELECT visitor, click.doc, coalesce(click.time, '-infinity') AS since, max(key) AS key
            FROM (SELECT key, visitor, unnest(clicks) AS click FROM {related})
            SEMI JOIN conversions USING (visitor) GROUP BY ALL),
        after_clicks AS ({after("conversions", "clicks")}),
        from_the_page AS (
            SELECT visitor, doc, coalesce(time, '-infinity') AS since, max(page) AS key FROM after_clicks
            WHERE key IS NULL AND shown GROUP BY ALL)
        FROM ({after("after_clicks", "from_the_page")}) WHERE key IS NOT NULL"""


def _once(credited: Table) -> str:
    """The first of each conversion's copies. They have one order, or without that one visitor and time."""
    return f"""
        SELECT arg_min(key, first) AS key, type, doc, arg_min(value, first) AS value, min(time) AS time
        FROM (SELECT *, (time, key, value) AS first FROM {credited})
        GROUP BY type, doc, if("order" IS NULL, hash(visitor, time), hash("order"))"""
