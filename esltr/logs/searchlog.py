"""The search log: the one table that every click format is read into."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from esltr.core.errors import InputError
from esltr.core.files import Json, to_json
from esltr.core.settings.labels import Days, LogFormat
from esltr.logs.database import Database, Table, drop, identifier, literal, row, stored, union
from esltr.logs.days import Day, Select, rows_of

MAX_HITS = 10_000

EVENT = "STRUCT(type VARCHAR, doc VARCHAR, value DOUBLE, time TIMESTAMP)"
"""What a searcher did with a result. A `click` has its dwell in seconds as its `value`; any other type is a
conversion, which has its amount. A null value or time is unknown. In the log's searches an event also has
the `rank` of its document, from 1, which is null if the search did not show it."""

REHEARSAL = "esltr-"
"""A search whose `source` starts with this was made by esltr's simulator or its /ui page."""

COLUMNS = {
    "id": "UBIGINT",  # a hash of the log's own id for the search, or else of what it did
    "query": "VARCHAR",  # as typed
    "hits": "VARCHAR[]",  # in the order shown; null at the ranks of a page that the searcher skipped
    "events": f"{EVENT}[]",  # the clicks in the order made, then the conversions; never null
    "source": "VARCHAR",
    "session": "VARCHAR",  # null: the search is a session of its own
    "time": "TIMESTAMP",  # UTC
    "group": "VARCHAR",
    "teams": "VARCHAR[]",  # for each hit; a null list where the search was not interleaved
    "params": "VARCHAR",  # the declared template parameters as a JSON object, keys sorted
    "line": "BIGINT",  # puts searches of one time in order, where the table's order is not the file's
    # Only the gateway's log has the rest.
    "experiment": "VARCHAR",
    "weights": "UTINYINT[]",  # what a click on each hit counts for; a null list where all count alike
    "pages": "INTEGER",  # how many different pages were served
    "fallback": "VARCHAR",  # why the control was served for a page, in place of the group's ranking
    "latency": "STRUCT(ranker VARCHAR, ms DOUBLE)[]",  # of every request but the reloads
}

type Params = Mapping[str, object]
type Rebuild = Callable[[Sequence[tuple[str, str]], int], Sequence[Sequence[str]]]
"""Gives the site's first so many hits for each query and its `params`."""


@dataclass(frozen=True)
class Removal:
    """A line of the ledger."""

    rule: str
    unit: str
    count: int


@dataclass(frozen=True)
class Bypass:
    """Searches that the gateway passed to the cluster without entering them in the test."""

    experiment: str | None
    reason: str | None
    count: int


@dataclass
class SearchLog:
    """An open log. Its searches have the COLUMNS, and can be read once."""

    db: Database
    scratch: Path
    format: LogFormat
    params: Params
    days: Days = field(default_factory=Days)
    rebuild: Rebuild | None = None
    rebuilt: int = 0
    """How many searches have a page from `rebuild`, since the log has only their clicks."""
    conversions: list[Table] = field(default_factory=list)
    """The conversions that `logs/conversions.py` has yet to credit to a search."""
    unsaved: Table = ""
    """The searches that are not saved with a finished day of the gateway. Each scan may parse the files."""
    saved: Callable[[str, Select], Sequence[Day]] = lambda name, select: ()
    """Gives what a SELECT makes of the searches of each finished day, which is saved under this name."""
    reopened: Sequence[Day] = ()
    """The `id`s of the saved searches that do not count, as they were read again with other days' lines."""
    removed: list[Removal] = field(default_factory=list)
    """What the readers left out, by rule."""
    experiments: list[Json] = field(default_factory=list)
    """The gateway's `experiment` lines: one for each fingerprint, the oldest first."""
    periods: list[Json] = field(default_factory=list)
    """The `experiment` lines that start an experiment or change its weights or sample, the oldest first."""
    bypasses: list[Bypass] = field(default_factory=list)
    orphans: list[Table] = field(default_factory=list)
    """Tables of the clicks whose search is not in the log: a `search` hash, a `time`, a count of `clicks`."""

    def searches(self) -> Table:
        if not (days := self.saved("searches", lambda rows: f"FROM {rows}")):
            return self.unsaved
        saved = f"(FROM {rows_of(days)} ANTI JOIN (FROM {rows_of(self.reopened)}) USING (id))"
        return union(self.unsaved, saved)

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

    def add_orphans(self, select: str) -> None:
        """Keep and count the clicks whose search is not in the log."""
        self.orphans.append(table := stored(self.db, f"FROM ({select}) WHERE NOT {self.on_other_days}"))
        self.remove("orphan clicks", "clicks", row(self.db, f"SELECT sum(clicks) FROM {table}")[0])

    def release(self, kept: Table) -> None:
        """Free the memory of every table but this one and the orphans."""
        tables = self.db.execute("SELECT table_name FROM duckdb_tables()").fetchall()
        drop(self.db, *(table for (table,) in tables if table not in (kept, *self.orphans)))

    @property
    def on_other_days(self) -> str:
        """SQL for whether a row's `time` is outside the days that count. An unknown time is not."""
        since, until = (literal(day) if day else "NULL" for day in (self.days.since, self.days.until))
        return f"((time::DATE < {since}::DATE OR time::DATE > {until}::DATE) IS true)"

    @property
    def ledger(self) -> list[Removal]:
        """The rules that removed something."""
        return [line for line in self.removed if line.count]

    @property
    def shuffle_groups(self) -> set[str]:
        """The groups whose results were shown in random order."""
        groups = [group for line in self.experiments for group in groups_of(line, Json)]
        named = (str(group.get("name")) for group in groups if group.get("kind") == "shuffle")
        return {*self.format.shuffle_groups, *named}

    def params_sql(self, values: Mapping[str, str]) -> str:
        """SQL for the column `params`, from SQL for the text of those that the log has."""
        fields = [
            f"{literal(name)}, {_param(name, values.get(name, 'NULL'), default)}"
            for name, default in sorted(self.params.items())
        ]
        return f"json_object({', '.join(fields)})" if fields else "'{}'"


def groups_of(experiment: Json, shape: Any) -> list[Json]:
    """The groups of an `experiment` line, which must have this type."""
    try:
        return msgspec.convert(experiment["groups"] or [], list[shape])
    except msgspec.ValidationError as error:
        raise InputError(
            f"an `experiment` line is not as the gateway writes it. In its groups: {error}"
        ) from None


def _param(name: str, text: str, default: object) -> str:
    """SQL for a parameter's value, in the type of its default."""
    listed = isinstance(default, list | tuple)
    usual = literal(to_json(default).decode() if listed else default)
    value = f"coalesce(nullif(trim({text}), ''), {usual})"
    if listed:
        return f"""CASE WHEN NOT starts_with({value}, '[') THEN json_array({value})
            WHEN json_valid({value}) THEN json({value}) ELSE to_json(as_list({value}, {literal(name)})) END"""
    if isinstance(default, str):
        return value
    number = f"as_number({value}, {literal(name)})"
    return f"if({number} % 1 = 0, to_json({number}::HUGEINT), to_json({number}))"


def event(type: str, doc: str, value: str = "NULL", time: str = "NULL") -> str:
    """SQL for an EVENT, from SQL for its parts."""
    return f"{{type: {type}, doc: {doc}, value: ({value})::DOUBLE, time: ({time})::TIMESTAMP}}"


def select_searches(rows: Table, where: object, /, **given: str) -> str:
    """A SELECT of all COLUMNS from `rows`, which is named `raw`: the SQL given for some, and else null."""
    given["events"] = f"coalesce({given.get('events', 'NULL')}, [])"
    columns = [f"({given.get(name, 'NULL')})::{kind} AS {identifier(name)}" for name, kind in COLUMNS.items()]
    limits = {
        f"len({column}) > {MAX_HITS}": f"len({column}), ' {name}. The limit is {MAX_HITS:,}'"
        for column, name in (("hits", "hits"), ("events", "clicks"))
    }
    searches = checked(f"(SELECT {', '.join(columns)} FROM {rows} AS raw)", where, limits)
    id = "coalesce(id, hash(session, time, query, events))"
    return f"SELECT * REPLACE ({id} AS id, {ranked('events')} AS events) FROM {searches}"


def ranked(events: str) -> str:
    """SQL for these events of a search, each with its `rank`."""
    return f"[struct_insert(event, rank := list_position(hits, event.doc)) FOR event IN {events}]"


def checked(searches: Table, where: object, faults: Mapping[str, str]) -> Table:
    """The same searches, but reading one that meets a condition of `faults` raises that fault's message."""
    search = f"{literal(f'{where}: the search for ')}, to_json(left(query, 80)), ' has '"
    cases = (f"WHEN {test} THEN error(concat({search}, {message}))" for test, message in faults.items())
    return f"(FROM {searches} WHERE CASE {' '.join(cases)} ELSE true END)"
