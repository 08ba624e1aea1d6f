"""The guardrail on orders and revenue, which is passed only once a large loss is ruled out."""

from collections.abc import Iterator
from dataclasses import dataclass

from esltr.stats.counts import Rows
from esltr.stats.decision import FEWEST_TO_PROJECT
from esltr.stats.evidence import Credits, Evidence
from esltr.stats.rivalry import Finding, Rivalry, is_suspect
from esltr.stats.sequence import growth_until

SLIGHT_LOSS = 0.25
"""A sure loss is let through if it is under this share of `report.max_loss`."""


@dataclass(frozen=True)
class Source:
    """The evidence of one design, in which the ranker is `a`."""

    where: str
    seen: Evidence
    least: Evidence
    """The same, less what the ranker may owe to the cap or to interleaving."""

    @property
    def change(self) -> float:
        """The relative change that is seen: a score of 60 to 40 is +50%. It is at most +999%."""
        delta = self.seen.whole.delta or 0
        return min(9.99, (0.5 + delta) / max(0.5 - delta, 1e-9) - 1)


def no_large_loss(rivalry: Rivalry, measure: str) -> Finding:
    """Either interleaving or the groups that run alone may rule a large loss out, and either may show one."""
    alpha, largest = rivalry.alpha, rivalry.settings.max_loss
    if largest == 1 or not any(measure in rows and rows[measure].any() for rows in rivalry.test.tally.judged):
        return None
    sources = list(_sources(rivalry, measure))
    behind = [each.seen for each in sources if each.change < -SLIGHT_LOSS * largest]
    suspect = any(map(is_suspect, behind))

    def failed(growth: float) -> bool:
        return any(each.beyond(0, -1, alpha, growth) for each in behind)

    def passed(growth: float) -> bool:
        bound = (1 - largest) / (2 - largest) - 0.5
        return not suspect and any(each.least.beyond(bound, 1, alpha, growth) for each in sources)

    changes = [f"{each.change:+z.0%} {measure} {each.where}" for each in sources if each.seen.whole.sessions]
    seen = f"Beside {rivalry.base}, {rivalry.ranker} has {' and '.join(changes) or f'no {measure} yet'}."
    if failed(1):
        return "failed", f"{seen} That there is a loss is sure.", None
    if passed(1):
        return "passed", f"{seen} A loss of {largest:.0%} is ruled out.", None
    seen += " The loss may be real." if suspect else f" A loss of {largest:.0%} is not yet ruled out."
    if sum(each.seen.whole.sessions for each in sources) < FEWEST_TO_PROJECT:
        return "open", seen, None
    if not (growth := growth_until(lambda growth: failed(growth) or passed(growth))) and not rivalry.alone:
        seen += " As it stands, only a group for each ranker alone would settle it."
    return "open", seen, growth


def _sources(rivalry: Rivalry, measure: str) -> Iterator[Source]:
    """A sale that neither team is credited with goes half to each, since both would have made it."""
    for at in rivalry.test.design.of_kind("interleaved"):
        rankers, rows = rivalry.test.design.arms[at].rankers, rivalry.test.tally.judged[at]
        if {*rankers} == {rivalry.ranker, rivalry.base}:
            side = 1 if rankers[0] == rivalry.ranker else -1
            lead = side * (rows[f"{measure}_a"] - rows[f"{measure}_b"])
            credits = Credits.of_teams(rows, *((rows[measure] + each).clip(0) / 2 for each in (lead, -lead)))
            kept = credits.kept_without_cap * _kept_alone(rivalry, rows, side)
            yield Source("where interleaved", credits.evidence(), credits.evidence(kept))
    if groups := rivalry.alone:
        credits = Credits.of_groups(*groups, measure)
        yield Source("where shown alone", credits.evidence(), credits.evidence(credits.kept_without_cap))


def _kept_alone(rivalry: Rivalry, rows: Rows, side: int) -> float:
    """Return the share of its interleaved sales that the ranker would surely keep if it ran alone.

    Some of its clicks are taken from the other team, and alone there is nobody to take them from. So its lead
    in clicks is cut to its lead in click-through: as measured alone, or else as if a search had room for only
    one click.
    """
    lead = side * rows.total("lead") / (rows.total("clicks") or 1)
    if not 0 < lead < 1:
        return 1.0
    unclicked = 1 - rows.total("clicked") / rows.total("searches")
    own, base = (
        rivalry.shares("clicked")
        if rivalry.alone
        else (1 - unclicked ** (1 + each) for each in (lead, -lead))
    )
    return min(1.0, own / base * (1 - lead) / (1 + lead)) if base else 1.0
