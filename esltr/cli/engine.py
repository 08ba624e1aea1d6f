"""`engine up`, `engine down` and `engine status`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from esltr.cli.command import FILE, shown_by

if TYPE_CHECKING:
    from esltr.sandbox.engine import EngineStatus


def _show(engine: EngineStatus) -> None:
    from esltr.cli.terminal import say
    from esltr.cluster.client import Server

    if not engine.running:
        say("The engine is stopped. `esltr engine up` starts it.")
    elif engine.engine and engine.version:
        server = Server(engine.engine, engine.version, engine.plugin)
        say(f"{server} runs at {engine.url}, {'with' if engine.plugin else 'without'} the plugin.")
    else:
        say(f"The engine at {engine.url} does not answer yet. `esltr engine up` waits for it.")


@click.group()
def engine() -> None:
    """Run a local search engine.

    With a Docker daemon it is Elasticsearch, and otherwise a native OpenSearch, which is kept in the
    user's cache or in ESLTR_CACHE. ESLTR_ENGINE=docker or ESLTR_ENGINE=native makes the choice.
    """


@engine.command()
@click.option("--plugin", type=FILE, metavar="ZIP", help="Take the plugin from this file.")
@click.option("--port", type=click.IntRange(1024, 65535), help="[default: the last one used, or 9200]")
@shown_by(_show)
def up(plugin: Path | None, port: int | None) -> EngineStatus:
    """Start the engine, on loopback only. The first start downloads it."""
    from esltr.sandbox.engine import up

    return up(plugin, port)


@engine.command()
@shown_by(_show)
def down() -> EngineStatus:
    """Stop the engine. Its indices are kept."""
    from esltr.sandbox.engine import down

    return down()


@engine.command()
@shown_by(_show)
def status() -> EngineStatus:
    """Tell whether the engine runs, where, and whether it has the plugin."""
    from esltr.sandbox.engine import status

    return status()


COMMANDS: list[click.Command] = [engine]
