"""Guardrails: what must not get worse, however much searchers prefer a ranker.

One fails when its confidence sequence shows harm, and is open while an ordinary 95% interval does. Those on
orders and revenue are also open until a large loss is ruled out. To add one, write a function like those
below and list it in `GUARDRAILS`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

from esltr.core.settings.report import CLICKS, ReportSettings
from esltr.stats import evidence
from esltr.stats.counts import Counted, Rows
from esltr.stats.decision import FEWEST_TO_PROJECT, Decision
from esltr.stats.evidence import Evidence
from esltr.stats.latency import like_with_like, quantile, quantile_bound
from esltr.stats.matching import matched
from esltr.stats.sequence import growth_until

ONE_LOOK = 1.96
SLIGHT_LOSS = 0.25
"""A sure loss of orders or revenue is let through if it is under this share of `report.max_loss`."""

type State = Literal["passed", "open", "failed"]
type Finding = tuple[State, str, float | None] | None
"""The state, a sentence on what was found, and the growth that would settle it. None if it does not apply."""


@dataclass(frozen=True)
class Guardrail:
    name: str
    ranker: str
    against: str
    state: State
    harm: str
    """What the ranker does if this fails, such as `earns less`."""
    detail: str
    growth: float | None
    """If open: how many times the sessions so far would settle it, should the figures stay as they are."""
    more_days: float | None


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


def no_results(rivalry: Rivalry) -> Finding:
    """Finding nothing is the ranker's own doing and no visitor's, so here one query can stop it."""
    if not (groups := rivalry.alone):
        return None
    own, base = rivalry.shares("empty")
    found = Evidence(evidence.by_group(groups[1], groups[0], "empty", per="searches").whole, {})
    detail = f"{rivalry.ranker} finds nothing in {own:.1%} of searches, and {rivalry.base} in {base:.1%}."
    return _harm(found, own - base > rivalry.settings.click_margin, rivalry.alpha, detail)


def click_through(rivalry: Rivalry) -> Finding:
    """Under another goal than clicks, a ranker may trade clicks for it."""
    if (
        rivalry.settings.goal != CLICKS
        or rivalry.decision.basis != "preference"
        or not (groups := rivalry.alone)
    ):
        return None
    own, base = rivalry.shares("clicked")
    detail = f"Alone, {rivalry.ranker} has a click-through of {own:.1%}, and {rivalry.base} of {base:.1%}."
    return _harm(
        evidence.by_click_through(*groups), base - own > rivalry.settings.click_margin, rivalry.alpha, detail
    )


def latency(rivalry: Rivalry) -> Finding:
    if not (timings := like_with_like(rivalry.test, rivalry.ranker, rivalry.base)):
        return None
    (own, base), limit = timings, rivalry.settings.max_added_ms
    limits = {0.5: limit, 0.95: 2 * limit}
    added = {share: quantile(own, share) - quantile(base, share) for share in limits}
    over = [share for share in limits if added[share] > limits[share]]
    sure = any(
        quantile_bound(own, share, -1, rivalry.alpha) - quantile_bound(base, share, 1, rivalry.alpha)
        > limits[share]
        for share in over
    )
    detail = (
        f"{rivalry.ranker} adds {added[0.5]:z,.0f} ms to {rivalry.base}'s median "
        f"and {added[0.95]:z,.0f} ms to its "
        f"95th percentile. The limits are {limit:g} ms and {2 * limit:g} ms."
    )
    return "failed" if sure else "open" if over else "passed", detail, None


def no_large_loss(rivalry: Rivalry, measure: str) -> Finding:
    """Either interleaving or the groups that run alone may rule a large loss out, and either may show one."""
    if not any(measure in rows and rows[measure].any() for rows in rivalry.test.tally.judged):
        return None
    alpha, largest = rivalry.alpha, rivalry.settings.max_loss
    sources = list(_loss_evidence(rivalry, measure))
    harmed = [seen for _, seen, _ in sources if _change(seen.whole.delta) < -SLIGHT_LOSS * largest]
    suspect = [seen for seen in harmed if _is_suspect(seen)]

    def failed(growth: float) -> bool:
        return any(seen.beyond(0, -1, alpha, growth) for seen in harmed)

    def ruled_out(growth: float) -> bool:
        bound = -largest / (2 - largest) / 2
        return largest == 1 or any(least.beyond(bound, 1, alpha, growth) for _, _, least in sources)

    if largest == 1 or not sources:
        return None
    changes = " and ".join(
        f"{_change(seen.whole.delta):+z.0%} {where}" for where, seen, _ in sources if seen.whole.sessions
    )
    detail = f"{rivalry.ranker}'s {measure} against {rivalry.base}'s: {changes or 'none yet'}."
    if failed(1):
        return "failed", f"{detail} That there is a loss is sure.", None
    if ruled_out(1) and not suspect:
        return "passed", f"{detail} A loss of {largest:.0%} is ruled out.", None
    detail += " That may be a real loss." if suspect else f" A loss of {largest:.0%} is not yet ruled out."
    if sum(seen.whole.sessions for _, seen, _ in sources) < FEWEST_TO_PROJECT:
        return "open", detail, None
    growth = growth_until(lambda growth: failed(growth) or (not suspect and ruled_out(growth)))
    if not growth and not rivalry.alone:
        detail += (
            " It may only be taking clicks from better sales. Add a group for each ranker alone to tell."
        )
    return "open", detail, growth


def _loss_evidence(rivalry: Rivalry, measure: str) -> Iterator[tuple[str, Evidence, Evidence]]:
    """Yield where the evidence is from, what it shows, and the least that it would come to if shipped.

    A sale of a result that neither team is credited with goes half to each, since both would have made it.
    """
    for at in rivalry.test.design.of_kind("interleaved"):
        rankers, rows = rivalry.test.design.arms[at].rankers, rivalry.test.tally.judged[at]
        if {*rankers} == {rivalry.ranker, rivalry.base}:
            side = 1 if rankers[0] == rivalry.ranker else -1
            lead = side * (rows[f"{measure}_a"] - rows[f"{measure}_b"])
            own, base = ((rows[measure] + each).clip(0) / 2 for each in (lead, -lead))
            seen = evidence.by_team(rows, own, base)
            yield (
                "where interleaved",
                seen,
                evidence.by_team(rows, own * _kept_alone(rivalry, rows, side), base),
            )
    if groups := rivalry.alone:
        seen = evidence.by_group(*groups, measure)
        yield "where shown alone", seen, seen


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


def _change(delta: float | None) -> float:
    """Return the relative change that a score stands for: 60 to 40 is +50%. It is at most +999%."""
    return min(9.99, (0.5 + (delta or 0)) / max(0.5 - (delta or 0), 1e-9) - 1)


def _is_suspect(found: Evidence) -> bool:
    return (found.whole.delta or 0) < -ONE_LOOK * found.whole.error


def _harm(found: Evidence, matters: bool, alpha: float, detail: str) -> Finding:
    """Judge evidence in which a negative difference is harm. `matters` is whether it is large enough to."""
    failed = partial(found.beyond, 0, -1, alpha)
    if matters and failed(1):
        return "failed", detail, None
    return (
        ("open", detail, growth_until(failed)) if matters and _is_suspect(found) else ("passed", detail, None)
    )


GUARDRAILS: dict[str, tuple[str, Callable[[Rivalry], Finding]]] = {
    "No results": ("finds nothing more often", no_results),
    "Click-through": ("gets fewer clicks on its own", click_through),
    "Latency": ("is too slow", latency),
    "Orders": ("brings fewer orders", partial(no_large_loss, measure="orders")),
    "Revenue": ("earns less", partial(no_large_loss, measure="revenue")),
}


def check_guardrails(
    test: Counted, settings: ReportSettings, decisions: Sequence[Decision]
) -> list[Guardrail]:
    """Check each rival of the control against it. Without a control, check each winner against its loser."""
    control, found = test.design.control, []
    pairs = {
        (each.b if each.a == control else each.a, control): each
        for each in decisions
        if control in (each.a, each.b)
    }
    pairs = pairs or {(each.winner, each.loser): each for each in decisions if each.winner}  # type: ignore[misc]
    for (ranker, base), decision in pairs.items():
        rivalry = Rivalry(test, settings, decision, ranker, str(base), settings.alpha / len(pairs))
        for name, (harm, check) in GUARDRAILS.items():
            if finding := check(rivalry):
                state, detail, growth = finding
                days = (growth - 1) * test.days if growth and test.days else None
                found.append(Guardrail(name, ranker, str(base), state, harm, detail, growth, days))
    return found
