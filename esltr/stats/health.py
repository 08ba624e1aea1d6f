"""Signs that the test itself is broken. Any of them withholds the verdict.

The three statistical checks use the verdict's kind of test, so that daily looks do not make them cry wolf.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from esltr.stats.counts import Design, Tally
from esltr.stats.preference import session_outcomes
from esltr.stats.scores import Scores
from esltr.stats.sequence import refutes

ALPHA = 0.001
"""The chance that a statistical check ever fires on a sound test."""
FEWEST_FAULTS = 5
"""A share above its limit is no fault yet, if it is of fewer events than this."""


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool | None
    """None where the log does not allow the check."""
    detail: str


def group_sizes(design: Design, tally: Tally) -> Check:
    name, arms = "Group sizes", design.arms
    sizes = [tally.sessions.where(arm=at).sessions + each.robots for at, each in enumerate(tally.totals)]
    if len(arms) < 2 or not sum(sizes):
        return Check(name, None, "It takes sessions in an experiment with two groups or more.")
    if not all(arm.weight for arm in arms):
        return Check(name, None, "The groups' weights are not known. Give them in experiment.groups.")
    whole = sum(arm.weight or 0 for arm in arms)
    total, shares = sum(sizes), [(arm.weight or 0) / whole for arm in arms]
    if not (off := wrong_sizes(sizes, shares)):
        return Check(
            name, True, f"All {len(arms)} groups have the share of sessions that their weights give."
        )
    worst = max(off, key=lambda at: abs(sizes[at] / total - shares[at]) / shares[at] ** 0.5)
    group, size, due = arms[worst].name, sizes[worst], shares[worst]
    return Check(
        name,
        False,
        f"{group} has {size / total:.1%} of the sessions, where its weight gives {due:.1%}. "
        "Look for a lost log file, or for a cache or an error that treats the groups differently.",
    )


def wrong_sizes(sizes: Sequence[int], shares: Sequence[float]) -> list[int]:
    """Which groups have other than their share."""
    total, alpha = sum(sizes), ALPHA / len(sizes)
    return [at for at, size in enumerate(sizes) if refutes((1, 0), (size, total - size), shares[at], alpha)]


def first_picks(design: Design, tally: Tally) -> Check:
    """A session counts once, for the team that led most of its pages: a repeated search repeats its coins."""
    name, led = "First pick", {}
    for at, arm in enumerate(design.arms):
        counts = [tally.sessions.where(arm=at, first_pick=side).sessions for side in (1, -1)]
        if sum(counts) and tally.totals[at].unclicked_credits:
            led[arm] = counts
    if not led:
        return Check(name, None, "It takes interleaved searches with the teams of all their results.")
    for arm, counts in led.items():
        if refutes((1, 0), counts, 0.5, ALPHA / len(led)):
            return Check(
                name,
                False,
                f"In {arm.name}, {arm.rankers[counts[0] < counts[1]]} had the first pick in "
                f"{max(counts) / sum(counts):.1%} of sessions, where a fair coin gives half. "
                "The higher place draws clicks by itself. Check how the lists are interleaved.",
            )
    return Check(name, True, "Each ranker had the first pick as often as a fair coin gives.")


def aa_groups(design: Design, tally: Tally) -> Check:
    name, tested = "A/A group", {}
    for at, arm in enumerate(design.arms):
        rows = tally.sessions.where(arm=at, finished=True)
        if arm.kind == "aa" and (counts := rows["sessions"] @ session_outcomes(rows)).any():
            tested[arm] = counts
    if not tested:
        return Check(name, None, "It takes clicks in a group that interleaves a ranker with itself.")
    for arm, counts in tested.items():
        if Scores.unweighted(counts).refute(0, ALPHA / len(tested)):
            return Check(
                name,
                False,
                f"In {arm.name}, a ranker beat itself by {max(counts[:2]):,} sessions to "
                f"{min(counts[:2]):,}. Check that the site shows results in the order served, and that "
                "it reports the right document.",
            )
    return Check(name, True, "A ranker interleaved with itself shows no preference.")


def orphan_clicks(orphans: int, placed: int, limit: float) -> Check:
    name, clicks = "Orphan clicks", orphans + placed
    if not clicks:
        return Check(name, None, "The log has no clicks.")
    found = f"{orphans:,} of {clicks:,} clicks ({orphans / clicks:.1%}) belong to no result that was shown"
    if orphans >= FEWEST_FAULTS and orphans > limit * clicks:
        advice = "Look for a lost log file, or for a page that reports other ids than the index has."
        return Check(name, False, f"{found}, and the limit is {limit * 100:g}%. {advice}")
    return Check(name, True, f"{found}.")


def fallbacks(design: Design, tally: Tally, limit: float, logged: bool) -> Check:
    name = "Fallbacks"
    served = [(arm, each) for arm, each in zip(design.arms, tally.totals, strict=True) if each.searches]
    if not logged or not served:
        return Check(name, None, "It takes searches in the gateway's log.")
    for arm, each in sorted(served, key=lambda pair: -pair[1].fallbacks / pair[1].searches):
        if each.fallbacks >= FEWEST_FAULTS and each.fallbacks > limit * each.searches:
            return Check(
                name,
                False,
                f"{each.fallbacks / each.searches:.1%} of the searches in {arm.name} got the site's own "
                f"results (mostly: {each.commonest_fallback}), and the limit is {limit * 100:g}%. The rest "
                "may be the easy ones. See the gateway's warnings, and gateway.model_timeout.",
            )
    count, searches = sum(each.fallbacks for _, each in served), sum(each.searches for _, each in served)
    return Check(name, True, f"{count:,} of {searches:,} searches fell back to the site's own results.")


def one_experiment(searches: Mapping[str | None, int]) -> Check:
    name = "One experiment"
    if not any(searches):
        return Check(name, None, "It takes searches in the gateway's log.")
    if len(searches) == 1:
        return Check(name, True, "All searches were served under the same settings and models.")
    listed = ", ".join(f"{each or 'unknown'} ({count:,} searches)" for each, count in searches.items())
    return Check(
        name,
        False,
        f"The log mixes {len(searches)} experiments, whose settings or models differ: {listed}. "
        "Choose one with --experiment ID, or --experiment latest.",
    )
