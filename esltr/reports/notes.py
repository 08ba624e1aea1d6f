"""What is missing from a log, and what else a reader of its report should weigh."""

from collections.abc import Iterator, Sequence

from esltr.core.wording import listed, plural
from esltr.reports.results import Comparison, Group
from esltr.stats.counts import POSITIONS, Counted
from esltr.stats.verdict import Verdict

FEW_SESSIONS = 30
WEEK = 7


def notes(test: Counted, groups: list[Group], comparisons: list[Comparison], found: Verdict) -> list[str]:
    cautions, missing = _cautions(test, groups, found), _missing(test, groups, comparisons)
    return [*_won_by_weight(comparisons, found), *cautions, *missing]


def _won_by_weight(comparisons: Sequence[Comparison], found: Verdict) -> Iterator[str]:
    weighted = {each.group for each in found.decisions if each.weighted}
    for each in comparisons:
        wins = {each.a: each.per_session.wins_a, each.b: each.per_session.wins_b}
        if each.winner and each.group in weighted and wins[each.winner] < max(wins.values()):
            yield (
                f"{each.winner} won fewer sessions than {each.b if each.winner == each.a else each.a}. "
                "It is preferred for the clicks that count most: those near the top, on results that the two "
                "rank far apart."
            )


def _cautions(counted: Counted, groups: Sequence[Group], found: Verdict) -> Iterator[str]:
    counts = counted.tally
    for group in groups:
        clicked = group.engagement and group.engagement.click_through
        gap = clicked.over_control if clicked and found.state == "preferred" else None
        if gap and gap.high < 0 and group.rankers == (found.ranker,):
            yield f"Shown alone, {found.ranker} has a lower click-through than the control. Find out why."
    control = counted.design.control
    met = {name for each in found.decisions if control in (each.a, each.b) for name in (each.a, each.b)}
    rankers = dict.fromkeys(
        name for group in groups if group.kind in ("single", "interleaved") for name in group.rankers
    )
    if control and found.decisions and (apart := [name for name in rankers if name not in {*met, control}]):
        yield f"The verdict does not compare {listed(apart, 'or')} with {control}: no group interleaves them."
    if counts.span and (counted.days or 0) < WEEK - 1 and not counts.simulated:
        yield "The log covers less than a week, and searchers on other days may differ."
    if unfinished := counts.sessions.where(finished=False).sessions:
        yield f"The verdict and the dwell leave out {plural(unfinished, 'session')} that may not be over."
    if counts.straddling:
        yield (
            f"{plural(counts.straddling, 'session')} had searches in several groups, and counted in each. "
            "Differences between groups assume that a session stays in one."
        )
    if counts.unnamed:
        yield (
            f"{plural(counts.unnamed, 'search')} had no session, and each counted as its own. "
            "If one person made several, the intervals are too narrow."
        )


def _missing(counted: Counted, groups: Sequence[Group], comparisons: Sequence[Comparison]) -> Iterator[str]:
    sessions = counted.tally.sessions
    unclicked = [
        group.name
        for at, group in enumerate(groups)
        if group.searches and not any(sessions.where(arm=at).total(position) for position in POSITIONS)
    ]
    lacking = {
        "No searches in {}.": [group.name for group in groups if not group.searches],
        "No clicks in {}.": unclicked,
        "No click was credited to a team in {}.": [
            each.group for each in comparisons if each.credited_share == 0 and each.group not in unclicked
        ],
        f"Under {FEW_SESSIONS} sessions have a credited click in {{}}, so the intervals are rough.": [
            each.group for each in comparisons if 0 < each.per_session.units < FEW_SESSIONS
        ],
        "Searches in {} do not show which two rankers met, and are in no comparison.": [
            group.name for group in groups if not group.rankers
        ],
    }
    yield from (sentence.format(listed(names)) for sentence, names in lacking.items() if names)
    if not (span := counted.tally.span):
        yield "The log has no times, so there is no daily preference and no estimate in days."
    elif span[0].date() == span[1].date() and comparisons:
        yield "All searches are from one day, so there is no daily trend."
    if not any(group.dwell for group in groups) and not any(each.dwell for each in comparisons):
        yield "No click of a finished session has a dwell time, so there are no dwell curves."
