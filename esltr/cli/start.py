"""`demo`, `init` and `check`."""

import shlex
from pathlib import Path
from typing import Any

import click

import esltr
from esltr import commands
from esltr.cli.command import FILE, FOLDER, open_project, project_option, shown_by
from esltr.cli.terminal import say

_SCORER = click.option(
    "--scorer", type=click.Choice(["plugin", "local"]), help="[default: the plugin, if the cluster has it]"
)


def _show_demo(result: commands.demo.DemoResult) -> None:
    from esltr.cli.report import show_report
    from esltr.cli.training import show_evaluation, show_scorer

    say(f"{result.documents:,} documents on {result.server}. All searchers and clicks are simulated.")
    say(f"{result.model} was trained on {result.logged_searches:,} searches.")
    show_scorer(result.scorer)
    say()
    show_evaluation(result.evaluation)
    say()
    show_report(result.report)
    say()
    say(f"The project is in {result.project}. To go on:", bold=True)
    say(f"  cd {shlex.quote(str(result.project))}")
    say(f"  esltr search {shlex.quote(result.example)} --vs bm25")
    say("  esltr serve          # then open /ui")
    say("  esltr engine down    # when you are done")


@click.command()
@click.argument("folder", type=FOLDER, required=False)
@click.option("--docs", type=FILE, help="Your own documents, as JSON Lines with an id each.")
@click.option("--judgments", type=FILE, help="What the simulated searchers want of those documents.")
@click.option("--cluster", metavar="URL", help="[default: the local engine, started if need be]")
@_SCORER
@click.option(
    "--searches", type=click.IntRange(500), default=30_000, show_default=True, help="In the click log."
)
@click.option(
    "--live-searches", type=click.IntRange(1), default=4_000, show_default=True, help="In the test."
)
@click.option("--seed", type=click.IntRange(0), default=0)
@shown_by(_show_demo)
def demo(**arguments: Any) -> commands.demo.DemoResult:
    """Run the whole loop from nothing, with simulated searchers.

    It leaves a project in FOLDER (default: esltr-demo) to go on with.
    """
    return esltr.run_demo(**arguments)


def _show_shop(result: commands.demo_shop.ShopResult) -> None:
    say(f"The index {result.index} has {result.products:,} products. The shop and its visitors are made up.")
    for file, rows in result.exports.items():
        say(f"  {file}: {rows:,} rows")
    say(f"Next: esltr init --cluster {result.cluster} --index {result.index} --clicks exports")


@click.command()
@click.option("--cluster", metavar="URL", help="[default: the local engine, started if need be]")
@click.option("--searches", type=click.IntRange(1000), default=30_000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0)
@shown_by(_show_shop)
def demo_shop(**arguments: Any) -> commands.demo_shop.ShopResult:
    """Make up a shop's index and its raw exports, to practise on.

    It writes the folder exports, and replaces the index esltr-demo-shop.
    """
    return esltr.demo_shop(**arguments)


def _show_init(result: commands.init.InitResult) -> None:
    from esltr.cli.training import show_scorer

    say(f"Wrote {result.config} and {result.featureset}, with {len(result.features)} features.")
    show_scorer(result.scorer)
    if result.proposed:
        say(f"From the click log it guessed {' and '.join(result.proposed)}. See that the guess fits.")
    if result.models:
        say(f"The plugin already has {', '.join(result.models)}. If your site uses one, keep its")
        say("`rescore` under `request`, or name it in `experiment.rankers`. A new model then has to beat it.")
    if result.rules:
        say("Your query's large boosts became `rules`, which the model may not overrule. See that they fit.")
    log = f"the click log is at {result.clicks}"
    say(f"Next: see that `query` is your site's and that {log}. Then run `esltr check`.")


@click.command()
@click.option(
    "--cluster", required=True, multiple=True, metavar="URL", help="Or a Cloud ID. Repeat it for each node."
)
@click.option("--index", required=True, metavar="NAME", help="The index or alias that the site searches.")
@click.option("-C", "--project", "folder", type=FOLDER, default=".", help="[default: this folder]")
@click.option("--clicks", default="logs/*.jsonl", metavar="GLOB", show_default=True, help="The click log.")
@click.option("--query", type=FILE, help='The site\'s request body, with "{{keywords}}" for the text.')
@click.option("--featureset", metavar="FILE", help="Start from this set, or from films, products or wiki.")
@_SCORER
@click.option("--ca-file", type=FILE, help="The authority that signed the cluster's certificate.")
@shown_by(_show_init)
def init(cluster: tuple[str, ...], **arguments: Any) -> commands.init.InitResult:
    """Start a project for an index.

    It writes esltr.yaml, and a feature set made from the index's mapping.
    """
    return esltr.init(cluster if cluster[1:] else cluster[0], **arguments)


def _show_check(result: commands.check.CheckResult) -> None:
    from esltr.cli.labels import show_audit

    if result.server:
        scorer = f"; the scorer is {result.scorer}" if result.scorer else ""
        say(f"{result.server}, {'with' if result.plugin else 'without'} the plugin{scorer}.")
    if result.documents is not None and result.features:
        say(f"{result.documents:,} documents, and {result.features} features.")
    if result.clicks:
        say()
        show_audit(result.clicks)
    say()
    for warning in result.warnings:
        say(f"Warning: {warning}")
    for problem in result.problems:
        say(f"Problem: {problem}", bold=True)
    if result.ok:
        say("Nothing is in the way. Next: esltr run")


@click.command()
@project_option
@shown_by(_show_check)
def check(where: Path | None) -> commands.check.CheckResult:
    """Find what is wrong with the cluster, the feature set or the click log."""
    return open_project(where).check()


COMMANDS: list[click.Command] = [demo, demo_shop, init, check]
