"""`log`, `train`, `evaluate`, `deploy` and `run`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from esltr import commands
from esltr.cli.command import FILE, open_project, project_option, scheduler_option, shown_by
from esltr.cli.terminal import say, table
from esltr.core.wording import plural

if TYPE_CHECKING:
    from esltr.training.metrics import Difference


def show_scorer(scorer: str) -> None:
    if scorer == "local":
        say("The scorer is local: the model is served only through esltr, and the cluster does not have it.")


def _show_log(result: commands.log.LogResult) -> None:
    cached = len(result.features) - len(result.fetched)
    say(
        f"Logged {plural(len(result.features), 'feature')} ({cached} from the cache) for "
        f"{plural(result.queries, 'query')}: {plural(result.rows, 'row')}, {result.deep_rows:,} of them "
        "from deep in BM25's ranking."
    )
    if result.missing_docs:
        say(f"Left out {plural(result.missing_docs, 'row')} whose document is not in the index.")
    if result.too_long:
        say(f"Left out {plural(result.too_long, 'row')} whose query has more words than the cluster takes.")


@click.command()
@scheduler_option
@project_option
@shown_by(_show_log)
def log(scheduler: str | None, where: Path | None) -> commands.log.LogResult:
    """Log feature values for the labels. What is cached is not asked for again."""
    return open_project(where).log(scheduler)


def _show_train(result: commands.train.TrainResult) -> None:
    say(f"Trained {result.model} on {plural(result.queries, 'query')}: {result.trees} trees.")
    table(["Feature", "Importance"], [(name, f"{share:.1%}") for name, share in result.importance.items()])
    if result.remembered:
        say(f"It remembers what searchers did for {plural(result.remembered, 'query')}.")
    if result.leaking:
        say(f"Left out, since they were computed from these same clicks: {', '.join(result.leaking)}")
    if idle := [name for name in result.dropped if name not in result.leaking]:
        say(f"Left out, since they add nothing: {', '.join(idle)}")
    if result.added_ms is not None:
        say(f"It adds {result.added_ms:.1f} ms to the median search at the widest window.")
    if result.cut_short:
        say("Tuning ran out of time, so a faster machine might give another model.")


@click.command()
@click.option(
    "--latency-budget",
    type=click.FloatRange(0, min_open=True),
    metavar="MS",
    help="The most that the model may add to the median search, at the widest window.",
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), help="[default: the config's]")
@scheduler_option
@project_option
@shown_by(_show_train)
def train(
    latency_budget: float | None, seed: int | None, scheduler: str | None, where: Path | None
) -> commands.train.TrainResult:
    """Train a model on the logged features."""
    return open_project(where).train(latency_budget, seed, scheduler)


def _gain(over: Difference) -> str:
    interval = f" [{over.low:+.3f}, {over.high:+.3f}]" if over.low is not None else ""
    return f"{over.delta:+.3f}{interval}" if over.wins or over.losses else ""


def _with_interval(mean: float, over: Difference) -> str:
    return f"{mean:.3f}\n{_gain(over)}".strip()


def show_evaluation(result: commands.evaluate.Evaluation) -> None:
    by = f"judged by {result.judgments}" if result.judgments else "judged by their clicks"
    say(f"{plural(result.queries, 'held-out query')}, {by}. Gains over BM25 have 95% intervals.")
    table(
        ["Ranker", "nDCG@10", "MRR", "MAP", "Unjudged"],
        [
            (
                each.ranker,
                *(_with_interval(getattr(each, metric), over) for metric, over in each.over_bm25.items()),
                f"{each.unjudged:.0%}",
            )
            for each in result.rankers
        ],
    )
    if result.traffic:
        say("That is for new queries. With the click memory, on the log's latest searches:")
        table(
            ["Ranker", "nDCG@10 over BM25"],
            [(name, _gain(gain)) for name, gain in result.traffic.items()][1:],
        )
    if result.condensed:
        say("Unjudged documents are passed over: only a live test tells what they are worth.")
    if result.trained_on:
        say(f"Left out {plural(result.trained_on, 'judged query')} that the model was trained on.")


def _show_movers(result: commands.evaluate.Evaluation) -> None:
    show_evaluation(result)
    widest = next(each for each in reversed(result.rankers) if each.ranker.startswith("ltr"))
    if movers := [*widest.gained, *reversed(widest.lost)]:
        say()
        table(
            [f"Most gained and lost, {widest.ranker}", "nDCG@10"],
            [(each.query, f"{each.delta:+.3f}") for each in movers],
        )
    if result.loses_to:
        say(f"{result.model} loses to {result.loses_to}.", bold=True)
    elif result.lacking:
        say(f"This is no evidence for {result.model}: {result.lacking}.", bold=True)


@click.command()
@click.argument("model", required=False)
@click.argument("others", nargs=-1)
@click.option(
    "--judgments", type=FILE, help="RankLib, TREC qrels or a table, in place of the held-out labels."
)
@project_option
@shown_by(_show_movers)
def evaluate(
    model: str | None, others: tuple[str, ...], judgments: Path | None, where: Path | None
) -> commands.evaluate.Evaluation:
    """Compare a model, by default the newest, with BM25 and any OTHERS on held-out queries."""
    return open_project(where).evaluate(model, judgments, others)


def _show_cost(result: commands.deploy.DeployResult) -> None:
    where = "The plugin's" if result.scorer == "plugin" else "The served"
    say(f"{where} scores equal XGBoost's on all {plural(result.verified_rows, 'row')} checked.")
    rows = [
        (name, *(f"{ms:.1f} ms" for ms in (each.p50, each.p99, each.added)))
        for name, each in result.latency.items()
    ]
    if rows:
        table(["Ranker", "p50", "p99", "Added"], rows)


def _show_deploy(result: commands.deploy.DeployResult) -> None:
    _show_cost(result)
    say()
    costs = sorted(result.feature_ms.items(), key=lambda cost: -(cost[1] or 0))
    table(
        ["Feature", "At the widest window"],
        [(name, None if ms is None else f"{ms:.2f} ms") for name, ms in costs],
    )
    say(f"{result.model} is {'promoted' if result.promoted else 'ready, but not promoted'}.", bold=True)
    show_scorer(result.scorer)


@click.command()
@click.argument("model", required=False)
@click.option("--no-promote", is_flag=True, help="Upload, verify and time it, and no more.")
@project_option
@shown_by(_show_deploy)
def deploy(model: str | None, no_promote: bool, where: Path | None) -> commands.deploy.DeployResult:
    """Upload a model or its exported file, by default the newest, and promote it if its scores are right."""
    return open_project(where).deploy(model, not no_promote)


def _show_run(result: commands.run.RunResult) -> None:
    from esltr.cli.labels import show_calibration, show_labels

    shows = {
        "label": show_labels,
        **({"calibrate": show_calibration} if result.calibrate else {}),
        "log": _show_log,
        "train": _show_train,
        "deploy": _show_cost,
        "evaluate": show_evaluation,
    }
    for step, show in shows.items():
        done = getattr(result, step)
        say(step if done else f"{step}: up to date", bold=True)
        if done:
            show(done)  # type: ignore[operator]
            say()
    if result.held_back:
        say(f"{result.model} is not promoted: {result.held_back}.", bold=True)
        say(f"To promote it all the same: esltr model promote {result.model}")
    else:
        say(f"{result.model} is promoted. Next: esltr serve", bold=True)
        show_scorer(result.scorer)


@click.command()
@scheduler_option
@project_option
@shown_by(_show_run)
def run(scheduler: str | None, where: Path | None) -> commands.run.RunResult:
    """Label, log, train, deploy and evaluate, skipping what is up to date.

    A model is promoted only on evidence that it is better than BM25, and than the promoted one.
    """
    return open_project(where).run(scheduler)


COMMANDS: list[click.Command] = [log, train, evaluate, deploy, run]
