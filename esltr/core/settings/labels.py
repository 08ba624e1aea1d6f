"""How click logs are read and turned into judgments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal, get_args

from pydantic import Field

from esltr.core.settings import Settings

Column = Literal[
    "query", "hits", "clicks", "dwell", "conversions", "session", "time", "group", "teams", "source",
    "search", "doc", "rank", "clicked", "team", "add_to_cart", "purchase", "conversion",
    "type", "order", "value", "price", "quantity",
]  # fmt: skip


@dataclass(frozen=True)
class Days:
    """The first and the last day of a log that count, in UTC. None sets no limit."""

    since: date | None = None
    until: date | None = None

    @classmethod
    def of(cls, since: date | str | None = None, until: date | str | None = None) -> Days:
        """From dates, or from texts such as `2025-03-01` and `90d`, which is 90 days before today."""
        days = cls(_day(since), _day(until))
        if days.since and days.until and days.since > days.until:
            raise ValueError(f"since, {days.since}, is after until, {days.until}")
        return days


def _day(given: date | str | None) -> date | None:
    if not isinstance(given, str):
        return given
    if ago := re.fullmatch(r"(\d{1,5})d", given):
        return datetime.now(UTC).date() - timedelta(int(ago[1]))
    try:
        return date.fromisoformat(given)
    except ValueError:
        raise ValueError(f"'{given}' should be a date such as 2025-03-01, or days ago such as 90d") from None


def listed_names(names: str | tuple[str, ...]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


class LogFormat(Settings):
    """How to read a click log that does not explain itself. The layout is told from the columns."""

    columns: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
    """The log's own name for a column or a parameter, such as `doc: sku`, or a list where files differ."""
    events: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
    """The log's own names for `search`, `impression`, `click` and conversions, such as `purchase: paid`."""
    conversion_hours: float = Field(24, gt=0, le=24 * 90)
    """A conversion is credited to its session's last click on the document within this many hours."""
    time_format: str | None = None
    """A `strptime` pattern such as `%d/%m/%Y %H:%M`, for times that could be read in two ways."""
    dwell_unit: Literal["s", "ms"] = "s"
    """The unit of the `dwell` column."""
    click_actions: tuple[str, ...] = Field(("click", "item_click", "product_click"), min_length=1)
    """The values of `action_name` that are clicks on a result, in User Behavior Insights."""
    shuffle_groups: tuple[str, ...] = ("shuffle",)
    """The values of `group` whose results were shown in random order. The gateway's log names its own."""

    def names_of(self, column: str) -> tuple[str, ...]:
        """The names that `columns` gives."""
        return listed_names(self.columns.get(column, ()))

    def check_columns(self, params: Iterable[str]) -> None:
        """Raise a `ValueError` if `columns` maps a name that is neither a column nor one of `params`."""
        known = [*get_args(Column), *params]
        for name in self.columns:
            if name not in known:
                raise ValueError(
                    f"columns: '{name}' is neither a column nor under `params`: {', '.join(known)}"
                )


class LabelSettings(Settings):
    """How clicks become labels."""

    min_dwell: float = Field(5, ge=0)
    """A click with a shorter dwell, in seconds, is removed unless it is its session's last."""
    max_session_searches: int = Field(50, ge=1)
    """A session with more searches is taken for a robot, and removed."""
    min_searches: int = Field(1, ge=1)
    """A query group with fewer searches gets no labels."""
    min_overlap: float = Field(0.5, ge=0, le=1)
    """The share of their results that two spellings must have in common to be one query."""
    max_rank: int = Field(200, ge=1, le=10_000)
    """Results shown below this rank get no labels."""
    half_life_days: float = Field(30, gt=0)
    """The age at which a click counts half in a model's click memory."""
    tolerance: float = Field(1e-4, gt=0)
    """EM stops when no label moves by more than this in a step."""
    seed: int = Field(0, ge=0)
    """Chooses the searches that are held out to score the click model."""
