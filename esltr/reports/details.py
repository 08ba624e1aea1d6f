"""The queries behind a verdict."""

from dataclasses import dataclass

import pyarrow as pa

from esltr.logs.database import Database, literals, row
from esltr.logs.parts import Parts
from esltr.stats.counts import Design

TOP_QUERIES = 6


@dataclass(frozen=True)
class QueryScore:
    """The searches of one query that each team won."""

    query: str
    wins_a: int
    wins_b: int
    ties: int


def tally_queries(kept: Parts) -> None:
    queries = kept.each(
        "queries",
        """SELECT arm, coalesce(query_text, '') AS query, count(*) FILTER (lead > 0) AS wins_a,
            count(*) FILTER (lead < 0) AS wins_b, count(*) FILTER (lead = 0) AS ties
        FROM part WHERE lead IS NOT NULL GROUP BY ALL""",
    )
    kept.db.execute(f"CREATE TABLE queries AS FROM {queries.summed('wins_a', 'wins_b', 'ties')}")


def best_queries(db: Database, arm: int, side: int) -> list[QueryScore]:
    """Return the queries where `a` (side 1) or `b` (side -1) won the most searches more than it lost."""
    found = db.execute(f"""SELECT * EXCLUDE (arm) FROM queries
        WHERE arm = {arm} AND (wins_a - wins_b) * {side} > 0
        ORDER BY abs(wins_a - wins_b) DESC, wins_a + wins_b, query LIMIT {TOP_QUERIES}""")
    return [QueryScore(*each) for each in found.fetchall()]


def all_queries(db: Database, design: Design) -> list[pa.RecordBatch]:
    """Return each query's score in at least one batch, so that a file of them has its header."""
    names = [(arm.name, *(arm.rankers if arm.is_pair else ("", ""))) for arm in design.arms]
    group, a, b = (f"({literals(each[at] for each in names)})[arm + 1]" for at in range(3))
    found = db.sql(f"""SELECT {group} AS "group", {a} AS a, {b} AS b, * EXCLUDE (arm) FROM queries
        ORDER BY arm, wins_a - wins_b, query""").to_arrow_table()
    return found.to_batches() or [pa.RecordBatch.from_pylist([], found.schema)]


def query_text(db: Database, number: int) -> str:
    """Return a spelling of the query that the statistics know by this number."""
    return row(db, f"SELECT min(query_text) FROM facts WHERE query_number = {number}")[0] or ""
