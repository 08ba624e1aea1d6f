"""Traffic that is plainly mechanical. Each function gives a SELECT of the `row` of such searches.

They read a table with the TRAITS of `cleaning`. Only the first rule applies to rehearsals, which are
mechanical by design.
"""

from esltr.logs.database import Database, Table, repeated

QUICKEST_CLICK_MS = 500
"""Nobody receives a page, reads it and clicks a result in less."""
BURST_SESSIONS, BURST_GROWTH, BURST_AGREEMENT = 30, 5, 0.9
EXCEPTIONAL = 0.25
"""A sign marks robots only while it is rarer than this. A common one comes from how the log is kept."""


def long_sessions(db: Database, searches: Table, most: int) -> str:
    """The searches of sessions that have more than `most`."""
    long = repeated(db, f"SELECT session FROM {searches} WHERE session IS NOT NULL", most)
    return f"SELECT row FROM {searches} WHERE session IN (FROM {long})"


def instant_clicks(searches: Table) -> str:
    """The searches with a click that came sooner than a person's can."""
    return f"SELECT row FROM {searches} WHERE instant AND NOT rehearsal"


def bursts(db: Database, searches: Table) -> str:
    """The searches of an hour in which a query suddenly had many sessions, all with the same clicks.

    The query has BURST_GROWTH times the searches that its usual share of the site's traffic would give it.
    A query in the news has that too, but its searchers differ. Here one `choice` of clicks explains the share
    BURST_AGREEMENT of the growth. What is usual comes from the hours in which that choice was not so common.
    """
    timed = f"""(SELECT *, date_trunc('hour', time) AS hour FROM {searches}
        WHERE time IS NOT NULL AND NOT rehearsal)"""
    # A burst needs many equal choices in an hour. A cell has its query's key in its upper half.
    cell = "(query_key >> 32 << 32) + (hash(epoch_us(time) // 3600000000, choice) >> 32)"
    crowds = repeated(db, f"SELECT {cell} FROM {searches} WHERE choice IS NOT NULL", BURST_SESSIONS - 1)
    return f"""
        WITH busy AS (
            SELECT hour, query_key, choice, count(*) AS times FROM {timed}
            WHERE query_key >> 32 IN (SELECT key >> 32 FROM {crowds}) GROUP BY ALL),
        site AS (
            SELECT hour, count(*) AS of_site, sum(of_site) OVER () AS site_total FROM {timed} GROUP BY hour),
        peaks AS (
            SELECT *, sum(times) OVER (PARTITION BY query_key, hour) AS of_query,
                sum(times) OVER (PARTITION BY query_key) AS query_total,
                sum(times) OVER (PARTITION BY choice) AS choice_total
            FROM busy QUALIFY times >= {BURST_SESSIONS} AND choice IS NOT NULL),
        compared AS (
            SELECT *, query_total - sum(of_query) OVER same AS query_usually,
                (of_site - of_query + 1)
                    / nullif(site_total - sum(of_site) OVER same - query_usually, 0) AS scale,
                scale * (query_usually + 1) AS expected,
                scale * (choice_total - sum(times) OVER same) AS expected_times
            FROM peaks JOIN site USING (hour) WINDOW same AS (PARTITION BY choice))
        SELECT row FROM {timed} SEMI JOIN (
            FROM compared WHERE of_query >= {BURST_GROWTH} * expected
                AND times - expected_times >= {BURST_AGREEMENT} * (of_query - expected))
            USING (hour, choice)"""


def whole_sessions(searches: Table, signs: Table) -> str:
    """The searches of each session that has one of the rows `signs`, unless such rows are common.

    They are common if they are so both in the average hour and for the average query. So no robot hides by
    being busy, unless it is busy everywhere.
    """
    clicked = f"""(SELECT *, (row IN (FROM {signs}))::INTEGER AS sign FROM {searches}
        WHERE choice IS NOT NULL AND NOT rehearsal)"""
    by_hour, by_query = (
        f"(SELECT avg(share) FROM (SELECT avg(sign) AS share FROM {clicked} GROUP BY {key}))"
        for key in ("date_trunc('hour', time)", "query_key")
    )
    sessions = f"SELECT session FROM {searches} SEMI JOIN {signs} USING (row)"
    return f"""SELECT row FROM {searches} WHERE (row IN (FROM {signs}) OR session IN ({sessions}))
        AND least({by_hour}, {by_query}) < {EXCEPTIONAL}"""
