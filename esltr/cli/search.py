"""`search` and `simulate`."""

from itertools import zip_longest
from pathlib import Path
from typing import Any

import click

from esltr import commands
from esltr.cli.command import FILE, open_project, pairs_option, project_option, shown_by
from esltr.cli.terminal import say, table
from esltr.core.wording import plural


def _move(doc: str, rank: int, others: list[str]) -> str:
    if doc not in others:
        return "new"
    places = others.index(doc) + 1 - rank
    return f"{places:+}" if places else ""


def _show_page(result: commands.search.SearchResult, found: commands.search.Found) -> None:
    def named(doc: str) -> str:
        return f"{result.titles[doc]} [{doc}]" if result.titles.get(doc) else doc

    if not found.hits and not found.vs_hits:
        say("No results.")
    elif (others := found.vs_hits) is None:
        rows = zip(found.hits, found.scores, strict=True)
        table(
            ["#", result.ranker, "Score"],
            [(rank, named(doc), score) for rank, (doc, score) in enumerate(rows, 1)],
        )
    else:
        left = [(named(doc), _move(doc, rank, others)) for rank, doc in enumerate(found.hits, 1)]
        pairs = zip_longest(left, map(named, others))
        table(
            ["#", result.ranker, "Moved", str(result.vs)],
            [(rank, *(ours or ("", "")), theirs or "") for rank, (ours, theirs) in enumerate(pairs, 1)],
        )
    for each in found.explanations or ():
        say()
        own = found.hits.index(each.doc) + 1 if each.doc in found.hits else (found.ranks or {}).get(each.doc)
        place = f"{own}." if own else "The site's search does not bring this into the model's window:"
        say(f"{place} {named(each.doc)}", bold=True)
        shares = sorted(each.contributions.items(), key=lambda share: -abs(share[1]))
        rows_: list[tuple[str, float | None, str]] = [
            (name, each.values[name], f"{share:+.3f}") for name, share in shares
        ]
        rows_ += [("(clicks for this query)", None, f"{each.memory:+.3f}")] * bool(each.memory)
        table(
            ["Feature", "Value", "Contribution"],
            [*rows_, ("(the base score of all documents)", None, f"{each.base:+.3f}")],
        )


def _show_search(result: commands.search.SearchResult) -> None:
    if result.output:
        say(f"Wrote a run of {plural(len(result.results), 'query')} to {result.output}.")
    elif result.batch:
        click.echo(result.trec_run(), nl=False)
    else:
        _show_page(result, result.results[0])


@click.command()
@click.argument("text", nargs=-1)
@click.option(
    "--ranker",
    metavar="R",
    help="bm25, a ranker of the config, or MODEL:WINDOW.  [default: the widest, else bm25]",
)
@click.option("--vs", metavar="R", help="Another ranker, to show beside it.")
@click.option("--explain", is_flag=True, help="Show each feature's value and its share of the score.")
@click.option("--doc", "docs", multiple=True, metavar="ID", help="Explain this document, wherever it ranks.")
@click.option("--size", type=click.IntRange(1, 10_000), default=10, show_default=True, help="Hits a query.")
@pairs_option("--param", "NAME=VALUE", "A template parameter.")
@click.option("--queries", type=FILE, help="One query a line. The result is a TREC run, numbered from 1.")
@click.option("-o", "--output", type=FILE, help="Write the TREC run to this file.")
@project_option
@shown_by(_show_search)
def search(
    text: tuple[str, ...], queries: Path | None, param: dict[str, str], where: Path | None, **options: Any
) -> commands.search.SearchResult:
    """Search once, with two rankers side by side, or for a file of queries."""
    if bool(text) == bool(queries):
        raise click.UsageError("give either a TEXT to search for, or --queries FILE")
    return open_project(where).search(queries or " ".join(text), params=param, **options)


def _show_simulated(result: commands.simulate.SimulateResult) -> None:
    say(
        f"Simulated {plural(result.searches, 'search')} and {plural(result.clicks, 'click')}, "
        + (f"through {result.gateway}." if result.gateway else f"into {result.output}.")
    )


@click.command()
@click.option(
    "--judgments", type=FILE, help="What the searchers want.  [default: the config's, else the labels]"
)
@click.option("--searches", type=click.IntRange(1), default=10_000, show_default=True)
@click.option(
    "--searcher", type=click.Choice(["position", "cascade", "trust"]), default="position", show_default=True
)
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("-o", "--output", type=FILE, help="The search log to write.  [default: in the workspace]")
@click.option("--gateway", metavar="URL", help="Search and click through this gateway instead.")
@project_option
@shown_by(_show_simulated)
def simulate(where: Path | None, **options: Any) -> commands.simulate.SimulateResult:
    """Simulate searchers, into a file or through the gateway."""
    return open_project(where).simulate(**options)


COMMANDS: list[click.Command] = [search, simulate]
