"""The site's business rules."""

from typing import Any

from pydantic import field_validator

from esltr.core.settings import Settings


class RuleSettings(Settings):
    """What the model may not overrule. Each key takes a filter, or several of which one must match."""

    pin: tuple[dict[str, Any], ...] = ()
    """The documents that come first, in the site's own order."""
    bury: tuple[dict[str, Any], ...] = ()
    """The documents that come last in the window."""

    @field_validator("pin", "bury", mode="before")
    @classmethod
    def _one_or_many(cls, filters: object) -> object:
        return (filters,) if isinstance(filters, dict) else filters or ()
