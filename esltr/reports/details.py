"""What the verdict hides: the queries behind it, and the time that each ranker takes."""

from dataclasses import dataclass

import pyarrow as pa

from esltr.logs.database import Database, literals
from esltr.stats.counts import Design

TOP_QUERIES = 6


@dataclass(frozen=True)
class QueryScore:
    """In searches."""

    query: str
    wins_a: int
    wins_b: int
    ties: int


@dataclass(frozen=True)
class Latency:
    """In milliseconds, as the gateway logged them."""

    ranker: str
    requests: int
    median: float
    p95: float
    p99: float


def tally_queries(db: Database) -> None:
    db.execute("""CREATE TABLE queries AS
        SELECT arm, coalesce(query, '') AS query, count(*) FILTER (lead > 0) AS wins_a,
            count(*) FILTER (lead < 0) AS wins_b, count(*) FILTER (lead = 0) AS ties
        FROM kept WHERE lead IS NOT NULL GROUP BY ALL""")


def best_queries(db: Database, arm: int, side: int) -> list[QueryScore]:
    """Where `a` (side 1) or `b` (side -1) won the most searches more than it lost."""
    found = db.execute(f"""SELECT * EXCLUDE (arm) FROM queries
        WHERE arm = {arm} AND (wins_a - wins_b) * {side} > 0
        ORDER BY abs(wins_a - wins_b) DESC, wins_a + wins_b, query LIMIT {TOP_QUERIES}""")
    return [QueryScore(*each) for each in found.fetchall()]


def all_queries(db: Database, design: Design) -> list[pa.RecordBatch]:
    """At least one batch, so that a file of them has its header."""
    names = [(arm.name, *(arm.rankers if arm.is_pair else ("", ""))) for arm in design.arms]
    group, a, b = (f"({literals(each[at] for each in names)})[arm + 1]" for at in range(3))
    found = db.sql(f"""SELECT {group} AS "group", {a} AS a, {b} AS b, * EXCLUDE (arm) FROM queries
        ORDER BY arm, wins_a - wins_b, query""").to_arrow_table()
    return found.to_batches() or [pa.RecordBatch.from_pylist([], found.schema)]


def latencies(db: Database, design: Design) -> list[Latency]:
    """From a histogram in tenths of a millisecond, so that memory does not grow with the log."""
    quantiles = ", ".join(f"min(ms) FILTER (so_far >= {share} * requests)" for share in (0.5, 0.95, 0.99))
    found = db.execute(f"""
        WITH histogram AS (
            SELECT timed.ranker, round(timed.ms, 1) AS ms, count(*) AS times
            FROM (SELECT unnest(latency) AS timed FROM chosen) WHERE timed.ms IS NOT NULL GROUP BY ALL)
        SELECT ranker, requests::BIGINT, {quantiles} FROM (
            SELECT *, sum(times) OVER (PARTITION BY ranker ORDER BY ms) AS so_far,
                sum(times) OVER (PARTITION BY ranker) AS requests FROM histogram)
        GROUP BY ranker, requests ORDER BY ranker""").fetchall()
    order = [ranker for arm in design.arms for ranker in arm.rankers]
    return sorted(
        (Latency(*each) for each in found), key=lambda each: [*order, each.ranker].index(each.ranker)
    )
