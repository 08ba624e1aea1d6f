"""Learning to rank for Elasticsearch and OpenSearch.

Each command is a method of `Project` with the same name. Those that need no project are also functions here.
Names load on first use, so that `esltr --help` and the gateway pay only for what they run.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from esltr.commands.calibrate import calibrate_files as calibrate
    from esltr.commands.demo import run_demo
    from esltr.commands.demo_shop import demo_shop
    from esltr.commands.init import init
    from esltr.commands.label import label_files as label
    from esltr.commands.plan import plan_files as plan
    from esltr.commands.report import report_files as report
    from esltr.core.errors import EsltrError
    from esltr.logs.judgments import read_judgments
    from esltr.project import Project

__all__ = [
    "EsltrError",
    "Project",
    "calibrate",
    "demo_shop",
    "init",
    "label",
    "plan",
    "read_judgments",
    "report",
    "run_demo",
]

_HOMES = {
    "EsltrError": "core.errors:EsltrError",
    "Project": "project:Project",
    "demo_shop": "commands.demo_shop:demo_shop",
    "init": "commands.init:init",
    "read_judgments": "logs.judgments:read_judgments",
    "run_demo": "commands.demo:run_demo",
    **{name: f"commands.{name}:{name}_files" for name in ("calibrate", "label", "plan", "report")},
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'esltr' has no attribute {name!r}")
    return resolve_name(f"esltr.{_HOMES[name]}")
