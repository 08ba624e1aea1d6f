"""`label`: turn clicks into judgments."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path

from esltr.clicks.cleaning import Rules
from esltr.clicks.labels import LabelResult, label_log
from esltr.commands.clicklog import as_list, label_inputs, label_settings, logs_of, open_clicks, rules_of
from esltr.commands.context import Context, File
from esltr.core.errors import InputError
from esltr.core.settings.labels import Days, LabelSettings, LogFormat
from esltr.core.workspace import is_current, write_manifest
from esltr.logs.export import writer_for
from esltr.logs.read import check_not_logs, open_log, with_log


def label(
    project: Context,
    logs: File | Sequence[File] = (),
    output: File | None = None,
    textbook: bool = False,
    scheduler: str | None = None,
) -> LabelResult:
    named = bool(logs)
    logs, root = logs_of(project, logs)
    path = Path(output or project.workspace.labels)
    inputs = label_inputs(project, logs, root) | ({"named": True} if named else {})
    opening = partial(open_clicks, project, logs, root, _folder_for(path, logs, root), rebuild=True)
    result = with_log(opening, lambda log: label_log(log, rules_of(project, textbook), path, scheduler))
    if not output:
        write_manifest(path, inputs, label_settings(project, textbook), result)
    return result


def label_files(
    logs: File | Sequence[File],
    output: File,
    textbook: bool = False,
    scheduler: str | None = None,
    *,
    language: str = "english",
    format: LogFormat | None = None,
    settings: LabelSettings | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
) -> LabelResult:
    """Turn click logs into judgments, without a project. The ending of `output` names its format."""
    logs = as_list(logs)
    rules = Rules(settings or LabelSettings(), language, textbook)
    try:
        days = Days.of(since, until)
    except ValueError as error:
        raise InputError(str(error)) from None
    opening = partial(open_log, logs, format, near=_folder_for(Path(output), logs), days=days)
    return with_log(opening, lambda log: label_log(log, rules, Path(output), scheduler))


def labels_are_current(project: Context) -> bool:
    """Whether `label` would give what it gave last."""
    return is_current(
        project.workspace.labels, label_inputs(project, *logs_of(project)), label_settings(project)
    )


def _folder_for(output: Path, logs: Sequence[File], root: Path = Path()) -> Path:
    """The output's folder, once it is known that the output can be written and would replace no log."""
    writer_for(output)
    check_not_logs([output], logs, root)
    return output.parent
