"""The gateway's log, with each finished day read only once.

A day is read by itself, as if the log had no other, and the result is saved. That is wrong only for the lines
that the day shares with the rest of the log. So those are also read by themselves, to learn what to take
back, and then once more together with the lines that are not yet finished.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path

from esltr.logs.conversions import with_conversions
from esltr.logs.database import Database, stored
from esltr.logs.days import Day, Select, finished_days, made, rows_of, save
from esltr.logs.gateway import FORMAT, read_lines, select_lines, select_served
from esltr.logs.searchlog import SearchLog
from esltr.logs.sharing import shared_lines
from esltr.logs.simulations import simulated_sql


def read_gateway(log: SearchLog, files: Sequence[Path], where: str, others: Sequence[str]) -> str:
    """A SELECT of the searches that are not saved with a finished day. `log.saved` gives those that are.

    `others` are the SELECTs of the log's other searches.
    """

    def compact(db: Database, day: Day, file: Path) -> None:
        save(db, select_lines(log, day.logs), file)

    def alone(days: Sequence[Day], sign: int, name: str, select: Select) -> list[Day]:
        """What a SELECT makes of each day's searches. Its ledger, times the `sign`, is added to the log's."""

        def write(db: Database, day: Day, file: Path) -> None:
            own = SearchLog(db, log.scratch, log.format, log.params)
            lines = f"(SELECT file_row_number AS line, * FROM {day.rows} WHERE esltr = {FORMAT})"
            searches = with_conversions(own, f"({select_served(own, lines, files, where)})")
            save(db, select(searches), file, [astuple(line) for line in own.ledger])

        settings = select("searches"), log.format.conversion_hours, simulated_sql(files)
        days = made(log.db, [day.given(settings) for day in days], name, write)
        ledger = Counter({(line.rule, line.unit): 0 for line in log.removed})  # which keeps their order
        for day in days:
            ledger.update({(rule, unit): sign * count for rule, unit, count in day.note})
        log.enter(ledger)
        return days

    days, rest = finished_days(files, log.scratch)
    lines = stored(log.db, select_lines(log, rest))
    if days:
        days = made(log.db, [day.given(log.params) for day in days], "lines", compact)
        keyed = [f'(SELECT id AS search, session, NULL::VARCHAR AS "order" FROM ({each}))' for each in others]
        shared = shared_lines(log.db, days, [lines, *log.conversions, *keyed])
        log.db.execute(f"INSERT INTO {lines} FROM {rows_of(shared)}")
        log.saved = partial(alone, days, 1)
        log.reopened = alone(shared, -1, "reopened", lambda rows: f"SELECT id FROM {rows}")
    return read_lines(log, lines, files, where)
