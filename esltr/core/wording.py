"""Numbers in words, the same in the terminal and on the page."""

import math
from collections.abc import Sequence


def plural(count: int, noun: str) -> str:
    many = noun[:-1] + "ies" if noun.endswith("ry") else noun + ("es" if noun.endswith("ch") else "s")
    return f"{count:,} {noun if count == 1 else many}"


def listed(names: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(names[:-1])} {joint} {names[-1]}" if names[1:] else "".join(names)


def roughly(count: float) -> int:
    """Rounded up to two digits, as befits a projection."""
    step = 10 ** max(0, len(str(int(count))) - 2)
    return int(math.ceil(count / step) * step)


def signed(value: float | None) -> str:
    return "-" if value is None else f"{value:+z.3f}"


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def amount(value: float, sign: str = "") -> str:
    """A sum of money in the log's own currency, with as many decimals as its size calls for."""
    decimals = 0 if abs(value) >= 1000 else 2 if abs(value) >= 0.1 or not value else 3
    return f"{value:{sign}z,.{decimals}f}"


def points(value: float) -> str:
    """A difference of two shares, in percentage points."""
    return f"{100 * value:+z.1f}"


def score(preference: float | None) -> float:
    """`b`'s share of the wins, with ties split. Reports show this, so that a gain is up or to the right."""
    return 0.5 - (preference or 0)


def split(preference: float) -> str:
    """A preference as a score out of 100, such as `52 to 48`."""
    score = round(50 + 100 * abs(preference), 1)
    return f"{score:g} to {100 - score:.10g}"


def between(seconds: tuple[int, int | None]) -> str:
    return f"{seconds[0]} to {seconds[1]} s" if seconds[1] else f"over {seconds[0]} s"
