"""For each search of a log, the little that a report needs. The log is parsed once, for this."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from esltr.core.settings.report import ReportSettings
from esltr.logs.cleaning import SELECT_TRAITS, removals
from esltr.logs.database import Database, Table, literal, literals, row, stored
from esltr.logs.days import rows_of
from esltr.logs.parts import Parts
from esltr.logs.searchlog import SearchLog
from esltr.stats.counts import POSITIONS, Design, Seen

_PAIR_WEIGHT = """least(weights[event.rank],
    nullif(weights[event.rank - 1 + len([1 FOR place IN weights[:event.rank] IF place > 0]) % 2], 0))"""
"""The weight of the upper place of an event's pair. The lower place weighs more only to even out the luck of
the coin, which matters for clicks but adds noise to something as rare as conversions."""


def read_facts(log: SearchLog, settings: ReportSettings) -> Parts:
    """Return the facts of each search. Make the view `facts` of them, and the table `kinds` that counts them.

    Rehearsals and copies are gone. Robots' searches are there, marked as `robot`, to be counted by group.
    """
    db, select = log.db, partial(_facts, settings)
    rest = stored(db, f"SELECT * EXCLUDE (row) FROM ({select(log.unsaved)})")
    log.release(rest)
    days = log.saved("facts", select)
    facts = Parts(db, f"(SELECT rowid::UBIGINT AS row, * FROM {rest})", days)
    if days:
        facts = facts.joined("ANTI", stored(db, f"SELECT id AS row FROM {rows_of(log.reopened)}"), "row")
    facts = facts.joined("LEFT", removals(log, facts.whole, settings.max_session_searches), "row").viewed(
        "SELECT * REPLACE (robot IS true AS robot) FROM part WHERE robot IS NOT false"
    )
    kinds = facts.each(
        "kinds",
        """SELECT experiment, crowded, "group", one, other, count(*) AS searches,
            sum(strays)::BIGINT AS strays, min(time) AS first, max(time) AS last FROM part GROUP BY ALL""",
    )
    db.execute(f"CREATE VIEW facts AS FROM {facts.whole}; CREATE TABLE kinds AS FROM {kinds.whole}")
    log.remove("clicks on documents not shown", "clicks", row(db, "SELECT sum(strays) FROM kinds")[0])
    return facts


def _facts(settings: ReportSettings, searches: Table) -> str:
    """`one` is the team of the first credited hit, and `lead` its clicks less those of the `other`.

    `weighted_lead` is the same with the gateway's weights, where the search has them.
    """
    return f"""WITH placed AS (
            SELECT *, [event FOR event IN events IF event.type = 'click' AND event.rank > 0] AS clicked,
                [team FOR team IN teams IF team <> ''] AS credits, credits[1] AS one FROM {searches}),
        drafted AS (
            SELECT *, [team FOR team IN credits IF team <> one] AS others,
                [{{seconds: click.value, one: nullif(teams[click.rank], '') = one}} FOR click IN clicked]
                    AS visits FROM placed),
        counted AS (
            SELECT *, len([1 FOR visit IN visits IF visit.one]) AS ones,
                len([1 FOR visit IN visits IF NOT visit.one]) AS rivals, others[1] AS other FROM drafted)
        SELECT id AS row, {SELECT_TRAITS}, experiment, "group", one, other,
            len([1 FOR team IN others IF team <> other]) > 0 AS crowded,
            coalesce(len(hits), 0) = 0 AS empty,
            if(len(clicked) > 0, least(clicked[1].rank, {len(POSITIONS)}), NULL)::TINYINT AS first_rank,
            if(pages IS NULL, len(hits) > {settings.page_size or "NULL"}, pages > 1 OR hits[1] IS NULL)
                AS paged,
            if(ones + rivals > 0, ones - rivals, NULL)::INTEGER AS lead,
            list_sum(list_transform(clicked, lambda click, place:
                (2 * visits[place].one::INTEGER - 1) * weights[click.rank]))::INTEGER AS weighted_lead,
            if(len(events) > 0, query, NULL) AS query_text,
            (hash(lower(trim(query))) >> 33)::INTEGER AS query_number,
            len(credits) > ones + rivals AS unclicked_credit, len(clicked)::INTEGER AS clicks,
            len([1 FOR event IN events IF event.type = 'click' AND event.rank IS NULL])::INTEGER AS strays,
            [{{type: event.type, value: event.value, one: nullif(teams[event.rank], '') = one,
                weight: {_PAIR_WEIGHT}}} FOR event IN events IF event.type <> 'click'] AS conversions,
            fallback, latency, visits
        FROM counted"""


def experiments_in(db: Database) -> dict[str | None, int]:
    """Return the number of searches under each fingerprint, with the one that was served last at the end."""
    found = "SELECT experiment, sum(searches) FROM kinds GROUP BY ALL ORDER BY max(last) NULLS FIRST, 1"
    return dict(db.execute(found).fetchall())


def is_among(experiments: Sequence[str | None]) -> str:
    """Return SQL for whether the column `experiment` is one of these."""
    return f"list_contains({literals(each or '' for each in experiments)}, coalesce(experiment, ''))"


def choose(log: SearchLog, experiments: Sequence[str | None]) -> dict[Seen, int]:
    """Count these experiments' searches by their kind, and put the others in the ledger."""
    kinds = log.db.execute(
        'SELECT experiment, crowded, "group", one, other, sum(searches) FROM kinds GROUP BY ALL'
    )
    seen, others = Counter[Seen](), 0
    for experiment, crowded, group, one, other, searches in kinds.fetchall():
        if experiment not in experiments:
            others += searches
        elif crowded:
            log.remove("more than two teams", "searches", searches)
        else:
            seen[group, one, other] += searches
    log.remove("other experiments", "searches", others)
    return seen


def assign(facts: Parts, experiments: Sequence[str | None], design: Design) -> Parts:
    """Return the searches of these experiments that were in the test, each with its `arm`.

    `side` is 1 where `a` has the first credited hit and -1 where `b` has, and the leads become those of `a`.
    """
    kinds = ["(NULL::TEXT, NULL::TEXT, NULL::TEXT, NULL::INTEGER, NULL::TINYINT)"]
    for seen, number in design.arm_of.items():
        arm = design.arms[number]
        side = dict(zip(arm.rankers, (1, -1), strict=True)).get(seen[1] or "") if arm.is_pair else None
        names = ", ".join("NULL" if name is None else literal(name) for name in seen)
        kinds.append(f"({names}, {number}, {side or 'NULL'})")
    arms = f"""(FROM (VALUES {", ".join(sorted(kinds))}) AS arms("group", one, other, arm, side)
        WHERE arm IS NOT NULL)"""
    same = [f'chosen."{name}" IS NOT DISTINCT FROM arms."{name}"' for name in ("group", "one", "other")]
    return facts.viewed(
        f"""SELECT chosen.* REPLACE (coalesce(session, hash(row)) AS session,
                lead * side AS lead, weighted_lead * side AS weighted_lead),
            chosen.session IS NULL AS unnamed, arm, side
        FROM part AS chosen JOIN {arms} AS arms ON {" AND ".join(same)}
        WHERE {is_among(experiments)} AND crowded IS NOT true"""
    )
