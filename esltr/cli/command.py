"""What all commands share: --json, --project, progress, and errors as one message."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import esltr
from esltr.core.errors import BusyError, EsltrError

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
_EXIT_CODES: dict[type, int] = {KeyboardInterrupt: 130, BusyError: 75}

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler, whose workers see the same files."
)
project_option = click.option(
    "-C",
    "--project",
    "where",
    type=click.Path(path_type=Path),
    envvar="ESLTR_PROJECT",
    help="The project's folder or config file.  [default: this folder]",
)


def pairs_option(flag: str, metavar: str, help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """An option such as `--param country=de` that may be repeated, and gives a dict."""

    def split(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
        if not all("=" in pair for pair in given):
            raise click.BadParameter(f"it should be {metavar}")
        return dict(pair.split("=", 1) for pair in given)

    return click.option(flag, metavar=metavar, multiple=True, callback=split, help=f"{help} May be repeated.")


def open_project(where: Path | None) -> esltr.Project:
    return esltr.Project(where or ".")


def project_if_any(where: Path | None) -> esltr.Project | None:
    """For commands that also work on bare files."""
    from esltr.core.config import CONFIG_FILE

    return open_project(where) if where or Path(CONFIG_FILE).is_file() else None


def shown_by(show: Callable[[Any], None]) -> Callable[[Callable[..., object]], Callable[..., None]]:
    """Make a command of a function that returns a result: `show` prints it for people, --json as an object.

    The exit code is 1 on an error, and on a result whose `ok` is false. It is 75 if the workspace is busy.
    """

    def decorate(run: Callable[..., object]) -> Callable[..., None]:
        @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
        @functools.wraps(run)
        def command(as_json: bool, **arguments: object) -> None:
            from esltr.cli.terminal import TerminalListener
            from esltr.core.files import to_json
            from esltr.core.progress import listening

            try:
                with listening(TerminalListener()):
                    result = run(**arguments)
                if as_json:
                    click.echo(to_json(result))
                else:
                    show(result)
            except BrokenPipeError:
                raise
            except (EsltrError, OSError, KeyboardInterrupt) as error:
                message = _sentence(error)
                click.echo(f"Error: {message}", err=True)
                if as_json:
                    click.echo(to_json({"error": message}))
                sys.exit(_EXIT_CODES.get(type(error), 1))
            if getattr(result, "ok", True) is False:
                sys.exit(1)

        return command

    return decorate


def _sentence(error: BaseException) -> str:
    from esltr.cli.terminal import printable

    if isinstance(error, KeyboardInterrupt):
        return "interrupted. Finished work is kept"
    if isinstance(error, OSError) and error.filename:
        return printable(f"{error.filename}: {error.strerror}")
    return printable(str(error))
