"""For each search of a log, the little that a report needs. The log is parsed once, for this."""

from collections import Counter
from collections.abc import Sequence

from esltr.core.settings.report import ReportSettings
from esltr.logs.cleaning import SELECT_TRAITS, cleaned
from esltr.logs.database import Database, literal, literals, row, stored
from esltr.logs.searchlog import SearchLog
from esltr.stats.counts import POSITIONS, Design, Seen

_PAIR_WEIGHT = """least(weights[event.rank],
    nullif(weights[event.rank - 1 + len([1 FOR place IN weights[:event.rank] IF place > 0]) % 2], 0))"""
"""The weight of the upper place of an event's pair. The lower place weighs more only to even out the luck of
the coin, which matters for clicks but adds noise to something as rare as conversions."""


def read_facts(log: SearchLog, settings: ReportSettings) -> None:
    """Make the view `facts`.

    Rehearsals and copies are gone. Robots' searches are there, marked as `robot`, to be counted by group.
    `one` is the team of the first credited hit, and `lead` its clicks less those of the `other`.
    `weighted_lead` is the same with the gateway's weights, where the search has them.
    """
    log.db.execute("SET preserve_insertion_order = false")
    searches = stored(
        log.db,
        f"""WITH placed AS (
            SELECT *, [event FOR event IN events IF event.type = 'click' AND event.rank > 0] AS clicked,
                [team FOR team IN teams IF team <> ''] AS credits, credits[1] AS one FROM searches),
        drafted AS (
            SELECT *, [team FOR team IN credits IF team <> one] AS others,
                [{{seconds: click.value, one: nullif(teams[click.rank], '') = one}} FOR click IN clicked]
                    AS visits FROM placed),
        counted AS (
            SELECT *, len([1 FOR visit IN visits IF visit.one]) AS ones,
                len([1 FOR visit IN visits IF NOT visit.one]) AS rivals, others[1] AS other FROM drafted)
        SELECT {SELECT_TRAITS}, experiment, "group", one, other,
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
        FROM counted""",
    )
    log.release(searches)
    marked = cleaned(log, searches, settings.max_session_searches)
    log.db.execute(f"CREATE VIEW facts AS FROM {marked} WHERE removed IS NULL OR robot")
    log.remove("clicks on documents not shown", "clicks", row(log.db, "SELECT sum(strays) FROM facts")[0])


def experiments_in(db: Database) -> dict[str | None, int]:
    """Return the number of searches under each fingerprint, with the one that was served last at the end."""
    found = "SELECT experiment, count(*) FROM facts GROUP BY ALL ORDER BY max(time) NULLS FIRST, 1"
    return dict(db.execute(found).fetchall())


def is_among(experiments: Sequence[str | None]) -> str:
    """Return SQL for whether the column `experiment` is one of these."""
    return f"list_contains({literals(each or '' for each in experiments)}, coalesce(experiment, ''))"


def choose(log: SearchLog, experiments: Sequence[str | None]) -> dict[Seen, int]:
    """Make the view `chosen` of these experiments' facts, and count its searches by their kind."""
    kinds = log.db.execute(
        'SELECT experiment, crowded, "group", one, other, count(*) FROM facts GROUP BY ALL'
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
    log.db.execute(f"""CREATE VIEW chosen AS
        SELECT * REPLACE (coalesce(session, hash(row)) AS session), session IS NULL AS unnamed
        FROM facts WHERE {is_among(experiments) if others else "true"} AND crowded IS NOT true""")
    return seen


def assign(db: Database, design: Design) -> None:
    """Make the view `assigned`: the chosen searches that were in the test, each with its `arm`.

    `side` is 1 where `a` has the first credited hit and -1 where `b` has, and the leads become those of `a`.
    """
    db.execute('CREATE TABLE kinds ("group" TEXT, one TEXT, other TEXT, arm INTEGER, side TINYINT)')
    for seen, number in design.arm_of.items():
        arm = design.arms[number]
        side = dict(zip(arm.rankers, (1, -1), strict=True)).get(seen[1] or "") if arm.is_pair else None
        cells = ("NULL" if cell is None else literal(cell) for cell in (*seen, number, side))
        db.execute(f"INSERT INTO kinds VALUES ({', '.join(cells)})")
    same = (f'chosen."{name}" IS NOT DISTINCT FROM kinds."{name}"' for name in ("group", "one", "other"))
    db.execute(f"""CREATE VIEW assigned AS
        SELECT chosen.* REPLACE (lead * side AS lead, weighted_lead * side AS weighted_lead), arm, side
        FROM chosen JOIN kinds ON {" AND ".join(same)}""")
