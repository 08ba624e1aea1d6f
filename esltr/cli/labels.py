"""`label` and `calibrate`, and how an audit of the click log is shown."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import esltr
from esltr.cli.command import FILE, open_project, project_if_any, project_option, scheduler_option, shown_by
from esltr.cli.terminal import say, table
from esltr.core.errors import InputError
from esltr.core.wording import plural

if TYPE_CHECKING:
    from esltr.calibration.calibration import Calibration
    from esltr.clicks.audit import ClickAudit
    from esltr.clicks.labels import LabelResult
    from esltr.logs.searchlog import Removal

DEFAULT_OUTPUT, DEFAULT_PAGE = Path("labels.csv"), Path("calibration.html")


def show_labels(result: LabelResult) -> None:
    say(f"{plural(result.labels, 'label')} for {plural(result.queries, 'query')}: {result.output}", bold=True)
    say(
        f"Used {result.searches_used:,} of {plural(result.searches, 'search')}, with "
        f"{plural(result.clicks_used, 'click')} and {plural(result.spellings, 'spelling')}. "
        f"Perseverance is {result.model.perseverance:.2f}."
    )
    if result.conversions_used:
        say(f"{result.conversions_used:,} of the clicks led to a conversion, which counts as satisfaction.")
    if result.rebuilt:
        say(f"The pages of {plural(result.rebuilt, 'search')} are rebuilt from the cluster, not logged.")
    _show_ledger(result.removed)
    if scores := result.held_out:
        say()
        models = {"DBN": scores.dbn, "Rank only": scores.rank_only}
        table(
            [f"On {plural(scores.searches, 'held-out search')}", "Log-likelihood", "Perplexity"],
            [(name, score.log_likelihood, score.perplexity) for name, score in models.items()],
        )


def show_audit(audit: ClickAudit) -> None:
    """All but its problems and warnings, which `check` shows with its own."""
    say(
        f"The click log has {plural(audit.searches, 'search')}. Cleaning leaves {audit.searches_used:,}, "
        f"with {plural(audit.clicks, 'click')} and {plural(audit.queries, 'query')}."
    )
    repeating = ", ".join(f"{count:,} at least {n} times" for n, count in audit.repeating_queries.items())
    say(f"Queries searched again: {repeating}. Training can use {audit.trainable_queries:,}.")
    if audit.checked_ids:
        say(f"The index lacks {len(audit.missing_ids):,} of the {audit.checked_ids:,} most shown documents.")
    if rates := audit.click_rates:
        say()
        table(
            ["Rank", *map(str, range(1, len(rates) + 1))], [["Clicked", *(f"{rate:.1%}" for rate in rates)]]
        )
    _show_ledger(audit.removed)


def show_calibration(found: Calibration) -> None:
    say(found.advice, bold=True)
    say(f"{found.best.name}: {found.best.definition.lower()}.")
    say(
        f"{found.pairs:,} pairs, {found.judged_pairs:,} of them graded. Relevance is from "
        f"{found.relevance_from}; position priors are from {found.positions.source}.\n"
    )
    fit = ["R squared, bands", "R squared, pairs"]
    table(
        ["Signal", "Share of clicks", *fit],
        [(s.name, f"{s.share:.1%}", s.curve.r_squared, s.curve.r_squared_of_pairs) for s in found.signals],
    )
    say()
    table(
        ["Order", "Curve", *fit], [(c.order, str(c), c.r_squared, c.r_squared_of_pairs) for c in found.orders]
    )
    say()
    for warning in found.warnings:
        say(f"Warning: {warning}.")
    say(f"The tables and figures are in {found.output}")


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
    return esltr.label(logs, output or _unused(DEFAULT_OUTPUT), textbook, scheduler)


@click.command()
@click.argument("logs", nargs=-1, metavar="[LOG]...")
@click.option("--judgments", type=FILE, help="Graded judgments.  [default: the project's]")
@click.option(
    "-o", "--output", type=FILE, help=f"The HTML page.  [default: the workspace, or else {DEFAULT_PAGE}]"
)
@click.option("--no-index", is_flag=True, help="Take the grades as relevance, in place of McRank's scores.")
@project_option
@shown_by(show_calibration)
def calibrate(
    logs: tuple[str, ...], judgments: Path | None, output: Path | None, no_index: bool, where: Path | None
) -> Calibration:
    """Compare click signals with graded relevance.

    This finds the cleaning rule that fits best, and puts the project's judgments on the scale of its
    labels, so that `train` learns from both. Given a LOG and --judgments, it needs no project.
    """
    if project := project_if_any(where) if logs and judgments else open_project(where):
        return project.calibrate(logs, judgments, output, not no_index)
    assert judgments
    return esltr.calibrate(logs, judgments, output or _unused(DEFAULT_PAGE))


def _unused(default: Path) -> Path:
    if default.exists():
        raise InputError(f"this file is there already. To replace it, add -o {default}", default)
    return default


COMMANDS: list[click.Command] = [label, calibrate]
