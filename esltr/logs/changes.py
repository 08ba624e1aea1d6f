"""A page that was asked for again and showed something else, after a write to the index or a fallback.

It starts a search of its own, under a new key. The browser's events still carry the first key, so each goes
to the latest of these searches that had shown its document by the time of the click.
"""

from esltr.logs.database import Database, count

_CHANGES = """
    WITH again AS (SELECT search, "from" FROM later GROUP BY ALL HAVING count(*) > 1),
    compared AS (
        SELECT search, time, hits, teams, lag(hits) OVER page AS old_hits, lag(teams) OVER page AS old_teams,
            least(len(hits), len(old_hits)) AS shared
        FROM later SEMI JOIN again USING (search, "from")
        WINDOW page AS (PARTITION BY search, "from" ORDER BY time))
    SELECT DISTINCT search, time AS since FROM compared
    WHERE old_hits IS NOT NULL
        AND (hits[:shared] <> old_hits[:shared] OR teams[:shared] IS DISTINCT FROM old_teams[:shared])"""

_VERSIONS = """
    SELECT line, search, if(since IS NULL, search, hash(search, since)) AS key, time, hits
    FROM (SELECT later.rowid AS line, search, time, hits FROM later SEMI JOIN changes USING (search)) AS pages
    ASOF LEFT JOIN (SELECT search AS changed, since FROM changes) ON search = changed AND time >= since"""

# A check-in goes with the click before it. Two gateways' clocks may differ, so a later page will also do.
_MOVED = """
    WITH visits AS (
        SELECT events.rowid AS line, search, text AS doc,
            coalesce(max(time) FILTER (type = 'click') OVER (PARTITION BY search, text ORDER BY time), time)
                AS clicked
        FROM events SEMI JOIN changes USING (search) WHERE type IN ('click', 'checkin'))
    SELECT line, coalesce(arg_max(key, time) FILTER (time <= clicked), arg_min(key, time)) AS key
    FROM visits JOIN (SELECT search, key, time, unnest(hits) AS doc FROM versions) USING (search, doc)
    GROUP BY line"""


def split_changed(db: Database) -> None:
    """Give the new keys to the pages in `later`, and to their clicks and check-ins in `events`."""
    db.execute(f"CREATE TABLE changes AS {_CHANGES}")
    if count(db, "changes"):
        db.execute(f"""CREATE TABLE versions AS {_VERSIONS};
            UPDATE later SET search = key FROM versions WHERE later.rowid = line;
            UPDATE events SET search = key FROM ({_MOVED}) WHERE events.rowid = line;
            DROP TABLE versions""")
    db.execute("DROP TABLE changes")
