"""`model list / show / verify / promote / rollback / import / export / delete`, and `prune`."""

import json
from pathlib import Path
from typing import Any

import click

from esltr import commands
from esltr.cli.command import FILE, open_project, pairs_option, project_option, shown_by
from esltr.cli.terminal import say, table
from esltr.cli.training import show_scorer


@click.group()
def model() -> None:
    """Manage the project's models."""


def _table(models: list[commands.model.ModelSummary]) -> None:
    table(
        ["Model", "Made (UTC)", "Trees", "Features", "nDCG@10 over BM25", ""],
        [
            (
                each.name,
                f"{each.made:%Y-%m-%d %H:%M}",
                each.trees,
                len(each.features),
                ", ".join(f"{ranker} {gain:+.3f}" for ranker, gain in each.gain.items()),
                "promoted" * each.promoted,
            )
            for each in models
        ],
    )


def _show_list(result: commands.model.ModelList) -> None:
    if result.models:
        _table(result.models)
        if not all(each.gain for each in result.models):
            say("Gains are all by the latest evaluation's labels. `esltr evaluate NAME` measures another.")
    else:
        say("There is no model yet. `esltr run` trains one.")


@model.command("list")
@project_option
@shown_by(_show_list)
def list_(where: Path | None) -> commands.model.ModelList:
    """List the models, oldest first."""
    return open_project(where).model_list()


def _show_details(result: commands.model.ModelDetails) -> None:
    _table([result.model])
    say()
    names = sorted(result.model.features, key=lambda name: -result.importance.get(name, 0))
    shares = {name: f"{share:.1%}" for name, share in result.importance.items()}
    table(["Feature", "Importance"], [(name, shares.get(name)) for name in names])
    say()
    show_scorer(result.scorer)
    if result.problem:
        say(f"A rescore clause cannot serve this model, since {result.problem}.", bold=True)
        return
    needs = "Once it is deployed to the plugin, add" if result.scorer == "local" else "Add"
    say(f"{needs} this to your search, in place of any rescore, with each {{{{tag}}}} filled in:")
    say(f'"rescore": {json.dumps(result.rescore, indent=2)}')
    say("The tiny query_weight leaves the window to the model alone, and keeps BM25's order below it.")
    if result.remembered:
        say(
            f"The clause gives the trees alone. The model's click memory, of {result.remembered:,} queries, "
            "reaches your site through the gateway or the Python searcher: see `esltr ship`."
        )


@model.command()
@click.argument("name", required=False)
@click.option("--window", type=click.IntRange(1, 10_000), help="[default: the config's widest]")
@project_option
@shown_by(_show_details)
def show(name: str | None, window: int | None, where: Path | None) -> commands.model.ModelDetails:
    """Describe a model, by default the promoted one, and give its rescore clause."""
    return open_project(where).model_show(name, window)


def _show_verified(result: commands.model.VerifyResult) -> None:
    scores = result.scores
    say(f"{result.model} on {result.server}: {scores.equal:,} of {scores.rows:,} scores equal XGBoost's.")
    if result.absent_features:
        say(f"When a feature does not match, {result.absent_features} here.")
        say("esltr's models score the same either way.")
    say(
        f"Problem: {result.problem}"
        if result.problem
        else "Its feature values are as they were in training.",
        bold=not result.ok,
    )


@model.command()
@click.argument("name", required=False)
@project_option
@shown_by(_show_verified)
def verify(name: str | None, where: Path | None) -> commands.model.VerifyResult:
    """Check a model's feature values and scores again, as after an upgrade."""
    return open_project(where).model_verify(name)


def _show_promotion(result: commands.model.Promotion) -> None:
    replaced = f", in place of {result.previous}" if result.previous not in (None, result.model) else ""
    say(f"{result.model} is promoted{replaced}.")
    show_scorer(result.scorer)


@model.command()
@click.argument("name")
@project_option
@shown_by(_show_promotion)
def promote(name: str, where: Path | None) -> commands.model.Promotion:
    """Promote a model, once its scores are verified."""
    return open_project(where).model_promote(name)


@model.command()
@project_option
@shown_by(_show_promotion)
def rollback(where: Path | None) -> commands.model.Promotion:
    """Return to the model that was promoted before."""
    return open_project(where).model_rollback()


def _show_import(result: commands.model_import.ImportResult) -> None:
    absent = "0" if result.absent == "zero" else "missing"
    say(f"Imported {result.model}, with {len(result.features)} features (no match is {absent}).")
    say(f"Its scores equal the original's on all {result.verified_rows:,} rows checked. Next: esltr deploy")


@model.command("import")
@click.argument("file", type=FILE)
@click.option(
    "--featureset", metavar="FILE", help="The set that it was trained on.  [default: the project's]"
)
@pairs_option("--rename", "OLD=NEW", "The set's name for one of the model's features.")
@click.option(
    "--absent",
    type=click.Choice(["zero", "missing"]),
    help="What it was trained with where a feature did not match.  [default: as its trees tell]",
)
@click.option("--first-column", type=click.IntRange(0, 1), help="1 if its first feature is f1, not f0.")
@project_option
@shown_by(_show_import)
def import_(where: Path | None, **options: Any) -> commands.model_import.ImportResult:
    """Take in an exported model, or one of XGBoost's, and verify it."""
    return open_project(where).model_import(**options)


@model.command()
@click.argument("name", required=False)
@click.option("-o", "--output", type=FILE, help="[default: NAME.zip]")
@project_option
@shown_by(lambda result: say(f"Wrote {result.model} to {result.output}. It holds some searchers' queries."))
def export(name: str | None, output: Path | None, where: Path | None) -> commands.model_import.ExportResult:
    """Write a model, by default the promoted one, as one file."""
    return open_project(where).model_export(name, output)


def _show_pruned(result: commands.prune.Pruned) -> None:
    for each in (*result.models, *result.files):
        say(f"{'Would delete' if result.dry_run else 'Deleted'} {each}")
    if not (result.models or result.files):
        say("Nothing is old and unused.")


@click.command()
@click.option(
    "--days", type=click.FloatRange(0), default=30, show_default=True, help="Keep all that is newer."
)
@click.option("--logs", is_flag=True, help="Also delete the gateway's logs of earlier experiments.")
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@project_option
@shown_by(_show_pruned)
def prune(days: float, logs: bool, dry_run: bool, where: Path | None) -> commands.prune.Pruned:
    """Delete old models and caches that are not promoted, shipped or under test."""
    return open_project(where).prune(days, logs, dry_run)


@model.command()
@click.argument("name")
@project_option
@shown_by(lambda result: say(f"Deleted {result.deleted}."))
def delete(name: str, where: Path | None) -> commands.model.Deletion:
    """Delete a model that is not in use, from the cluster and the workspace."""
    return open_project(where).model_delete(name)


COMMANDS: list[click.Command] = [model, prune]
