"""`report`: give the verdict on a live test."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from esltr.commands.clicklog import as_list, open_clicks
from esltr.commands.context import Context, File
from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.core.settings.labels import LogFormat
from esltr.core.settings.report import ReportSettings
from esltr.core.workspace import read_manifest
from esltr.logs.export import writer_for
from esltr.logs.read import check_not_logs, open_log, with_log
from esltr.logs.searchlog import SearchLog
from esltr.logs.sources import LOG_NAME
from esltr.reports.counting import Scope, count_and_keep
from esltr.reports.details import all_queries
from esltr.reports.page import write_report
from esltr.reports.report import analyse
from esltr.reports.results import ReportResult


def report(
    project: Context,
    logs: File | Sequence[File] = (),
    output: File | None = None,
    experiment: str | None = None,
    queries: File | None = None,
    *,
    settings: ReportSettings | None = None,
) -> ReportResult:
    page, config = Path(output or project.workspace.report), project.config.experiment
    scope = Scope(settings or project.config.report, config, experiment, None if logs else config.name)
    logs = as_list(logs) or gateway_logs(project)
    opening = partial(open_clicks, project, logs, Path(), _folder_for(page, queries, logs))
    found = with_log(opening, partial(_analysed, scope, page, queries))
    models = list(_tested_models(project, found))
    found = replace(found, models=models, labels=_label_ledger(project, [each["name"] for each in models]))
    write_report(found)
    return found


def report_files(
    logs: File | Sequence[File],
    output: File,
    experiment: str | None = None,
    queries: File | None = None,
    *,
    format: LogFormat | None = None,
    settings: ReportSettings | None = None,
) -> ReportResult:
    """Judge the experiment in these logs, without a project. See `Project.report`."""
    logs, scope = as_list(logs), Scope(settings or ReportSettings(), None, experiment)
    opening = partial(open_log, logs, format, near=_folder_for(Path(output), queries, logs))
    found = with_log(opening, partial(_analysed, scope, Path(output), queries))
    write_report(found)
    return found


def gateway_logs(project: Context) -> Sequence[File]:
    return sorted(file for file in project.workspace.gateway_log.glob("*") if LOG_NAME.fullmatch(file.name))


def _tested_models(project: Context, found: ReportResult) -> Iterator[Json]:
    """Describe the models that the log names, or if it is not the gateway's, the promoted one."""
    named = found.ranker_models.values() if found.experiment else [project.models.promoted or ""]
    for name in (name for name in dict.fromkeys(named) if project.models.read(name, "model")):
        records = (project.models.read(name, topic) for topic in ("judged", "evaluation"))
        yield {
            "name": name,
            "rankers": [ranker for ranker, model in found.ranker_models.items() if model == name],
            "training": (project.models.read(name, "training") or {}).get("result"),
            "evaluations": [
                {**each, "judgments": each["judgments"] and Path(each["judgments"]).name}
                for each in records
                if each
            ],
        }


def _label_ledger(project: Context, models: Sequence[str]) -> Json | None:
    if not (manifest := read_manifest(project.workspace.labels)):
        return None
    made = project.workspace.labels.stat().st_mtime
    keys = ("labels", "queries", "searches", "searches_used", "removed")
    kept = {key: manifest["result"][key] for key in keys}
    return {**kept, "after_models": any(project.models.made(name).timestamp() < made for name in models)}


def _analysed(scope: Scope, page: Path, queries: File | None, log: SearchLog) -> ReportResult:
    counted, kept = count_and_keep(log, scope)
    found = analyse(log, counted, kept, scope.settings, page)
    if queries:
        writer_for(Path(queries))(Path(queries), all_queries(log.db, counted.design))
    return found


def _folder_for(page: Path, queries: File | None, logs: Sequence[File]) -> Path:
    """Return the page's folder, after checking that both outputs are well named and would replace no log."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError("the report is a web page, so its name should end in .html", page)
    if queries and Path(queries).name.lower().removesuffix(".quepid.csv")[-4:] not in (".csv", ".tsv"):
        raise InputError("the queries are a table, so the name should end in .csv or .tsv", queries)
    check_not_logs(filter(None, (page, queries)), logs)
    return page.parent
