"""What each guardrail is given, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from esltr.core.settings.report import ReportSettings
from esltr.stats.counts import Counted, Rows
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
        one, other = (self.test.design.alone(name) for name in (self.ranker, self.base))
        if one is None or other is None:
            return None
        groups = self.test.tally.judged[one], self.test.tally.judged[other]
        return groups if all(weights.any() for weights in matched(*groups)) else None

    def shares(self, measure: str) -> list[float]:
        """Return the shares of searches with this measure, for the ranker alone and for the base alone."""
        groups = self.alone or ()
        return [
            float(weights @ rows[measure] / (weights @ rows["searches"]))
            for rows, weights in zip(groups, matched(*groups), strict=True)
        ]


def is_suspect(found: Evidence) -> bool:
    """Whether an ordinary 95% interval shows that `a` is behind."""
    return (found.whole.delta or 0) < -ONE_LOOK * found.whole.error
