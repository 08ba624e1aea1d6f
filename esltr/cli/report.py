"""`report` and `plan`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import esltr
from esltr.cli.command import FILE, open_project, project_if_any, project_option, shown_by
from esltr.cli.terminal import say, table
from esltr.core.errors import InputError
from esltr.core.wording import amount, percent, plural, points, score, split

if TYPE_CHECKING:
    from esltr.core.settings.report import ReportSettings
    from esltr.reports.results import Group, ReportResult
    from esltr.stats.engagement import Engagement, Measure
    from esltr.stats.plan import Need, Plan
    from esltr.stats.preference import Preference
    from esltr.stats.sales import Sales

DEFAULT_PAGE = Path("report.html")
OUR_PAGE = b'<meta name="generator" content="esltr">'

_logs = click.argument("logs", nargs=-1, metavar="[LOG]...")
_goal = click.option(
    "--goal", metavar="NAME", help="What decides: clicks, a conversion's type, or revenue.  [default: clicks]"
)
_alpha = click.option("--alpha", type=float, help="The chance of a wrong verdict.  [default: 0.05]")


def show_report(result: ReportResult) -> None:
    say(result.verdict.headline, bold=True)
    for reason in result.verdict.reasons:
        say(f"  {reason}")
    if result.simulated:
        say("The searchers and their clicks are simulated.")
    if pairs := result.comparisons:
        say()
        table(
            ["Interleaved", "Sessions won", "Lost", "Tied", "Unweighted score (95%)"],
            [(f"{each.b} against {each.a}", *_preference(each.per_session)) for each in pairs],
        )
        say("These intervals hold for one look only. Stop a test by the verdict, not by them.")
    if singles := [_alone(g, g.engagement) for g in result.groups if g.searches and g.engagement]:
        say()
        columns = ["Searches", "Click-through", "First click on top", "No results"]
        table(["Alone (95% gap to control)", *columns], singles)
    if sold := [(group.name, *_sales(group.sales)) for group in result.groups if group.sales]:
        say()
        table(["Sales (95% interval)", "Sessions with an order", "Revenue a session"], sold)
        for cap in {each.sales.revenue.cap for each in result.groups if each.sales and each.sales.revenue}:
            say(f"A session counts for at most {amount(cap)}, so that no one order can decide.")
    say()
    if medians := ", ".join(f"{each.ranker} {each.median:g} ms" for each in result.latency):
        say(f"Median latency: {medians}.")
    checked = [check.passed for check in result.health if check.passed is not None]
    robots = sum(group.excluded_sessions for group in result.groups)
    say(
        f"{plural(result.searches, 'search')} in {plural(result.sessions, 'session')}"
        + (f", without {plural(robots, 'robot session')}" if robots else "")
        + (f". {sum(checked)} of {len(checked)} health checks passed." if checked else ".")
        + f" The log lacks the data for {len(result.health) - len(checked)} more."
        * (0 < len(checked) < len(result.health))
    )
    for note in result.notes:
        say(note)
    if result.verdict.state == "preferred" and result.experiment and not result.simulated:
        say(f"To serve it to everybody: esltr ship {shlex.quote(str(result.verdict.ranker))}")
    say(f"The whole report is in {result.output}")


def _preference(found: Preference) -> tuple[int, int, int, str | None]:
    """Return the wins, losses, ties and score of `b`, as the page shows them."""
    share, low, high = (percent(score(each)) for each in (found.delta, found.high, found.low))
    return found.wins_b, found.wins_a, found.ties, f"{share} ({low} to {high})" if found.units else None


def _alone(group: Group, did: Engagement) -> tuple[object, ...]:
    rates = did.click_through, did.first_click["1st"], did.zero_results
    return group.name, group.searches, *map(_rate, rates)


def _sales(found: Sales) -> tuple[str, str | None]:
    rate, revenue = found.conversion_rate, found.revenue
    earned = f"{amount(revenue.value)} ({amount(revenue.low)} to {amount(revenue.high)})" if revenue else None
    return f"{rate.value:.2%} ({rate.low:.2%} to {rate.high:.2%})", earned


def _rate(found: Measure | None) -> str | None:
    if not found:
        return None
    gap = found.over_control
    return percent(found.value) + (f" ({points(gap.low)} to {points(gap.high)})" if gap else "")


@click.command()
@_logs
@click.option(
    "-o", "--output", type=FILE, help=f"The HTML page.  [default: the workspace, or else {DEFAULT_PAGE}]"
)
@click.option(
    "--experiment", metavar="ID", help="Of a log with several, the one to read: an id, a name or latest."
)
@click.option("--queries", type=FILE, help="Also write each query's wins and losses to this CSV file.")
@click.option("--control", metavar="NAME", help="The ranker or group to beat.  [default: bm25]")
@click.option("--margin", type=float, help="The preference within which rankers are alike.  [default: 0.02]")
@_goal
@_alpha
@project_option
@shown_by(show_report)
def report(
    logs: tuple[str, ...],
    output: Path | None,
    experiment: str | None,
    queries: Path | None,
    where: Path | None,
    **chosen: object,
) -> ReportResult:
    """Give the verdict on a live test, and write it up as one HTML page.

    It is safe to run every day. Each LOG is a file, a folder or a glob; the default is the gateway's log.
    This needs no cluster, and given files no project.
    """
    if project := project_if_any(where) if logs else open_project(where):
        return project.report(logs, output, experiment, queries, settings=_settings(project, chosen))
    if not output and DEFAULT_PAGE.exists() and OUR_PAGE not in DEFAULT_PAGE.read_bytes():
        problem = f"this file is not an earlier report. To replace it, add -o {DEFAULT_PAGE}"
        raise InputError(problem, DEFAULT_PAGE)
    return esltr.report(logs, output or DEFAULT_PAGE, experiment, queries, settings=_settings(None, chosen))


def _show_plan(found: Plan) -> None:
    traffic, first, wanted = found.traffic, found.configured or found.interleaving, split(found.effect)
    clicks = found.goal == "clicks"
    on, credit = ("", "click") if clicks else (f" on {found.goal}", "conversion")
    say(f"To find a preference of {wanted}{on}, plan for {_size(first)}.", bold=True)
    say(f"By then `esltr report` names the winner with a chance of {100 * found.power:g}%, and often sooner.")
    if found.no_large_loss:
        say(
            '"Ship" also waits until a large loss of orders and revenue is ruled out. '
            f"If the rankers earn the same, that takes about {_size(found.no_large_loss)}."
        )
    say()
    designs = {
        "The project's groups": (found.configured, wanted),
        "Interleaving": (found.interleaving, wanted),
        "A/B": (found.ab, f"{100 * found.lift:g}% more {'click-through' if clicks else found.goal}"),
    }
    table(
        ["Design", "To find", "Groups", "Sessions", "Searches", "Days", "Searches, if you look only once"],
        [
            (name, effect, need.groups, need.sessions, need.searches, need.days, need.one_look_searches)
            for name, (need, effect) in designs.items()
            if need
        ],
    )
    say("The A/B row is for another effect, so the rows do not show which design is quicker for one change.")
    say()
    figures = {
        "searches_a_day": ("Searches a day in the test", ",.0f"),
        "searches_a_session": ("Searches a session", ".2f"),
        "credited": (f"Interleaved sessions with a credited {credit}", ".1%"),
        "ties": ("Ties among those, as the verdict counts them", ".1%"),
        "trials_a_session": ("A weighted session's worth, in unweighted ones", ".2f"),
        "click_through": ("Click-through", ".1%"),
        "trials_a_search": ("A search's worth, in independent trials", ".2f"),
        "converting": ("Sessions that convert", ".2%"),
        "ordering": ("Sessions with an order", ".2%"),
        "trials_an_order": ("An order's worth, in orders of one price", ".2f"),
    }
    values = vars(traffic) | (vars(found.buying) if found.buying else {})
    known = [(*figures[name], value, name) for name, value in values.items() if value is not None]
    rows = [(title, format(value, style), found.sources[name]) for title, style, value, name in known]
    table(["This rests on", "Value", "Source"], rows)
    for note in found.notes if traffic.searches_a_day else [*found.notes, "For days, give --searches-a-day."]:
        say(note)


def _size(need: Need) -> str:
    return f"{need.searches:,} searches" + (f", or {plural(need.days, 'day')}" if need.days else "")


@click.command()
@_logs
@click.option(
    "--effect", type=float, help="The preference to find: 0.02 is 52 to 48.  [default: the margin, 0.02]"
)
@click.option(
    "--lift", default=0.05, show_default=True, help="For A/B, the relative rise to find in the goal."
)
@click.option("--power", default=0.8, show_default=True, help="The chance of finding it.")
@click.option("--rankers", type=int, help="How many, with the control.  [default: the project's, or else 2]")
@click.option("--searches-a-day", type=float, help="Those that take part in the test.")
@click.option("--searches-a-session", type=float)
@click.option("--credited", type=float, help="The share of interleaved sessions that credit a team.")
@click.option("--ties", type=float, help="The share of those that the verdict counts as ties.")
@click.option("--trials-a-session", type=float, help="A weighted session's worth, in unweighted ones.")
@click.option("--click-through", type=float, help="The share of searches that get a click.")
@click.option("--converting", type=float, help="The share of sessions with a conversion of the goal.")
@_goal
@_alpha
@project_option
@shown_by(_show_plan)
def plan(where: Path | None, goal: str | None, alpha: float | None, **arguments: Any) -> Plan:
    """Find the traffic and days that a test needs, by interleaving and as A/B.

    What is not given is measured in each LOG, or in the project's logs, or else assumed.
    """
    project = project_if_any(where)
    settings = _settings(project, {"goal": goal, "alpha": alpha})
    return (project.plan if project else esltr.plan)(settings=settings, **arguments)


def _settings(project: esltr.Project | None, chosen: dict[str, object]) -> ReportSettings:
    from pydantic import ValidationError

    from esltr.core.settings.report import ReportSettings

    given = {key: value for key, value in chosen.items() if value is not None}
    try:
        return ReportSettings.model_validate({**dict(project.config.report if project else ()), **given})
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"--{fault['loc'][0]}: {fault['msg'].replace('Input', 'this', 1)}") from None


COMMANDS: list[click.Command] = [plan, report]
