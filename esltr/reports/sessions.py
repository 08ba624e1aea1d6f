"""What each session did in each group: the table `by_session`, and the rows that are fetched from it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from esltr.core.settings.report import REVENUE, ReportSettings
from esltr.logs.database import Database, count, count_of, literal, literals, make_room, row, stored
from esltr.logs.parts import Parts
from esltr.stats.counts import (
    CONVERSION_POWER,
    HEAVIEST_SESSION,
    NO_TIME,
    POSITIONS,
    Column,
    Design,
    Disturbance,
    Rows,
)

QUIET_SESSIONS = 10
"""A session is also finished after a silence this many times as long as the log's longest session."""
CART = "add_to_cart"
BYTES_A_SESSION = 80
"""What the statistics take, with their copies."""

_DESCRIBED = {
    "searches": "count(*)",
    "empty": count_of("empty"),
    "clicked": "count(first_rank)",
    **{name: count_of(f"first_rank = {rank}") for rank, name in enumerate(POSITIONS, 1)},
    "pageable": count_of("paged IS NOT NULL AND NOT empty"),
    "paged": count_of("paged AND NOT empty"),
    "wins_a": count_of("lead > 0"),
    "wins_b": count_of("lead < 0"),
    "ties": count_of("lead = 0"),
    "first_pick": "sign(sum(side))",
}
"""What the page describes of a session. With `outcome`, the sign of its lead in clicks, these are the
columns of `Tally.sessions`."""

_OTHERS = {
    "lead": "sum(lead)",
    "clicks": "sum(clicks)",
    "strays": "sum(strays)",
    "fallbacks": "count(fallback)",
    "unclicked_credits": count_of("unclicked_credit"),
    "rehearsals": count_of("rehearsal"),
    "unnamed": count_of("unnamed"),
    # The query of the search that did most to the session's outcome.
    "query": "max(abs(coalesce(weighted_lead, lead, clicks))::BIGINT << 31 | query_number) & 2147483647",
}


def fetch_rows(db: Database, sql: str) -> Rows:
    return Rows({name: np.asarray(column) for name, column in db.sql(sql).fetchnumpy().items()})


def make_sessions(assigned: Parts, design: Design, settings: ReportSettings, now: datetime) -> Parts:
    """Return the sessions, and make the view `by_session` of them and the table `going_on` of the unfinished.

    A session belongs to the hour and the period of its first search.
    """
    db = assigned.db
    counts = ", ".join(
        f'coalesce({sql}, 0)::INTEGER AS "{name}"' for name, sql in (_DESCRIBED | _OTHERS).items()
    )
    changes = f"{literals(each.start for each in design.periods[1:])}::TIMESTAMP[]"
    period = f"len([1 FOR change IN {changes} IF change <= first])" if design.periods[1:] else "0"
    sessions = assigned.each(
        "sessions",
        f"""SELECT *, {period}::INTEGER AS period,
            if(epoch_ms(first) >= 0, epoch_ms(first) // 3600000, {NO_TIME})::INTEGER AS hour,
            if(hour < 0, hour, hour // 24) AS day
        FROM (
            SELECT session, arm, robot, min(time) AS first, max(time) AS last, {counts},
                sum(weighted_lead)::INTEGER AS weighted_lead
            FROM part GROUP BY session, arm, robot)""",
    )
    db.execute(f"CREATE VIEW by_session AS FROM {sessions.whole}")
    latest, longest = row(db, "SELECT max(last), max(last - first) FILTER (NOT robot) FROM by_session")
    quiet = min(timedelta(minutes=settings.session_minutes), QUIET_SESSIONS * (longest or timedelta()))
    # A log dated ahead of this clock is judged by its own. A simulator's sessions end when it does.
    db.execute(f"""CREATE TABLE going_on AS
        SELECT DISTINCT session, true AS unfinished FROM by_session
        WHERE last > '{max(now, latest or now) - quiet}' AND rehearsals = 0""")
    return sessions


def conversion_types(assigned: Parts) -> dict[str, int]:
    """Return the number of conversions of each type, the commonest first."""
    types = assigned.each(
        "types",
        """SELECT type, count(*) AS times
        FROM (SELECT unnest(conversions).type AS type FROM part WHERE len(conversions) > 0 AND NOT robot)
        GROUP BY type""",
    )
    return dict(assigned.db.execute(f"FROM {types.summed('times')} ORDER BY times DESC, type").fetchall())


def one_by_one(assigned: Parts, arms: int, goal: str, conversions: Sequence[str]) -> list[Rows]:
    """Return, for each arm, a row for each session that no robot made.

    `outcome` and `weight` are the verdict's. `least` passes over a null, so in a log without weights every
    session has the full one, which gives Chapelle's own statistic. With conversions there are also `goal`,
    `orders` and `revenue`, and the part of each that is credited to each team, as in `orders_a`.
    """
    db, sales, joined, query = assigned.db, "", "", "query"
    if conversions:
        sales = ", coalesce(COLUMNS('^(goal|orders|revenue)'), 0)"
        sold = assigned.each("sales", _sales(goal, conversions))
        joined = f"LEFT JOIN {sold.whole} USING (session, arm)"
        query = "coalesce(selling_query, query)"
    people = f"""
        SELECT arm, unfinished IS NULL AS finished, hour, day, period, {query} AS query,
            searches, empty, clicked, clicks, strays, lead, 1 AS sessions,
            sign(coalesce(weighted_lead, lead)) AS outcome,
            if(wins_a + wins_b + ties > 0, greatest(1, least(abs(weighted_lead), {HEAVIEST_SESSION})), 0)
                ::TINYINT AS weight
            {sales}
        FROM by_session LEFT JOIN going_on USING (session) {joined}
        WHERE NOT robot{" ORDER BY session" if conversions else ""}"""
    make_room(db, BYTES_A_SESSION * count(db, "by_session"))
    return _by_arm(fetch_rows(db, people).columns, arms)


def _by_arm(columns: dict[str, Column], arms: int) -> list[Rows]:
    """Each column is let go as it is split, so that the rows are not in memory twice."""
    arm = columns.pop("arm")
    places = [np.flatnonzero(arm == at) for at in range(arms)]
    split = [Rows({}) for _ in places]
    while columns:
        name, column = columns.popitem()
        for rows, own in zip(split, places, strict=True):
            rows.columns[name] = column[own]
    return split


def as_if_unclicked(db: Database, arm: int, most_searches: int, like: Rows) -> Rows:
    """Return an arm's robot sessions as rows with the columns of `like`, as if they had clicked nothing.

    Overlong sessions are left out, since they are found whatever they click.
    """
    known = f"""SELECT hour, day, period, query, searches, empty, 1 AS sessions FROM by_session
        WHERE robot AND arm = {arm} AND searches <= {most_searches} ORDER BY session"""
    rows = fetch_rows(db, known)
    return Rows(
        {
            name: rows[name] if name in rows else np.zeros(rows.sessions, each.dtype)
            for name, each in like.columns.items()
        }
    )


def _sales(goal: str, conversions: Sequence[str]) -> str:
    """Every conversion but a cart is an order. In a log with nothing but carts, those stand in."""
    ordered = f"type <> '{CART}'" if set(conversions) - {CART} else "true"
    revenue = f"if(type <> '{CART}' AND value > 0 AND isfinite(value), least(value, 1e100), 0)"
    amounts = {
        "goal": revenue if goal == REVENUE else f"(type = {literal(goal)})::INTEGER",
        "orders": f"({ordered})::INTEGER",
        "revenue": revenue,
    }
    sums = []
    for name, amount in amounts.items():
        credit = f"{amount} * coalesce(weight, 1) ** {CONVERSION_POWER}" if name == "goal" else amount
        sums += [f"sum({amount})::DOUBLE AS {name}"]
        sums += [
            f"(sum({credit}) FILTER (team = {side}))::DOUBLE AS {name}_{team}"
            for team, side in (("a", 1), ("b", -1))
        ]
    return f"""
        SELECT session, arm, {", ".join(sums)},
            max(({amounts["goal"]}, {ordered}, {revenue}, query_number))[4] AS selling_query
        FROM (
            SELECT *, side * (2 * one::INTEGER - 1) AS team
            FROM (SELECT session, arm, side, query_number, unnest(conversions, recursive := true)
                FROM part WHERE NOT robot))
        GROUP BY session, arm"""


def kept(found: Sequence[Disturbance], *tables: Parts) -> list[Parts]:
    """Return the tables without robots and the sessions of disturbed hours, and with `unfinished`."""
    hours = (
        f"(arm IN {each.arms} AND hour BETWEEN {each.first_hour} AND {each.last_hour})" for each in found
    )
    disturbed = stored(
        tables[0].db, f"SELECT session, arm FROM by_session WHERE {' OR '.join(hours) or 'false'}"
    )
    return [
        table.joined("ANTI", disturbed, "session, arm")
        .joined("LEFT", "going_on", "session")
        .viewed("FROM part WHERE NOT robot")
        for table in tables
    ]


def patterns(sessions: Parts) -> Rows:
    """Return the sessions, with one row for those that did the same things on the same day."""
    counts = ", ".join(f'"{name}"' for name in _DESCRIBED)
    found = sessions.each(
        "patterns",
        f"""SELECT arm, unfinished IS NULL AS finished, period, day, {counts},
            sign(lead) AS outcome, count(*) AS sessions FROM part GROUP BY ALL""",
    )
    return fetch_rows(sessions.db, f"FROM {found.summed('sessions')} ORDER BY ALL")
