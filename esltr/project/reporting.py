"""`report` and `plan`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core.errors import InputError
from esltr.core.settings.labels import LogFormat
from esltr.core.settings.report import ReportSettings
from esltr.core.simulations import simulated_spans
from esltr.project.labelling import File, Labelling, _listed

if TYPE_CHECKING:
    from esltr.analysis.report import ReportResult as ReportResult
    from esltr.analysis.report import Scope
    from esltr.logs.searchlog import SearchLog


def report(
    logs: File | Sequence[File],
    output: File,
    experiment: str | None = None,
    *,
    format: LogFormat | None = None,
    settings: ReportSettings | None = None,
) -> ReportResult:
    """Judge the experiment in these logs, without a project. `output` is an HTML page."""
    from esltr.analysis.report import Scope
    from esltr.logs.read import open_log

    with open_log(_listed(logs), format, near=Path(output).parent) as log:
        return _report(
            log, _listed(logs), Scope(settings or ReportSettings(), None, experiment), Path(output)
        )


class Reporting(Labelling):
    def report(
        self, logs: File | Sequence[File] = (), output: File | None = None, experiment: str | None = None
    ) -> ReportResult:
        """Judge the experiment in the gateway's log, or in these logs."""
        from esltr.analysis.report import Scope

        page, config = Path(output or self.workspace.report), self.config
        scope = Scope(config.report, config.experiment, experiment, None if logs else config.experiment.name)
        files = _listed(logs) or sorted(self.workspace.gateway_log.glob("*.jsonl*"))
        with self._open_log(files, Path(), page.parent) as log:
            return _report(log, files, scope, page)


def _report(log: SearchLog, logs: Sequence[File], scope: Scope, page: Path) -> ReportResult:
    from esltr.analysis.page import write_page
    from esltr.analysis.report import analyse, count_log
    from esltr.logs.read import log_files

    if page.suffix.lower() != ".html":
        raise InputError("the report is a web page, so its name should end in .html", page)
    counted = count_log(log, replace(scope, simulated=simulated_spans(log_files(logs))))
    found = analyse(log, counted, scope.settings, page)
    write_page(found)
    return found
