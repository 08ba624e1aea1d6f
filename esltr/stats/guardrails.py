"""Guardrails: what must not get worse, however much searchers prefer a ranker.

One fails when its confidence sequence shows harm, and is open while an ordinary 95% interval does. Those on
orders and revenue are also open until a large loss is ruled out. To add one, write a function like those
below and list it in `GUARDRAILS`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from esltr.core.settings.report import CLICKS, ReportSettings
from esltr.stats.counts import Counted
from esltr.stats.decision import Decision
from esltr.stats.evidence import Credits, Evidence, by_click_through
from esltr.stats.latency import like_with_like, quantile, quantile_bound
from esltr.stats.losses import no_large_loss
from esltr.stats.rivalry import Finding, Rivalry, State, is_suspect
from esltr.stats.sequence import growth_until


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


def no_results(rivalry: Rivalry) -> Finding:
    """Finding nothing is the ranker's own doing and no visitor's, so here one query can stop it."""
    if not (groups := rivalry.alone):
        return None
    own, base = rivalry.shares("empty")
    detail = f"{rivalry.ranker} finds nothing in {own:.1%} of searches, and {rivalry.base} in {base:.1%}."
    if own - base <= rivalry.settings.click_margin:
        return "passed", detail, None
    found = Credits.of_groups(groups[1], groups[0], "empty", per="searches").evidence()
    return _harm(Evidence(found.whole, {}), rivalry.alpha, detail)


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
    if base - own <= rivalry.settings.click_margin:
        return "passed", detail, None
    return _harm(by_click_through(*groups), rivalry.alpha, detail)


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


def _harm(found: Evidence, alpha: float, detail: str) -> Finding:
    """Judge a harm that is large enough to matter, by evidence in which it is a negative difference."""
    failed = partial(found.beyond, 0, -1, alpha)
    if failed(1):
        return "failed", detail, None
    return ("open", detail, growth_until(failed)) if is_suspect(found) else ("passed", detail, None)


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
    rivals = {
        (each.b if each.a == control else each.a, str(control)): each
        for each in decisions
        if control in (each.a, each.b)
    }
    pairs = rivals or {(each.winner, str(each.loser)): each for each in decisions if each.winner}
    for (ranker, base), decision in pairs.items():
        rivalry = Rivalry(test, settings, decision, ranker, base, settings.alpha / len(pairs))
        for name, (harm, check) in GUARDRAILS.items():
            if finding := check(rivalry):
                state, detail, growth = finding
                days = (growth - 1) * test.days if growth and test.days else None
                found.append(Guardrail(name, ranker, base, state, harm, detail, growth, days))
    return found
