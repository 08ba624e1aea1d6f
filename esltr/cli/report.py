"""`report` and `plan`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from esltr.cli.command import FILE, open_project, project_if_any, project_option, shown_by
from esltr.cli.terminal import say

if TYPE_CHECKING:
    from esltr.analysis.report import ReportResult


def show_report(result: ReportResult) -> None:
    say(result.verdict.headline, bold=True)
    if result.simulated:
        say("The searchers and their clicks are simulated.")
    for line in (*result.verdict.reasons, *result.notes):
        say(line)
    say(f"The whole report is in {result.output}")


@click.command()
@click.argument("logs", nargs=-1, metavar="[LOG]...")
@click.option("-o", "--output", type=FILE, help="The HTML page.")
@click.option("--experiment", metavar="ID", help="Read only this one: an id, a name, or `latest`.")
@project_option
@shown_by(show_report)
def report(
    logs: tuple[str, ...], output: Path | None, experiment: str | None, where: Path | None
) -> ReportResult:
    """Give the verdict on an experiment."""
    if project := project_if_any(where) if logs else open_project(where):
        return project.report(logs, output, experiment)
    from esltr.project import reporting

    return reporting.report(logs, output or Path("report.html"), experiment)


COMMANDS: list[click.Command] = [report]
