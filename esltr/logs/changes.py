"""A page that was asked for again and showed something else, after a write to the index or a fallback.

It starts a search of its own, under a new key. The browser's events still carry the first key, so each goes
to the latest of these searches that had shown its document by the time of the click.
"""

from esltr.logs.database import Database, Table, count, stored, with_keys


def split_changed(db: Database, pages: Table, events: Table) -> tuple[Table, Table]:
    """The pages and the events, each with the key of the version of its search as `search`."""
    changes = stored(db, _changes(pages))
    if not count(db, changes):
        return pages, events
    versions = stored(
        db,
        f"""SELECT line, search, if(since IS NULL, search, hash(search, since)) AS key, time, hits
        FROM (FROM {pages} SEMI JOIN {changes} USING (search))
        ASOF LEFT JOIN (SELECT search AS changed, since FROM {changes})
            ON search = changed AND time >= since""",
    )
    return with_keys(pages, versions), with_keys(events, stored(db, _keys_of(events, versions)))


def _changes(pages: Table) -> str:
    """Each search, and each time `since` which one of its pages has been different."""
    return f"""
        WITH again AS (SELECT search, "from" FROM {pages} GROUP BY ALL HAVING count(*) > 1),
        compared AS (
            SELECT search, time, hits, teams, lag(hits) OVER page AS old_hits,
                lag(teams) OVER page AS old_teams, least(len(hits), len(old_hits)) AS shared
            FROM {pages} SEMI JOIN again USING (search, "from")
            WINDOW page AS (PARTITION BY search, "from" ORDER BY time, shape))
        SELECT DISTINCT search, time AS since FROM compared
        WHERE old_hits IS NOT NULL
            AND (hits[:shared] <> old_hits[:shared] OR teams[:shared] IS DISTINCT FROM old_teams[:shared])"""


def _keys_of(events: Table, versions: Table) -> str:
    """An event goes with the click before it. Two gateways' clocks may differ, so a later page will do."""
    return f"""
        WITH visits AS (
            SELECT line, search, doc, coalesce(max(time) FILTER (type = 'click') OVER visit, time) AS clicked
            FROM {events} SEMI JOIN {versions} USING (search)
            WINDOW visit AS (PARTITION BY search, doc ORDER BY time))
        SELECT line, coalesce(arg_max(key, time) FILTER (time <= clicked), arg_min(key, time)) AS key
        FROM visits JOIN (SELECT search, key, time, unnest(hits) AS doc FROM {versions}) USING (search, doc)
        GROUP BY line"""
