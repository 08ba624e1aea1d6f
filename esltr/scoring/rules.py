"""What a model may not overrule: the documents that a site pins to the top, or buries."""

from dataclasses import dataclass

from esltr.scoring.templates import Template

PINNED_SCORE = 1e38
"""Elasticsearch's `pinned` and `rule` queries give their documents scores above this, and no others."""


@dataclass(frozen=True)
class Rules:
    """Each is a filter. Pinned documents come first, in the site's order, and buried ones come last."""

    pin: Template | None = None
    bury: Template | None = None

    @property
    def filters(self) -> dict[str, Template]:
        return {name: each for name, each in (("pin", self.pin), ("bury", self.bury)) if each}
