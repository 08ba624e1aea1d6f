"""Health checks: signs that the test itself is broken. One that fails withholds the verdict.

To add a check, write a function like those below and list it in `CHECKS`. The statistical ones use the
verdict's kind of test, so running the report every day does not make false alarms likelier.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from esltr.core.settings.report import ReportSettings
from esltr.stats.counts import Counted
from esltr.stats.preference import session_outcomes
from esltr.stats.scores import Scores
from esltr.stats.sequence import refutes

ALPHA = 0.001
"""The chance that a statistical check ever fails on a sound test."""
FEWEST_FAULTS = 5
"""A share above its limit fails a check only if it stands for at least this many events."""

type Finding = tuple[bool | None, str]
"""Whether a check passed, and a sentence on what it found."""


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool | None
    """None where the log does not allow the check."""
    detail: str


def one_experiment(test: Counted, _: ReportSettings) -> Finding:
    if not any(searches := test.experiments):
        return None, "It takes searches in the gateway's log."
    if len(searches) == 1:
        return True, "All searches were served under the same settings and models."
    listed = ", ".join(f"{each or 'unknown'} ({count:,} searches)" for each, count in searches.items())
    return False, (
        f"The log mixes {len(searches)} experiments, whose settings or models differ: {listed}. "
        "Choose one with --experiment ID, or --experiment latest."
    )


def group_sizes(test: Counted, _: ReportSettings) -> Finding:
    arms, tally = test.design.arms, test.tally
    sizes = [tally.sessions.where(arm=at).sessions + each.robots for at, each in enumerate(tally.totals)]
    if len(test.experiments) > 1:
        return None, "It takes one experiment."
    if len(arms) < 2 or not (total := sum(sizes)):
        return None, "It takes sessions in an experiment with two groups or more."
    if not all(weights := [arm.weight or 0 for arm in arms]):
        return None, "The groups' weights are not known. Give them in experiment.groups."
    shares = [weight / sum(weights) for weight in weights]
    if not (wrong := wrong_sizes(sizes, shares)):
        return True, f"All {len(arms)} groups have the share of sessions that their weights give."
    worst = max(wrong, key=lambda at: abs(sizes[at] / total - shares[at]) / shares[at] ** 0.5)
    return False, (
        f"{arms[worst].name} has {sizes[worst] / total:.1%} of the sessions, where its weight gives "
        f"{shares[worst]:.1%}. Look for a lost log file, or for a cache or an error that treats the groups "
        "differently."
    )


def wrong_sizes(sizes: Sequence[int], shares: Sequence[float]) -> list[int]:
    """Return the numbers of the groups whose size differs from their share by more than chance."""
    total, alpha = sum(sizes), ALPHA / len(sizes)
    return [at for at, size in enumerate(sizes) if refutes((1, 0), (size, total - size), shares[at], alpha)]


def first_pick(test: Counted, _: ReportSettings) -> Finding:
    """A session counts once, for the team that led most of its pages: a repeated search repeats its coins."""
    led = {}
    for at, arm in enumerate(test.design.arms):
        counts = [test.tally.sessions.where(arm=at, first_pick=side).sessions for side in (1, -1)]
        if sum(counts) and test.tally.totals[at].unclicked_credits:
            led[arm] = counts
    if not led:
        return None, "It takes interleaved searches with the teams of all their results."
    for arm, counts in led.items():
        if refutes((1, 0), counts, 0.5, ALPHA / len(led)):
            return False, (
                f"In {arm.name}, {arm.rankers[counts[0] < counts[1]]} had the first pick in "
                f"{max(counts) / sum(counts):.1%} of sessions, where a fair coin gives half. "
                "The higher place draws clicks by itself. Check how the lists are interleaved."
            )
    return True, "Each ranker had the first pick as often as a fair coin gives."


def aa_group(test: Counted, _: ReportSettings) -> Finding:
    tested = {}
    for at, arm in enumerate(test.design.arms):
        rows = test.tally.sessions.where(arm=at, finished=True)
        if arm.kind == "aa" and (counts := rows["sessions"] @ session_outcomes(rows)).any():
            tested[arm] = counts
    if not tested:
        return None, "It takes clicks in a group that interleaves a ranker with itself."
    for arm, counts in tested.items():
        if Scores.unweighted(counts).refute(0, ALPHA / len(tested)):
            return False, (
                f"In {arm.name}, a ranker beat itself by {max(counts[:2]):,} sessions to "
                f"{min(counts[:2]):,}. Check that the site shows results in the order served, and that "
                "it reports the right document."
            )
    return True, "A ranker interleaved with itself shows no preference."


def orphan_clicks(test: Counted, settings: ReportSettings) -> Finding:
    orphans, clicks, limit = test.orphans, test.orphans + test.clicks, settings.max_orphan_share
    if not clicks:
        return None, "The log has no clicks."
    found = f"{orphans:,} of {clicks:,} clicks ({orphans / clicks:.1%}) belong to no result that was shown"
    if orphans >= FEWEST_FAULTS and orphans > limit * clicks:
        advice = "Look for a lost log file, or for a page that reports other ids than the index has."
        return False, f"{found}, and the limit is {limit * 100:g}%. {advice}"
    return True, f"{found}."


def fallbacks(test: Counted, settings: ReportSettings) -> Finding:
    totals, limit = test.tally.totals, settings.max_fallback_share
    served = [(arm, each) for arm, each in zip(test.design.arms, totals, strict=True) if each.searches]
    if not any(test.experiments) or not served:
        return None, "It takes searches in the gateway's log."
    for arm, each in sorted(served, key=lambda pair: -pair[1].fallbacks / pair[1].searches):
        if each.fallbacks >= FEWEST_FAULTS and each.fallbacks > limit * each.searches:
            return False, (
                f"{each.fallbacks / each.searches:.1%} of the searches in {arm.name} got the site's own "
                f"results (mostly: {each.commonest_fallback}), and the limit is {limit * 100:g}%. The rest "
                "may be the easy ones. See the gateway's warnings, and gateway.model_timeout."
            )
    count, searches = sum(each.fallbacks for each in totals), sum(each.searches for each in totals)
    return True, f"{count:,} of {searches:,} searches fell back to the site's own results."


CHECKS = {
    "One experiment": one_experiment,
    "Group sizes": group_sizes,
    "First pick": first_pick,
    "A/A group": aa_group,
    "Orphan clicks": orphan_clicks,
    "Fallbacks": fallbacks,
}


def check_health(test: Counted, settings: ReportSettings) -> list[Check]:
    return [Check(name, *check(test, settings)) for name, check in CHECKS.items()]
