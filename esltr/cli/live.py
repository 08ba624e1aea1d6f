"""`serve` and `ship`."""

import functools
import signal
import threading
from collections.abc import Callable
from pathlib import Path

import click

from esltr import commands
from esltr.cli.command import open_project, project_option, shown_by

PORT = click.IntRange(0, 65535)


def _show(served: commands.serve.Served) -> None:
    from esltr.cli.terminal import say, table

    say(f"The gateway is at {served.url}. Try it at {served.url}/ui", bold=True)
    if served.public_url:
        say(f"The browser's routes alone are at {served.public_url}")
    models = ", ".join(dict.fromkeys(served.models.values()))
    say(
        f"Experiment {served.name} ({served.experiment})"
        + f": {models}, {served.scorer} scorer" * bool(models)
    )
    share = served.sample / sum(group["weight"] for group in served.groups)
    say()
    table(
        ("Group", "Kind", "Sessions"),
        ((group["name"], group["kind"], f"{group['weight'] * share:.2%}") for group in served.groups),
    )
    say()
    say(f"The log is in {served.log}. `esltr report` reads it. Ctrl-C stops the gateway.")


def _until_stopped(start: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(start)
    def command(**arguments: object) -> None:
        stop = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        start(**arguments)
        signal.signal(signal.SIGINT, lambda *_: stop.set())
        stop.wait()

    return command


@click.command()
@project_option
@click.option("--host", help="The address to listen on.  [default: gateway.host, or 127.0.0.1]")
@click.option("--port", type=PORT, help="0 takes any free one.  [default: gateway.port, or 8080]")
@click.option("--public-port", type=PORT, help="A second port, with only the browser's routes.")
@click.option("--workers", type=click.IntRange(1, 64), help="[default: gateway.workers, or 1]")
@click.option("--new", is_flag=True, help="Start a new experiment with the model that is promoted now.")
@_until_stopped
@shown_by(_show)
def serve(where: Path | None, new: bool, **overrides: str | int | None) -> commands.serve.Served:
    """Run the live experiment's gateway until it is stopped."""
    return click.get_current_context().with_resource(open_project(where).serve(new, **overrides))


def _show_shipment(result: commands.ship.Shipment) -> None:
    from esltr.cli.terminal import say

    if result.ranker:
        say(
            f"All traffic now gets {result.ranker}" + f" ({result.model})" * bool(result.model) + ".",
            bold=True,
        )
        say("A running gateway follows within a second. `esltr ship --undo` goes back to the experiment.")
    else:
        say("The experiment runs again." if result.previous else "Nothing was shipped.", bold=True)


@click.command()
@click.argument("ranker", required=False)
@click.option("--undo", is_flag=True, help="Go back to the experiment.")
@project_option
@shown_by(_show_shipment)
def ship(ranker: str | None, undo: bool, where: Path | None) -> commands.ship.Shipment:
    """Serve one of the experiment's rankers to all traffic, and go on logging."""
    return open_project(where).ship(ranker, undo)


COMMANDS: list[click.Command] = [serve, ship]
