"""The answer to "ship it?", from the decisions on each pair of rankers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from esltr.core.settings.report import CLICKS, REVENUE, ReportSettings
from esltr.core.wording import listed, plural, roughly, split
from esltr.stats.counts import Counted
from esltr.stats.decision import FEWEST_TO_PROJECT, Decision, decide
from esltr.stats.guardrails import Guardrail, check_guardrails
from esltr.stats.health import Check, check_health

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
    decisions: list[Decision] = field(default_factory=list)
    """Empty if the verdict is withheld, as are the guardrails."""
    guardrails: list[Guardrail] = field(default_factory=list)


def judge(
    test: Counted, settings: ReportSettings, query_text: Callable[[int], str] = str
) -> tuple[Verdict, list[Check]]:
    """Return the verdict and the health checks. `query_text` gives the query that has a certain number."""
    checks = check_health(test, settings)
    if failed := [check for check in checks if check.passed is False]:
        names = listed([check.name if "/" in check.name else check.name.lower() for check in failed])
        headline = f"No verdict: the test fails its health {'checks' if failed[1:] else 'check'} on {names}."
        return Verdict("withheld", None, headline, [check.detail for check in failed]), checks
    if not (test.tally.sessions.sessions and (decisions := decide(test, settings, query_text))):
        lack, need = _lacking(test, settings.goal)
        return Verdict("no test", None, f"No verdict: the log {lack}.", [need]), checks
    return verdict(decisions, check_guardrails(test, settings, decisions), test.design.control), checks


def verdict(decisions: list[Decision], guardrails: list[Guardrail], control: str | None) -> Verdict:
    against = [each for each in decisions if control in (each.a, each.b)]
    state, ranker, headline = (
        _against(str(control), against, decisions, guardrails) if against else _among(decisions, guardrails)
    )
    ordered = sorted(decisions, key=lambda d: (d not in against, not ranker or d.winner != ranker, d.open))
    winners = {each.winner for each in decisions}
    held = [
        each.detail
        for each in guardrails
        if each.state == "failed"
        or (each.state == "open" and each.ranker in winners and state != "preferred")
    ]
    return Verdict(state, ranker, headline, [*map(explain, ordered), *held], ordered, guardrails)


def _lacking(test: Counted, goal: str) -> tuple[str, str]:
    """Say why nothing can be compared, and what it would take."""
    if not test.tally.sessions.sessions:
        return "has no searches to judge", "`esltr serve` logs the searches that come to it with a session."
    if goal != CLICKS and not any("goal" in rows and rows["goal"].any() for rows in test.tally.judged):
        has = listed([f"{name} ({count:,})" for name, count in test.tally.conversions.items()][:10])
        need = f"Its conversions are {has}." if has else "It has no conversions at all."
        return f"has no {goal} in a finished session", f"report.goal is {goal}. {need}"
    need = "It takes searches whose `teams` name two rankers, or a `group` for each of two rankers."
    return "compares no two rankers", need


def explain(decision: Decision) -> str:
    a, b, delta = decision.a, decision.b, decision.delta or 0
    sessions = plural(decision.sessions, "session") + _counted(decision)
    lead, margin = (
        f"{100 * abs(each):.2g} points of click-through" if decision.basis == "click-through" else split(each)
        for each in (delta, decision.margin)
    )
    score = f"a weighted score of {lead}" if decision.weighted else lead
    leader = a if delta > 0 else b
    if decision.winner:
        small = f" That is sure, but closer than {margin}." if decision.within_margin else ""
        return f"{decision.winner} beats {decision.loser} by {score}, over {sessions}.{small}"
    if decision.within_margin:
        return f"{a} and {b} are alike: closer than {margin}, over {sessions}."
    if decision.carried_by is not None:
        return (
            f"{leader} leads {b if delta > 0 else a} by {score}, over {sessions}. "
            f'But that is not sure without the query "{decision.carried_by[:80]}", '
            "and no single query may decide."
        )
    if not decision.sessions and decision.basis == "click-through":
        return f"{b} against {a} is open: they have no finished sessions from the same days."
    if decision.sessions < FEWEST_TO_PROJECT or decision.high - decision.low == 2:
        few = "clicks" if decision.goal == CLICKS else "conversions"
        return f"{b} against {a} is open: finished sessions have too few {few} to say for how long."
    standing = f"{leader} leads by {score}" if delta else "they are level"
    wait = "Single queries pull it both ways."
    if decision.more_sessions:
        days = f" ({plural(roughly(decision.more_days), 'day')})" if decision.more_days else ""
        wait = f"As it stands, it needs about {roughly(decision.more_sessions):,} more{days}."
    return f"{b} against {a} is open after {sessions}: {standing}. {wait}"


def _counted(decision: Decision) -> str:
    """Say which sessions a decision counts."""
    if decision.basis == "click-through":
        return ""
    what = {CLICKS: "click", REVENUE: "order"}.get(decision.goal, decision.goal)
    return f" with a credited {what}" if decision.basis == "preference" else f" with at least one {what}"


def _merit(decision: Decision, winner: str, loser: str) -> str:
    """Say what it means that one ranker beat another."""
    if decision.goal == REVENUE:
        return f"{winner} earns more than {loser}"
    if decision.goal != CLICKS:
        return f"{winner} beats {loser} on {decision.goal}"
    if decision.basis == "preference":
        return f"searchers prefer {winner} to {loser}"
    return f"searchers click {winner} more often than {loser}"


def _against(
    control: str, against: list[Decision], decisions: list[Decision], guardrails: list[Guardrail]
) -> Answer:
    stopped = {each.ranker for each in guardrails if each.state == "failed"}
    running = [each for each in decisions if not {each.a, each.b} & stopped]
    if lost := [each for each in running if each.loser == control]:
        # Two rankers' own meeting tells more of them than their leads over the control do.
        winners, beaten = {each.winner for each in lost}, {each.loser for each in running}
        met = [each for each in running if each.delta and {each.a, each.b} <= winners]
        behind = {each.b if (each.delta or 0) > 0 else each.a for each in met}
        best = max(
            lost,
            key=lambda each: (each.winner not in beaten, each.winner not in behind, abs(each.delta or 0)),
        )
        slight = ", though only slightly" if best.within_margin else ""
        ship = f"Ship {best.winner}: {_merit(best, 'it', control)}{slight}."
        return _held(best, guardrails) or ("preferred", best.winner, ship)
    if waiting := [each for each in running if each.open and each in against]:
        return _keep_going(waiting)
    rivals = list(dict.fromkeys(each.b if each.a == control else each.a for each in against))
    if all(each.winner == control for each in against):
        return "control", control, f"Do not ship: {_merit(against[0], control, listed(rivals))}."
    for each in against:
        if each.loser == control:
            return "control", control, f"Do not ship: {_stopped(each, guardrails)}."
    if harm := next((each for each in guardrails if each.state == "failed"), None):
        return "control", control, f"Do not ship: beside {control}, {harm.ranker} {harm.harm}."
    if any(each.winner for each in against):
        return "control", control, f"Do not ship: no ranker does better than {control}, and some do worse."
    return "alike", None, f"No gain from shipping: {listed([control, *rivals])} are alike."


def _among(decisions: list[Decision], guardrails: list[Guardrail]) -> Answer:
    """Give the verdict on a test that has no control."""
    beaten = {each.loser for each in decisions}
    if won := [each for each in decisions if each.winner and each.winner not in beaten]:
        stopped = {each.ranker for each in guardrails if each.state == "failed"}
        best = max(won, key=lambda each: (each.winner not in stopped, abs(each.delta or 0)))
        if best.winner in stopped:
            return "control", best.loser, f"Do not choose {best.winner}: {_stopped(best, guardrails)}."
        losers = list(dict.fromkeys(str(each.loser) for each in won if each.winner == best.winner))
        choose = f"Choose {best.winner}: {_merit(best, 'it', listed(losers))}."
        return _held(best, guardrails) or ("preferred", best.winner, choose)
    if waiting := [each for each in decisions if each.open]:
        return _keep_going(waiting)
    if any(each.winner for each in decisions):
        return "no test", None, "No verdict: each ranker that wins one comparison loses another."
    rankers = list(dict.fromkeys(name for each in decisions for name in (each.a, each.b)))
    return "alike", None, f"Choose freely: {listed(rankers)} are alike."


def _stopped(won: Decision, guardrails: list[Guardrail]) -> str:
    harms = dict.fromkeys(
        each.harm for each in guardrails if (each.ranker, each.state) == (won.winner, "failed")
    )
    return f"{_merit(won, str(won.winner), str(won.loser))}, but it {listed([*harms])}"


def _held(won: Decision, guardrails: list[Guardrail]) -> Answer | None:
    """Return the answer for a winner that has guardrails still open, if it has any."""
    if not (waiting := [each for each in guardrails if (each.ranker, each.state) == (won.winner, "open")]):
        return None
    harms = listed([*dict.fromkeys(each.harm for each in waiting)], "or")
    merit = _merit(won, str(won.winner), str(won.loser))
    headline = f"Keep going: {merit}, but it is still open whether it {harms}."
    if all(each.growth for each in waiting):
        headline += f" Expect an answer after about {_wait(max(waiting, key=lambda each: each.growth or 0))}."
    return "keep going", None, headline


def _keep_going(waiting: list[Decision]) -> Answer:
    if all(each.carried_by is not None and not each.more_sessions for each in waiting):
        return "keep going", None, "Keep going: the only lead rests on a single query."
    if not (known := [each for each in waiting if each.more_sessions]):
        few = "clicks" if waiting[0].goal == CLICKS else "conversions"
        return "keep going", None, f"Keep going: there are too few {few} yet to say anything."
    soonest = min(known, key=lambda each: each.growth or 0)
    answer = "a first answer" if waiting[1:] else "an answer"
    return "keep going", None, f"Keep going: no winner yet. Expect {answer} after about {_wait(soonest)}."


def _wait(pending: Decision | Guardrail) -> str:
    if pending.more_days:
        return plural(roughly(pending.more_days), "more day")
    times = pending.growth or 1
    return f"{math.ceil(10 * times) / 10 if times < 10 else roughly(times):,g} times the searches so far"
