"""What is missing from a log, and what else a reader of its report should weigh."""

from collections.abc import Iterator, Sequence

from esltr.core.settings.report import CLICKS
from esltr.core.wording import listed, percent, plural
from esltr.reports.results import Comparison, Group, ReportResult
from esltr.stats.counts import Counted
from esltr.stats.days import WEEK
from esltr.stats.verdict import Verdict

FEW_SESSIONS = 30
MOST_LISTED = 4


def notes(test: Counted, report: ReportResult) -> list[str]:
    if not report.searches:
        return [*_unseen(report)]
    groups, comparisons, found = report.groups, report.comparisons, report.verdict
    cautions, missing = _cautions(test, groups, found), _missing(test, groups, comparisons)
    return [*_won_by_weight(comparisons, found), *_unseen(report), *cautions, *missing]


def _unseen(report: ReportResult) -> Iterator[str]:
    """Say which of the site's searches the verdict does not rest on."""
    if bypassed := report.bypassed:
        reasons = [f"{reason} ({count:,})" for reason, count in bypassed.reasons.items()][:MOST_LISTED]
        yield (
            f"{percent(bypassed.share)} of the site's searches bypassed the test, "
            f"and the verdict says nothing of them: {'; '.join(reasons)}."
        )
    for line in (line for line in report.removed if line.rule == "rehearsals"):
        yield f"The log has real searches, so {plural(line.count, 'search')} of rehearsals count for nothing."
    for each in report.left_out[:MOST_LISTED]:
        start, end = (f"{moment.day} {moment:%B %H:%M}" for moment in (each.start, each.end))
        what = {
            "untracked": f"{each.groups[0]} had almost no clicks, as if they were not tracked",
            "crowded": "one query crowded out the others, as if by a robot",
            "unusual": "one side was favoured far more than at other times, as if by a robot or a fault",
        }[each.cause]
        yield f"From {start} to {end} UTC, {what}. Those hours are left out of {listed(each.groups)}."
    if more := report.left_out[MOST_LISTED:]:
        yield f"That also holds for {plural(len(more), 'later stretch')} of hours."


def _won_by_weight(comparisons: Sequence[Comparison], found: Verdict) -> Iterator[str]:
    weighted = {each.group for each in found.decisions if each.weighted and each.goal == CLICKS}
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
    control = counted.design.control
    met = {name for each in found.decisions if control in (each.a, each.b) for name in (each.a, each.b)}
    rankers = dict.fromkeys(
        name for group in groups if group.kind in ("single", "interleaved") for name in group.rankers
    )
    if control and found.decisions and (apart := [name for name in rankers if name not in {*met, control}]):
        yield f"The verdict does not compare {listed(apart, 'or')} with {control}: no group interleaves them."
    if counts.span and (counted.days or 0) < WEEK - 1 and not counts.simulated:
        yield "The log covers less than a week, and searchers on other days may differ."
    if (periods := len(counted.design.periods)) > 1:
        yield f"The weights or the sample changed, which makes {periods} periods. Groups meet within each."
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
        if group.searches and not sessions.where(arm=at).total("clicked")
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
