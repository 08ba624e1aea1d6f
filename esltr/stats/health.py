"""Health checks: signs that the test itself is broken. One that fails withholds the verdict.

To add a check, write a function like those below and list it in `CHECKS`. The statistical ones use the
verdict's kind of test, so running the report every day does not make false alarms likelier.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from esltr.core.settings.report import ReportSettings
from esltr.stats.counts import Arm, Counted
from esltr.stats.sequence import refutes
from esltr.stats.split import splits, wrong_sizes

ALPHA = 0.001
"""The chance that a statistical check ever fails on a sound test."""
FEWEST_FAULTS = 5
"""A share above its limit fails a check only if it stands for at least this many events."""
LEAST_CLICKS = 0.1
"""A group needs this share of the others' rate of clicks. Where nobody clicks, the rate to reach is 1%."""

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
    """Each period is checked against its own weights.

    A robot may be spread over the groups or be in one alone, so the sizes may fit with robots or without.
    """
    arms, periods = test.design.arms, test.design.periods
    if len(test.experiments) > 1:
        return None, "It takes one experiment."
    if len(arms) < 2 or not test.tally.assigned.sessions:
        return None, "It takes sessions in an experiment with two groups or more."
    if not all(any(arm.name in period.weights for period in periods) for arm in arms):
        return None, "The groups' weights are not known. Give them in experiment.groups."
    for split in splits(test.design, test.tally.assigned, list(range(len(arms)))):
        wrong, without_robots = (
            wrong_sizes(sizes, split.shares, ALPHA / len(periods))
            for sizes in (split.sessions, split.sessions - split.robots)
        )
        if wrong and without_robots:
            found, start = split.sessions / split.sessions.sum(), split.period.start
            worst = max(wrong, key=lambda at: abs(found[at] - split.shares[at]) / split.shares[at] ** 0.5)
            when = f" from {start:%Y-%m-%d %H:%M} UTC on" if start else " before the weights changed"
            return False, (
                f"{arms[split.arms[worst]].name} has {found[worst]:.1%} of the sessions"
                f"{when if periods[1:] else ''}, where its weight gives {split.shares[worst]:.1%}. "
                "Look for a lost log file, or for a cache or an error that treats the groups differently."
            )
    each = f", in each of {len(periods)} periods" if periods[1:] else ""
    return True, f"All {len(arms)} groups have the share of sessions that their weights give{each}."


def click_tracking(test: Counted, _: ReportSettings) -> Finding:
    """Waiting does not help a group that has next to no clicks: its ranker or its tracking is broken."""
    groups = {}
    for at, arm in enumerate(test.design.arms):
        if (rows := test.tally.sessions.where(arm=at)).sessions:
            groups[arm.name] = int(rows["sessions"] @ (rows["clicked"] > 0)), rows.sessions
    if len(groups) < 2 and not any(arm.is_pair for arm in test.design.arms):
        return None, "It takes searches that compare two rankers."
    for name, (clicked, sessions) in groups.items():
        others = np.sum([(0, 0), *(counts for other, counts in groups.items() if other != name)], axis=0)
        least = (
            LEAST_CLICKS * others[0] / others[1]
            if others[0] >= FEWEST_FAULTS
            else LEAST_CLICKS**2 * (not clicked)
        )
        if clicked < least * sessions and refutes(
            (1, 0), (clicked, sessions - clicked), least, ALPHA / len(groups)
        ):
            return False, (
                f"Of {sessions:,} sessions in {name}, {clicked or 'none'} had a click. "
                "Either its clicks are not tracked or its results are broken, and waiting will not help."
            )
    if not any(clicked for clicked, _ in groups.values()):
        return None, "It takes more sessions."
    return True, "No group lacks the clicks that the others have."


def first_pick(test: Counted, _: ReportSettings) -> Finding:
    """A session counts once, for the team that led most of its pages: a repeated search repeats its coins."""
    led = {
        arm: [test.tally.sessions.where(arm=at, first_pick=side).sessions for side in (1, -1)]
        for at, arm in enumerate(test.design.arms)
        if test.tally.totals[at].unclicked_credits
    }
    if not any(map(any, led.values())):
        return None, "It takes interleaved searches with the teams of all their results."
    for arm, (a, b) in _unfair(led):
        return False, (
            f"In {arm.name}, {arm.rankers[a < b]} had the first pick "
            f"in {max(a, b) / (a + b):.1%} of sessions, "
            "where a fair coin gives half. The higher place draws clicks by itself. Check how the lists are "
            "interleaved."
        )
    return True, "Each ranker had the first pick as often as a fair coin gives."


def aa_group(test: Counted, _: ReportSettings) -> Finding:
    won = {
        test.design.arms[at]: [test.tally.judged[at].where(outcome=side).sessions for side in (1, -1)]
        for at in test.design.of_kind("aa")
    }
    if not any(map(any, won.values())):
        return None, "It takes clicks in a group that interleaves a ranker with itself."
    for arm, counts in _unfair(won):
        return False, (
            f"In {arm.name}, a ranker beat itself by {max(counts):,} sessions to {min(counts):,}. "
            "Check that the site shows results in the order served, and that it reports the right document."
        )
    return True, "A ranker interleaved with itself shows no preference."


def _unfair(tosses: Mapping[Arm, list[int]]) -> list[tuple[Arm, list[int]]]:
    """Return the groups whose two counts a fair coin would not give."""
    return [
        (arm, counts) for arm, counts in tosses.items() if refutes((1, 0), counts, 0.5, ALPHA / len(tosses))
    ]


def orphan_clicks(test: Counted, settings: ReportSettings) -> Finding:
    """Each session has one vote, so that one visitor's stray clicks cannot fail a test."""
    orphans, limit = test.tally.orphans, settings.max_orphan_share
    if not orphans.of:
        return None, "The log has no clicks."
    if not orphans.clicks:
        return True, f"All {orphans.of:,} clicks belong to results that were shown."
    found = (
        f"{orphans.clicks:,} of {orphans.of:,} clicks belong to no result that was shown. With each session "
        f"counted once that is {orphans.share:.1%}"
    )
    if orphans.sessions >= FEWEST_FAULTS and orphans.share > limit:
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
    "Click tracking": click_tracking,
}


def check_health(test: Counted, settings: ReportSettings) -> list[Check]:
    return [Check(name, *check(test, settings)) for name, check in CHECKS.items()]
