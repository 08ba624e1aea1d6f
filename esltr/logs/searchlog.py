"""The search log: the one table that every click format is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from esltr.core.files import Json
from esltr.core.settings.labels import LogFormat
from esltr.logs.database import Database, identifier, literal

MAX_HITS = 10_000

COLUMNS = {
    "query": "VARCHAR",  # as typed
    "hits": "VARCHAR[]",  # in the order shown; null at the ranks of a page that the searcher skipped
    "clicks": "VARCHAR[]",  # in the order clicked; never null
    "dwell": "DOUBLE[]",  # seconds for each click; a null list or element is unknown
    "session": "VARCHAR",  # null: the search is a session of its own
    "time": "TIMESTAMP",  # UTC
    "group": "VARCHAR",
    "teams": "VARCHAR[]",  # for each hit; a null list where the search was not interleaved
    "params": "VARCHAR",  # the declared template parameters as a JSON object, keys sorted
    "line": "BIGINT",  # puts searches of one time in order, where the view's order is not the file's
    # Only the gateway's log has the rest.
    "experiment": "VARCHAR",
    "weights": "UTINYINT[]",  # what a click on each hit counts for; a null list where all count alike
    "pages": "INTEGER",  # how many different pages were served
    "fallback": "VARCHAR",  # why the control was served for a page, in place of the group's ranking
    "latency": "STRUCT(ranker VARCHAR, ms DOUBLE)[]",  # of every request but the reloads
}

type Params = Mapping[str, str | int | float]


@dataclass(frozen=True)
class Removal:
    """A line of the ledger."""

    rule: str
    unit: str
    count: int


@dataclass
class SearchLog:
    """An open log. The view `searches` of `db` has the COLUMNS, and may parse the files at each scan."""

    db: Database
    scratch: Path
    format: LogFormat
    params: Params
    removed: list[Removal] = field(default_factory=list)
    """What the readers left out, by rule."""
    experiments: list[Json] = field(default_factory=list)
    """The gateway's `experiment` lines: one for each fingerprint, the oldest first."""

    def remove(self, rule: str, unit: str, count: int | None) -> None:
        earlier = sum(line.count for line in self.removed if (line.rule, line.unit) == (rule, unit))
        self.removed = [line for line in self.removed if (line.rule, line.unit) != (rule, unit)]
        self.removed.append(Removal(rule, unit, earlier + (count or 0)))

    def enter(self, ledger: Mapping[tuple[str, str], int]) -> None:
        """Add a count for each rule and unit."""
        for (rule, unit), count in ledger.items():
            self.remove(rule, unit, count)

    def count(self, rule: str) -> int:
        """How much a rule removed, such as `orphan clicks`."""
        return sum(line.count for line in self.removed if line.rule == rule)

    def release(self, kept: str) -> None:
        """Free the memory of every table but this one. `searches` cannot be scanned again."""
        for (table,) in self.db.execute("SELECT table_name FROM duckdb_tables()").fetchall():
            if table != kept:
                self.db.execute(f"DROP TABLE {identifier(table)}")

    @property
    def ledger(self) -> list[Removal]:
        """The rules that removed something."""
        return [line for line in self.removed if line.count]

    @property
    def shuffle_groups(self) -> set[str]:
        """The groups whose results were shown in random order."""
        groups = [group for line in self.experiments for group in line.get("groups", ())]
        return {*self.format.shuffle_groups, *(g["name"] for g in groups if g.get("kind") == "shuffle")}

    def params_sql(self, values: Mapping[str, str]) -> str:
        """SQL for the column `params`, from SQL for the text of those that the log has."""
        fields = []
        for name, default in sorted(self.params.items()):
            value = f"coalesce(nullif(trim({values.get(name, 'NULL')}), ''), {literal(default)})"
            if not isinstance(default, str):
                number = f"as_number({value}, {literal(name)})"
                value = f"if({number} % 1 = 0, to_json({number}::HUGEINT), to_json({number}))"
            fields.append(f"{literal(name)}, {value}")
        return f"json_object({', '.join(fields)})" if fields else "'{}'"


def select_searches(source: str, where: object, faults: Mapping[str, str] = {}, /, **given: str) -> str:
    """A SELECT of all COLUMNS from `source`: the SQL given for some, and null for the others.

    `faults` has a condition on those columns for each thing that no search may have. They are checked in a
    WHERE, since a CASE would copy the lists.
    """
    limits = {
        f"len({name}) > {MAX_HITS}": f"len({name}), ' {name}. The limit is {MAX_HITS:,}'"
        for name in ("hits", "clicks")
    }
    search = f"{literal(f'{where}: the search for ')}, to_json(left(query, 80)), ' has '"
    checks = [
        f"WHEN {condition} THEN error(concat({search}, {message}))"
        for condition, message in (limits | {test: literal(what) for what, test in faults.items()}).items()
    ]
    given["clicks"] = f"coalesce({given.get('clicks', 'NULL')}, [])"
    columns = [f"({given.get(name, 'NULL')})::{kind} AS {identifier(name)}" for name, kind in COLUMNS.items()]
    return f"""SELECT * FROM (SELECT {", ".join(columns)} FROM {source} AS source)
        WHERE CASE {" ".join(checks)} ELSE true END"""
