"""Numbers, flags, lists and times as people spell them. What could be read in two ways is an error."""

from itertools import product

from esltr.core.errors import InputError
from esltr.logs.database import Database, literal, literals, row

MACROS = r"""
CREATE MACRO is_missing(cell) AS
    cell IS NULL
    OR lower(trim(cell)) IN ('', '-', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '\n', '(not set)');
CREATE MACRO refuse(cell, place, advice) AS error(concat(place, ' has ', to_json(left(cell, 80)), advice));
CREATE MACRO as_any_number(cell, place) AS CASE
    WHEN cell IS NULL THEN NULL
    WHEN isfinite(try_cast(cell AS DOUBLE)) THEN try_cast(cell AS DOUBLE)
    WHEN is_missing(cell) THEN NULL
    WHEN regexp_full_match(trim(cell), '-?[1-9]\d{0,2},\d{3}')
        THEN refuse(cell, place, ', where the comma may mark decimals or thousands. Write 1.234 or 1234')
    WHEN regexp_full_match(trim(cell), '-?\d+,\d+') THEN try_cast(replace(cell, ',', '.') AS DOUBLE)
    ELSE refuse(cell, place, ', which is not a plain number') END;
-- Most numbers are ranks, which are too short to be 'inf' or 'nan' and so need only one cast.
CREATE MACRO as_number(cell, place) AS
    coalesce(if(strlen(cell) < 3, try_cast(cell AS DOUBLE), NULL), as_any_number(cell, place));
CREATE MACRO as_flag(cell, place) AS CASE
    WHEN cell IN ('0', 'false') THEN false
    WHEN cell IN ('1', 'true') THEN true
    WHEN is_missing(cell) OR lower(trim(cell)) IN ('false', 'f', 'no', 'n') THEN false
    WHEN lower(trim(cell)) IN ('true', 't', 'yes', 'y', 'x') THEN true
    WHEN try_cast(replace(cell, ',', '.') AS DOUBLE) >= 0 THEN try_cast(replace(cell, ',', '.') AS DOUBLE) > 0
    ELSE refuse(cell, place, ', which is neither true nor false. Write 1 or 0') END;
CREATE MACRO as_list(cell, place) AS CASE
    WHEN coalesce(trim(cell), '') = '' THEN []
    WHEN json_valid(cell) AND starts_with(trim(cell), '[') THEN from_json(cell, '["VARCHAR"]')
    ELSE coalesce(try_cast(cell AS VARCHAR[]), refuse(cell, place, ', which is not a list like ["a", "b"]'))
    END;
-- A data frame makes floats of a column of whole numbers that has a gap. 17.0 is still the id 17.
CREATE MACRO without_point(cell) AS
    if(ends_with(cell, '.0') AND regexp_full_match(cell, '\d+\.0'), cell[:-3], cell);
CREATE MACRO as_id(cell, place) AS CASE
    WHEN cell IS NULL OR cell = '' THEN NULL
    WHEN contains(cell, 'E+') AND regexp_full_match(cell, '\d[.,]\d+E\+\d+')
        THEN refuse(cell, place, ', an id that a spreadsheet has rounded. Export the column as text')
    WHEN contains(cell, ' ') OR ends_with(cell, '.0') THEN nullif(without_point(trim(cell)), '')
    ELSE cell END;
-- Seconds, milliseconds, microseconds or nanoseconds since 1970: their ranges from 1973 on do not meet.
CREATE MACRO from_epoch(number) AS CASE WHEN number BETWEEN 1e8 AND 9e18 THEN make_timestamp((number * CASE
    WHEN number < 1e11 THEN 1e6 WHEN number < 1e14 THEN 1e3
    WHEN number < 1e17 THEN 1 ELSE 1e-3 END)::BIGINT) END;
CREATE MACRO standard_time(cell) AS CASE
    WHEN ends_with(cell, 'Z') THEN try_cast(cell AS TIMESTAMP)
    WHEN instr(cell, '-') = 5 OR instr(cell, '/') = 5
        THEN make_timestamp(epoch_us(try_cast(cell AS TIMESTAMPTZ)))
    ELSE [from_epoch(number) FOR number IN [try_cast(cell AS DOUBLE)]][1] END;
"""

_CLOCKS = (
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M:%S %z",
    ":%H:%M:%S %z",
)
_PLAIN_DATES = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%y", "%d.%m.%Y", "%d-%b-%y", "%d-%b-%Y", "%d/%b/%Y",
    "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%a, %d %b %Y", "%b %d, %Y @",
)  # fmt: skip
_DAY_FIRST = ("%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y")


def time_sql(db: Database, table: str, cell: str, pattern: str | None, where: object) -> str:
    """SQL for the UTC time in the text `cell` of `table`. A time without a zone is in UTC."""
    if pattern:
        parsed = f"try_strptime(trim({cell}), {literal(pattern)})::TIMESTAMP"
    else:
        parsed = f"standard_time({cell})"
        start = f"(FROM {table} LIMIT 2000) AS raw"
        if row(db, f"SELECT bool_or({parsed} IS NULL AND NOT is_missing({cell})) FROM {start}")[0]:
            parsed = _spelled_time(db, table, cell, where)
    advice = "', which is not a known form of time. Give its pattern as log_format.time_format'"
    refused = f"refuse({cell}, {place(where, 'time')}, {advice})"
    return f"coalesce({parsed}, CASE WHEN NOT is_missing({cell}) THEN {refused} END)"


def _spelled_time(db: Database, table: str, cell: str, where: object) -> str:
    """Whether the day or the month comes first is settled by the whole column, or not at all."""

    def parsed(dates: tuple[str, ...]) -> str:
        patterns = literals(date + clock for date, clock in product(dates + _PLAIN_DATES, _CLOCKS))
        return f"coalesce(standard_time(trim({cell})), try_strptime(trim({cell}), {patterns})::TIMESTAMP)"

    by_day, by_month = parsed(_DAY_FIRST), parsed(_MONTH_FIRST)
    days, months, doubtful = row(
        db,
        f"""SELECT count(a), count(b), min(cell) FILTER (a <> b)
        FROM (SELECT {cell} AS cell, {by_day} AS a, {by_month} AS b FROM {table} AS raw)""",
    )
    if days == months and doubtful:
        raise InputError(
            f'in the time "{doubtful}" the day or the month may come first. '
            "Give the pattern as log_format.time_format, such as %d/%m/%Y %H:%M",
            str(where),
        )
    return by_day if days >= months else by_month


def place(where: object, column: str) -> str:
    """SQL for the words that say where a refused cell is."""
    return literal(f"{where}: the column {column}")


def seconds_sql(cell: str, unit: str, where: object) -> str:
    """SQL for a dwell in seconds. A negative one, which some trackers write for none, is unknown."""
    scale = 1000 if unit == "ms" else 1
    return f"nullif(greatest(as_number({cell}, {place(where, 'dwell')}) / {scale}, -1e-9), -1e-9)"
