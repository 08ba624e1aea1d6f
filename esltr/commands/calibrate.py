"""`calibrate`: compare click signals with graded relevance."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from esltr.calibration import calibration
from esltr.calibration.calibration import Calibration
from esltr.clicks.cleaning import Rules
from esltr.commands.clicklog import as_list, label_inputs, label_settings, logs_of, open_clicks, rules_of
from esltr.commands.context import Context, File
from esltr.commands.log import feature_values
from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.core.settings.labels import LabelSettings, LogFormat
from esltr.core.tables import matrix_of, write_table
from esltr.core.workspace import is_current, stamps, write_manifest
from esltr.logs.judgments import read_judgments
from esltr.logs.read import open_log
from esltr.reports.page import write_page


def calibrate(
    project: Context,
    logs: File | Sequence[File] = (),
    judgments: File | None = None,
    output: File | None = None,
    use_index: bool = True,
) -> Calibration:
    own = project.config.judgments and project.root / project.config.judgments
    if not (file := judgments or own):
        raise InputError("the project has no graded judgments. Name a file as `judgments`", project.file)
    graded, page = (
        read_judgments(file, format=project.config.log_format),
        _page(output or project.workspace.calibration),
    )
    inputs = _calibration_inputs(project, Path(file), *logs_of(project, logs))
    features = partial(_features, project) if use_index else None
    with open_clicks(project, *logs_of(project, logs), page.parent, rebuild=True) as log:
        found, graded = calibration.calibrate(log, rules_of(project), graded, features, page)
    write_page(page, "calibration.html", found=found)
    if own and own.resolve() == Path(file).resolve():
        write_table(project.workspace.graded, graded)
        write_manifest(project.workspace.graded, inputs, label_settings(project), found)
    return found


def calibrate_files(
    logs: File | Sequence[File],
    judgments: File,
    output: File,
    *,
    language: str = "english",
    format: LogFormat | None = None,
    settings: LabelSettings | None = None,
) -> Calibration:
    """Compare click signals with the grades themselves, without a project. `output` is an HTML page."""
    graded, page = read_judgments(judgments, format=format), _page(output)
    rules = Rules(settings or LabelSettings(), language)
    with open_log(as_list(logs), format, near=page.parent) as log:
        found, _ = calibration.calibrate(log, rules, graded, None, page)
    write_page(page, "calibration.html", found=found)
    return found


def calibration_is_current(project: Context) -> bool:
    """Whether the graded judgments in the workspace come from the present judgments, log and settings."""
    file = project.config.judgments and project.root / project.config.judgments
    if not file or not file.exists():
        return False
    inputs = _calibration_inputs(project, file, *logs_of(project))
    return is_current(project.workspace.graded, inputs, label_settings(project))


def _calibration_inputs(project: Context, judgments: Path, logs: Sequence[File], root: Path) -> Json:
    return {**label_inputs(project, logs, root), "judgments": stamps([judgments])}


def _features(project: Context, pairs: pa.Table) -> tuple[pa.Table, NDArray[np.float32]]:
    found = feature_values(project, pairs).table
    return found, matrix_of(found, project.features().names)


def _page(output: File) -> Path:
    if Path(output).suffix.lower() != ".html":
        raise InputError("the calibration is a web page, so its name should end in .html", output)
    return Path(output)
