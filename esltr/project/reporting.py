"""`report` and `plan`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.core.settings.labels import LogFormat
from esltr.core.settings.report import ReportSettings
from esltr.core.simulations import simulated_spans
from esltr.core.workspace import read_manifest
from esltr.project.labelling import File, Labelling, as_list

if TYPE_CHECKING:
    from esltr.logs.searchlog import SearchLog
    from esltr.reports.counting import Counted, Scope
    from esltr.reports.results import ReportResult as ReportResult
    from esltr.stats.plan import Plan as Plan


def report(
    logs: File | Sequence[File],
    output: File,
    experiment: str | None = None,
    queries: File | None = None,
    *,
    format: LogFormat | None = None,
    settings: ReportSettings | None = None,
) -> ReportResult:
    """Judge the experiment in these logs, without a project. See `Project.report`."""
    from esltr.logs.read import open_log
    from esltr.reports.counting import Scope
    from esltr.reports.page import write_page

    logs, scope = as_list(logs), Scope(settings or ReportSettings(), None, experiment)
    with open_log(logs, format, near=_folder_for(Path(output), queries, logs)) as log:
        found = _analysed(log, _counted(log, logs, scope), scope, Path(output), queries)
    write_page(found)
    return found


def plan(
    logs: File | Sequence[File] = (),
    effect: float | None = None,
    lift: float = 0.05,
    power: float = 0.8,
    rankers: int | None = None,
    *,
    format: LogFormat | None = None,
    settings: ReportSettings | None = None,
    **traffic: float | None,
) -> Plan:
    """The traffic that a test needs, without a project. See `Project.plan`."""
    from esltr.logs.read import open_log
    from esltr.reports.counting import Scope
    from esltr.stats.plan import Goal, plan

    scope, counted = Scope(settings or ReportSettings()), None
    if logs := as_list(logs):
        with open_log(logs, format) as log:
            counted = _counted(log, logs, scope)
    return plan(Goal(effect, lift, power, rankers), scope.settings, traffic, counted)


class Reporting(Labelling):
    def report(
        self,
        logs: File | Sequence[File] = (),
        output: File | None = None,
        experiment: str | None = None,
        queries: File | None = None,
        *,
        settings: ReportSettings | None = None,
    ) -> ReportResult:
        """Judge the experiment in the gateway's log, or in these logs, and write the page to `output`.

        `experiment` is an id, a name or `latest`. `queries` is a CSV file for each query's wins and losses.
        `settings` take the place of the config's.
        """
        from esltr.reports.counting import Scope
        from esltr.reports.page import write_page

        page, config = Path(output or self.workspace.report), self.config.experiment
        scope = Scope(settings or self.config.report, config, experiment, None if logs else config.name)
        logs = as_list(logs) or self._gateway_logs()
        with self._open_log(logs, Path(), _folder_for(page, queries, logs)) as log:
            found = _analysed(log, _counted(log, logs, scope), scope, page, queries)
        models = list(self._tested_models(found))
        found = replace(found, models=models, labels=self._label_ledger([each["name"] for each in models]))
        write_page(found)
        return found

    def plan(
        self,
        logs: File | Sequence[File] = (),
        effect: float | None = None,
        lift: float = 0.05,
        power: float = 0.8,
        rankers: int | None = None,
        *,
        settings: ReportSettings | None = None,
        **traffic: float | None,
    ) -> Plan:
        """The traffic at which `report` finds a preference of `effect`, or a `lift` in click-through.

        `traffic` has figures of `Traffic`. The others are measured in these logs, or else in the gateway's
        log or the click log, or else assumed.
        """
        from esltr.logs.read import log_files
        from esltr.reports.counting import Scope
        from esltr.stats.plan import Goal, plan

        scope, counted = Scope(settings or self.config.report, self.config.experiment), None
        logs = as_list(logs) or self._gateway_logs()
        with suppress(InputError):  # a test may be planned before there is any log
            logs = logs or log_files(self.config.clicks, self.root)
        if logs:
            with self._open_log(logs, Path(), self.workspace.root) as log:
                counted = _counted(log, logs, scope)
        return plan(Goal(effect, lift, power, rankers), scope.settings, traffic, counted, scope.config)

    def _gateway_logs(self) -> Sequence[File]:
        folder = self.workspace.gateway_log
        return sorted(file for ending in ("jsonl", "jsonl.gz") for file in folder.glob(f"[!.]*.{ending}"))

    def _tested_models(self, found: ReportResult) -> Iterator[Json]:
        """Those that the log names, or if it is not the gateway's, the promoted one."""
        named = dict.fromkeys(
            found.ranker_models.values() if found.experiment else [self.models.promoted or ""]
        )
        for name in (name for name in named if self.models.read(name, "model")):
            records = (self.models.read(name, topic) for topic in ("judged", "evaluation"))
            yield {
                "name": name,
                "rankers": [ranker for ranker, model in found.ranker_models.items() if model == name],
                "training": (self.models.read(name, "training") or {}).get("result"),
                "evaluations": [
                    {**each, "judgments": each["judgments"] and Path(each["judgments"]).name}
                    for each in records
                    if each
                ],
            }

    def _label_ledger(self, models: Sequence[str]) -> Json | None:
        if not (manifest := read_manifest(self.workspace.labels)):
            return None
        made = self.workspace.labels.stat().st_mtime
        kept = {
            key: manifest["result"][key]
            for key in ("labels", "queries", "searches", "searches_used", "removed")
        }
        return {**kept, "after_models": any(self.models.made(name).timestamp() < made for name in models)}


def _counted(log: SearchLog, logs: Sequence[File], scope: Scope) -> Counted:
    from esltr.logs.read import log_files
    from esltr.reports.counting import count_log

    return count_log(log, replace(scope, simulated=simulated_spans(log_files(logs))))


def _analysed(
    log: SearchLog, counted: Counted, scope: Scope, page: Path, queries: File | None
) -> ReportResult:
    from esltr.logs.export import writer_for
    from esltr.reports.details import all_queries
    from esltr.reports.report import analyse

    found = analyse(log, counted, scope.settings, page)
    if queries:
        writer_for(Path(queries))(Path(queries), all_queries(log.db, counted.design))
    return found


def _folder_for(page: Path, queries: File | None, logs: Sequence[File]) -> Path:
    """The page's folder, once it is known that both outputs are well named and would replace no log."""
    from esltr.logs.read import check_not_logs

    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError("the report is a web page, so its name should end in .html", page)
    if queries and Path(queries).name.lower().removesuffix(".quepid.csv")[-4:] not in (".csv", ".tsv"):
        raise InputError("the queries are a table, so the name should end in .csv or .tsv", queries)
    check_not_logs(filter(None, (page, queries)), logs)
    return page.parent
