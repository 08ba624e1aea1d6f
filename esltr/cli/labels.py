"""`label` and `calibrate`, and how an audit of the click log is shown."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from esltr.cli.command import FILE, open_project, project_if_any, project_option, scheduler_option, shown_by
from esltr.cli.terminal import say, table
from esltr.core.errors import InputError

if TYPE_CHECKING:
    from esltr.clicks.labels import LabelResult
    from esltr.logs.searchlog import Removal

DEFAULT_OUTPUT = Path("labels.csv")


def show_labels(result: LabelResult) -> None:
    say(f"{result.labels:,} labels for {result.queries:,} queries are in {result.output}", bold=True)
    say(
        f"Used {result.searches_used:,} of {result.searches:,} searches, with {result.clicks_used:,} clicks "
        f"and {result.spellings:,} spellings. Perseverance is {result.model.perseverance:.2f}."
    )
    _show_ledger(result.removed)
    if scores := result.held_out:
        say()
        models = {"DBN": scores.dbn, "Rank only": scores.rank_only}
        table(
            [f"On {scores.searches:,} held-out searches", "Log-likelihood", "Perplexity"],
            [(name, score.log_likelihood, score.perplexity) for name, score in models.items()],
        )


def _show_ledger(removed: list[Removal]) -> None:
    if removed:
        say()
        table(["Removed", "Count", "Of"], [(line.rule, line.count, line.unit) for line in removed])


@click.command()
@click.argument("logs", nargs=-1, metavar="[LOG]...")
@click.option(
    "-o",
    "--output",
    type=FILE,
    help="A .csv, .tsv, .parquet, .jsonl, .qrels, .ranklib or .quepid.csv file.  "
    f"[default: the workspace, or without a project {DEFAULT_OUTPUT}]",
)
@click.option(
    "--textbook", is_flag=True, help="The published DBN: no cleaning or grouping, and a flat prior."
)
@scheduler_option
@project_option
@shown_by(show_labels)
def label(
    logs: tuple[str, ...], output: Path | None, textbook: bool, scheduler: str | None, where: Path | None
) -> LabelResult:
    """Turn clicks into judgments.

    Each LOG is a file, a folder or a glob, or `ubi:` for the cluster's User Behavior Insights.
    Given files, this needs no project and no cluster.
    """
    if project := project_if_any(where) if logs else open_project(where):
        return project.label(logs, output, textbook, scheduler)
    if not output and DEFAULT_OUTPUT.exists():
        raise InputError(
            f"this file is there already. To replace it, add -o {DEFAULT_OUTPUT}", DEFAULT_OUTPUT
        )
    from esltr.project import labelling

    return labelling.label(logs, output or DEFAULT_OUTPUT, textbook, scheduler)


COMMANDS: list[click.Command] = [label]
