"""What each guardrail is given, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from esltr.core.settings.report import ReportSettings
from esltr.stats.counts import Column, Counted, Rows
from esltr.stats.decision import Decision
from esltr.stats.evidence import Evidence
from esltr.stats.matching import matched

ONE_LOOK = 1.96

type State = Literal["passed", "open", "failed"]
type Finding = tuple[State, str, float | None] | None
"""The state, a sentence on what was found, and the growth that would settle it. None if it does not apply."""


@dataclass(frozen=True)
class Rivalry:
    """A ranker that might be shipped, and the one that it would replace."""

    test: Counted
    settings: ReportSettings
    decision: Decision
    ranker: str
    base: str
    alpha: float

    @cached_property
    def alone(self) -> tuple[Rows, Rows] | None:
        """The sessions that saw only the ranker, and those that saw only the base, if they overlap."""
        return (self._matched[0][0], self._matched[1][0]) if self._matched else None

    def shares(self, measure: str) -> list[float]:
        """Return the shares of searches with this measure, for the ranker alone and for the base alone."""
        return [
            float(weights @ rows[measure] / (weights @ rows["searches"])) for rows, weights in self._matched
        ]

    @cached_property
    def _matched(self) -> list[tuple[Rows, Column]]:
        arms = (self.test.design.alone(name) for name in (self.ranker, self.base))
        groups = [self.test.tally.judged[at] for at in arms if at is not None]
        weights = matched(*groups) if groups[1:] else ()
        return (
            list(zip(groups, weights, strict=True)) if weights and all(each.any() for each in weights) else []
        )


def is_suspect(found: Evidence) -> bool:
    """Whether an ordinary 95% interval shows that `a` is behind."""
    return (found.whole.delta or 0) < -ONE_LOOK * found.whole.error
