"""`label`, `calibrate`, and the part of `check` that audits the click log."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core.errors import ClusterError, InputError
from esltr.core.files import Json
from esltr.core.settings.labels import LabelSettings, LogFormat
from esltr.core.workspace import is_current, stamps, write_manifest
from esltr.project.features import Features

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

    from esltr.calibration.calibration import Calibration
    from esltr.clicks.audit import ClickAudit
    from esltr.clicks.cleaning import Rules
    from esltr.clicks.labels import LabelResult
    from esltr.logs.searchlog import SearchLog

type File = str | PathLike[str]


def label(
    logs: File | Sequence[File],
    output: File,
    textbook: bool = False,
    scheduler: str | None = None,
    *,
    language: str = "english",
    format: LogFormat | None = None,
    settings: LabelSettings | None = None,
) -> LabelResult:
    """Turn click logs into judgments, without a project. The ending of `output` names its format."""
    from esltr.clicks.cleaning import Rules
    from esltr.clicks.labels import label_log
    from esltr.logs.read import open_log

    logs = as_list(logs)
    rules = Rules(settings or LabelSettings(), language, textbook)
    with open_log(logs, format, near=_folder_for(Path(output), logs)) as log:
        return label_log(log, rules, Path(output), scheduler)


def calibrate(
    logs: File | Sequence[File],
    judgments: File,
    output: File,
    *,
    language: str = "english",
    format: LogFormat | None = None,
    settings: LabelSettings | None = None,
) -> Calibration:
    """Compare click signals with the grades themselves, without a project. `output` is an HTML page."""
    from esltr.calibration import calibration
    from esltr.calibration.page import write_page
    from esltr.clicks.cleaning import Rules
    from esltr.logs.judgments import read_judgments
    from esltr.logs.read import open_log

    graded, page = read_judgments(judgments), _page(output)
    with open_log(as_list(logs), format, near=page.parent) as log:
        found, _ = calibration.calibrate(
            log, Rules(settings or LabelSettings(), language), graded, None, page
        )
    write_page(found)
    return found


class Labelling(Features):
    def label(
        self,
        logs: File | Sequence[File] = (),
        output: File | None = None,
        textbook: bool = False,
        scheduler: str | None = None,
    ) -> LabelResult:
        """Turn the project's click log, or these logs, into the workspace's labels, or into `output`.

        `scheduler` is the address of a Dask scheduler whose workers see the output's folder at the same path.
        """
        from esltr.clicks.labels import label_log

        logs, root = self._logs(logs)
        path = Path(output or self.workspace.labels)
        inputs = self._label_inputs(logs, root)
        with self._open_log(logs, root, _folder_for(path, logs, root)) as log:
            result = label_log(log, self._rules(textbook), path, scheduler)
        if not output:
            write_manifest(path, inputs, self._label_settings(textbook), result)
        return result

    def labels_are_current(self) -> bool:
        """Whether `label` would give what it gave last."""
        return is_current(self.workspace.labels, self._label_inputs(*self._logs()), self._label_settings())

    def audit_clicks(self) -> ClickAudit:
        """What is in the click log, and what is wrong with it. Ids are looked up if the cluster answers."""
        from esltr.clicks.audit import audit

        with self._open_log(*self._logs(), self.workspace.root) as log:
            return audit(log, self._rules(), self.config.training.min_searches, self._held)

    def calibrate(
        self,
        logs: File | Sequence[File] = (),
        judgments: File | None = None,
        output: File | None = None,
        use_index: bool = True,
    ) -> Calibration:
        """Compare click signals with graded relevance, and write a page on it to `output` or the workspace.

        The config's own judgments are then put on the scale of the labels, for `log` and `train`.
        With `use_index`, relevance is McRank's, from the project's features; else it is the grade itself.
        """
        from esltr.calibration.calibration import calibrate
        from esltr.calibration.page import write_page
        from esltr.core.tables import write_table
        from esltr.logs.judgments import read_judgments

        own = self.config.judgments and self.root / self.config.judgments
        if not (file := judgments or own):
            raise InputError("the project has no graded judgments. Name a file as `judgments`", self.file)
        graded, page = read_judgments(file), _page(output or self.workspace.calibration)
        inputs = self._calibration_inputs(Path(file), *self._logs(logs))
        with self._open_log(*self._logs(logs), page.parent) as log:
            found, graded = calibrate(
                log, self._rules(), graded, self._described if use_index else None, page
            )
        write_page(found)
        if own and own.resolve() == Path(file).resolve():
            write_table(self.workspace.graded, graded)
            write_manifest(self.workspace.graded, inputs, self._label_settings(), found)
        return found

    def calibration_is_current(self) -> bool:
        """Whether the graded judgments in the workspace come from the present judgments, log and settings."""
        file = self.config.judgments and self.root / self.config.judgments
        if not file or not file.exists():
            return False
        return is_current(
            self.workspace.graded, self._calibration_inputs(file, *self._logs()), self._label_settings()
        )

    def _calibration_inputs(self, judgments: Path, logs: Sequence[File], root: Path) -> Json:
        return {**self._label_inputs(logs, root), "judgments": stamps([judgments])}

    def _described(self, pairs: pa.Table) -> tuple[pa.Table, NDArray[np.float32]]:
        from esltr.core.tables import matrix_of

        found = self.feature_values(pairs).table
        return found, matrix_of(found, self.features().names)

    def _held(self, ids: list[str]) -> list[str] | None:
        body = {"query": {"ids": {"values": ids}}, "size": len(ids), "_source": False}
        try:
            return [hit["_id"] for hit in self.cluster.search(self.config.index, body)["hits"]["hits"]]
        except ClusterError:  # which is for the check of the cluster to tell
            return None

    def _logs(self, given: File | Sequence[File] = ()) -> tuple[Sequence[File], Path]:
        """The logs to read, and the folder that their names start from."""
        if given:
            return as_list(given), Path()
        if not self.config.clicks:
            raise InputError("the project has no click log. Name one as `clicks`", self.file)
        return self.config.clicks, self.root

    def _open_log(self, logs: Sequence[File], root: Path, near: Path) -> AbstractContextManager[SearchLog]:
        from esltr.logs.read import indexed, open_log

        cluster = self.cluster if indexed(logs) else None
        return open_log(logs, self.config.log_format, self.config.params, root, cluster, near)

    def _rules(self, textbook: bool = False) -> Rules:
        from esltr.clicks.cleaning import Rules

        return Rules(self.config.labels, self.config.language, textbook)

    def _label_inputs(self, logs: Sequence[File], root: Path) -> Json:
        from esltr.logs.read import indexed, log_files
        from esltr.logs.ubi import indices_of

        inputs: Json = {"files": stamps(log_files(logs, root))}
        if indices := [index for name in indexed(logs) for index in indices_of(name)]:
            from esltr.features.index import fingerprint

            inputs["indices"] = [fingerprint(self.cluster, index) for index in indices]
        return inputs

    def _label_settings(self, textbook: bool = False) -> Json:
        chosen = self.config.model_dump(mode="json", include={"labels", "log_format", "language", "params"})
        return {**chosen, "textbook": textbook}


def as_list(logs: File | Sequence[File]) -> Sequence[File]:
    return [logs] if isinstance(logs, str | PathLike) else logs


def _page(output: File) -> Path:
    if Path(output).suffix.lower() != ".html":
        raise InputError("the calibration is a web page, so its name should end in .html", output)
    return Path(output)


def _folder_for(output: Path, logs: Sequence[File], root: Path = Path()) -> Path:
    """The output's folder, once it is known that the output can be written and would replace no log."""
    from esltr.logs.export import writer_for
    from esltr.logs.read import check_not_logs

    writer_for(output)
    check_not_logs([output], logs, root)
    return output.parent
