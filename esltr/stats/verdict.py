"""The answer to "ship it?", from the decisions on each pair of rankers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from esltr.core.wording import listed, plural, roughly, split
from esltr.stats.decision import Decision
from esltr.stats.health import Check

type State = Literal["preferred", "control", "alike", "keep going", "withheld", "no test"]
type Answer = tuple[State, str | None, str]
"""The state, the ranker to serve, and the headline."""


@dataclass(frozen=True)
class Verdict:
    state: State
    ranker: str | None
    """The one to serve, if the state is `preferred` or `control`."""
    headline: str
    reasons: list[str]
    decisions: list[Decision]
    """Empty if the verdict is withheld."""


def verdict(
    decisions: list[Decision], checks: Sequence[Check], control: str | None, searches: int
) -> Verdict:
    if failed := [check for check in checks if check.passed is False]:
        names = listed([check.name if "/" in check.name else check.name.lower() for check in failed])
        headline = f"No verdict: the test fails its health {'checks' if failed[1:] else 'check'} on {names}."
        return Verdict("withheld", None, headline, [check.detail for check in failed], [])
    if not searches:
        need = "`esltr serve` logs the searches that come to it with a session."
        return Verdict("no test", None, "No verdict: the log has no searches to judge.", [need], [])
    if not decisions:
        need = "It takes searches whose `teams` name two rankers, or a `group` for each of two rankers."
        return Verdict("no test", None, "No verdict: the log compares no two rankers.", [need], [])
    against = [each for each in decisions if control in (each.a, each.b)]
    state, ranker, headline = _against(str(control), against, decisions) if against else _among(decisions)
    ordered = sorted(decisions, key=lambda d: (d not in against, not ranker or d.winner != ranker, d.open))
    return Verdict(state, ranker, headline, [explain(each) for each in ordered], ordered)


def explain(decision: Decision) -> str:
    a, b, delta, interleaved = decision.a, decision.b, decision.delta or 0, decision.basis == "preference"
    sessions = plural(decision.sessions, "session") + (" with a credited click" if interleaved else "")
    lead, margin = (
        split(each) if interleaved else f"{100 * abs(each):.2g} points of click-through"
        for each in (delta, decision.margin)
    )
    score = f"a weighted score of {lead}" if decision.weighted else lead
    if decision.winner:
        small = f" That is sure, but closer than {margin}." if decision.within_margin else ""
        return f"{decision.winner} beats {decision.loser} by {score}, over {sessions}.{small}"
    if decision.within_margin:
        return f"{a} and {b} are alike: closer than {margin}, over {sessions}."
    if decision.more_sessions is None:
        return f"{b} against {a} is open: finished sessions have too few clicks to say for how long."
    standing = f"{a if delta > 0 else b} leads by {score}" if delta else "they are level"
    days = f" ({plural(roughly(decision.more_days), 'day')})" if decision.more_days else ""
    wait = f"As it stands, it needs about {roughly(decision.more_sessions):,} more{days}."
    return f"{b} against {a} is open after {sessions}: {standing}. {wait}"


def _against(control: str, against: list[Decision], decisions: list[Decision]) -> Answer:
    lost = [each for each in against if each.loser == control]
    beaten = {each.loser for each in decisions}
    if lost:
        # Two rankers' own meeting tells more of them than their leads over the control do.
        winners = {each.winner for each in lost}
        met = [each for each in decisions if each.delta and {each.a, each.b} <= winners]
        behind = {each.b if (each.delta or 0) > 0 else each.a for each in met}
        best = max(
            lost,
            key=lambda each: (each.winner not in beaten, each.winner not in behind, abs(each.delta or 0)),
        )
        why = "searchers prefer it to" if best.basis == "preference" else "searchers click it more often than"
        slight = ", though only slightly" if best.within_margin else ""
        return "preferred", best.winner, f"Ship {best.winner}: {why} {control}{slight}."
    if waiting := [each for each in against if each.open]:
        return _keep_going(waiting)
    rivals = list(dict.fromkeys(each.b if each.a == control else each.a for each in against))
    if all(each.winner for each in against):
        return "control", control, f"Do not ship: searchers prefer {control} to {listed(rivals)}."
    if any(each.winner for each in against):
        return "control", control, f"Do not ship: no ranker does better than {control}, and some do worse."
    return "alike", None, f"No gain from shipping: {listed([control, *rivals])} are alike."


def _among(decisions: list[Decision]) -> Answer:
    """Give the verdict on a test that has no control."""
    beaten = {each.loser for each in decisions}
    if won := [each for each in decisions if each.winner and each.winner not in beaten]:
        best = max(won, key=lambda each: abs(each.delta or 0)).winner
        losers = list(dict.fromkeys(str(each.loser) for each in won if each.winner == best))
        return "preferred", best, f"Choose {best}: searchers prefer it to {listed(losers)}."
    if waiting := [each for each in decisions if each.open]:
        return _keep_going(waiting)
    if any(each.winner for each in decisions):
        return "no test", None, "No verdict: each ranker that wins one comparison loses another."
    rankers = list(dict.fromkeys(name for each in decisions for name in (each.a, each.b)))
    return "alike", None, f"Choose freely: {listed(rankers)} are alike."


def _keep_going(waiting: list[Decision]) -> Answer:
    known = [each for each in waiting if each.more_sessions]
    if not known:
        return "keep going", None, "Keep going: there are too few clicks yet to say anything."
    soonest = min(known, key=lambda each: each.more_days or each.more_sessions or 0)
    if soonest.more_days:
        wait = plural(roughly(soonest.more_days), "more day")
    else:
        times = 1 + (soonest.more_sessions or 0) / soonest.sessions
        wait = f"{math.ceil(10 * times) / 10 if times < 10 else roughly(times):,g} times the searches so far"
    answer = "a first answer" if waiting[1:] else "an answer"
    return "keep going", None, f"Keep going: no winner yet. Expect {answer} after about {wait}."
