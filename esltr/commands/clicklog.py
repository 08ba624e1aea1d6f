"""How the commands that read a click log find it, open it, and tell whether it has changed."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path

from esltr.clicks.cleaning import Rules
from esltr.commands.context import Context, File
from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.core.workspace import stamps
from esltr.features.index import fingerprint
from esltr.logs.read import indexed, log_files, open_log
from esltr.logs.searchlog import SearchLog
from esltr.logs.ubi import indices_of


def as_list(logs: File | Sequence[File]) -> Sequence[File]:
    return [logs] if isinstance(logs, str | PathLike) else logs


def logs_of(project: Context, given: File | Sequence[File] = ()) -> tuple[Sequence[File], Path]:
    """The logs to read, and the folder that their names start from."""
    if given:
        return as_list(given), Path()
    if not project.config.clicks:
        raise InputError("the project has no click log. Name one as `clicks`", project.file)
    return project.config.clicks, project.root


def open_clicks(
    project: Context, logs: Sequence[File], root: Path, near: Path
) -> AbstractContextManager[SearchLog]:
    cluster = project.cluster if indexed(logs) else None
    return open_log(logs, project.config.log_format, project.config.params, root, cluster, near)


def rules_of(project: Context, textbook: bool = False) -> Rules:
    return Rules(project.config.labels, project.config.language, textbook)


def label_inputs(project: Context, logs: Sequence[File], root: Path) -> Json:
    inputs: Json = {"files": stamps(log_files(logs, root))}
    if indices := [index for name in indexed(logs) for index in indices_of(name)]:
        inputs["indices"] = [fingerprint(project.cluster, index) for index in indices]
    return inputs


def label_settings(project: Context, textbook: bool = False) -> Json:
    chosen = project.config.model_dump(mode="json", include={"labels", "log_format", "language", "params"})
    return {**chosen, "textbook": textbook}
