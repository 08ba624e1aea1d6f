"""`plan`: find the traffic that a test needs."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from esltr.commands.clicklog import as_list, open_clicks
from esltr.commands.context import Context, File
from esltr.commands.report import gateway_logs
from esltr.core.errors import InputError
from esltr.core.settings.labels import LogFormat
from esltr.core.settings.report import ReportSettings
from esltr.logs.read import log_files, open_log
from esltr.reports.counting import Scope, count_log
from esltr.stats.plan import Plan, Target
from esltr.stats.plan import plan as plan_test


def plan(
    project: Context,
    logs: File | Sequence[File] = (),
    effect: float | None = None,
    lift: float = 0.05,
    power: float = 0.8,
    rankers: int | None = None,
    *,
    settings: ReportSettings | None = None,
    **traffic: float | None,
) -> Plan:
    scope, counted = Scope(settings or project.config.report, project.config.experiment), None
    logs = as_list(logs) or gateway_logs(project)
    with suppress(InputError):  # a test may be planned before there is any log
        logs = logs or log_files(project.config.clicks, project.root)
    if logs:
        with open_clicks(project, logs, Path(), project.workspace.root) as log:
            counted = count_log(log, scope)
    return plan_test(Target(effect, lift, power, rankers), scope.settings, traffic, counted, scope.config)


def plan_files(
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
    scope, counted = Scope(settings or ReportSettings()), None
    if logs := as_list(logs):
        with open_log(logs, format) as log:
            counted = count_log(log, scope)
    return plan_test(Target(effect, lift, power, rankers), scope.settings, traffic, counted)
