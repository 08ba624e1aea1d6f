"""`featureset push / pull / list / delete`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from esltr import commands
from esltr.cli.command import FILE, open_project, project_option, shown_by
from esltr.cli.terminal import say, table

if TYPE_CHECKING:
    from collections.abc import Callable


_STORE = click.option("--store", metavar="NAME", help="[default: the config's, or the default store]")


def _done(verb: str) -> Callable[[commands.featureset.StoredSet], None]:
    def show(stored: commands.featureset.StoredSet) -> None:
        file = f" ({stored.file})" if stored.file else ""
        say(f"{verb} '{stored.name}', with {len(stored.features)} features{file}.")
        if stored.backup:
            say(f"The set as it was in the store is kept in {stored.backup}.")

    return show


def _show_list(stored: commands.featureset.StoredSets) -> None:
    if stored.featuresets:
        table(["Feature set", "Features"], [(each.name, len(each.features)) for each in stored.featuresets])
    else:
        say("The store has no feature sets. `esltr featureset push` adds the project's.")


@click.group()
def featureset() -> None:
    """Manage feature sets in the plugin's store."""


@featureset.command()
@click.argument("file", required=False)
@click.option("--name", help="[default: the file's name]")
@_STORE
@project_option
@shown_by(_done("Stored"))
def push(
    file: str | None, name: str | None, store: str | None, where: Path | None
) -> commands.featureset.StoredSet:
    """Store the project's feature set, or FILE, once the plugin has tried it."""
    return open_project(where).featureset_push(file, name, store)


@featureset.command()
@click.argument("name")
@click.option("-o", "--output", type=FILE, help="YAML, or .json.  [default: featuresets/NAME.yaml]")
@_STORE
@project_option
@shown_by(_done("Wrote"))
def pull(
    name: str, output: Path | None, store: str | None, where: Path | None
) -> commands.featureset.StoredSet:
    """Write a stored feature set to a file."""
    return open_project(where).featureset_pull(name, output, store)


@featureset.command("list")
@_STORE
@project_option
@shown_by(_show_list)
def list_(store: str | None, where: Path | None) -> commands.featureset.StoredSets:
    """List the stored feature sets."""
    return open_project(where).featureset_list(store)


@featureset.command()
@click.argument("name")
@_STORE
@project_option
@shown_by(_done("Deleted"))
def delete(name: str, store: str | None, where: Path | None) -> commands.featureset.StoredSet:
    """Delete a stored feature set. Models that were made from it go on working."""
    return open_project(where).featureset_delete(name, store)


COMMANDS: list[click.Command] = [featureset]
