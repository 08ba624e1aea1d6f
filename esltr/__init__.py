"""Learning to rank for Elasticsearch and OpenSearch.

Each command is a method of `Project` with the same name. Those that need no project are also functions here.
Names load on first use, so that `esltr --help` and the gateway pay only for what they run.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from esltr.core.errors import EsltrError as EsltrError
    from esltr.demo import run_demo as run_demo
    from esltr.logs.judgments import read_judgments as read_judgments
    from esltr.project import Project as Project
    from esltr.project.labelling import calibrate as calibrate
    from esltr.project.labelling import label as label
    from esltr.project.reporting import plan as plan
    from esltr.project.reporting import report as report
    from esltr.project.starting import init as init

_HOMES = {
    "EsltrError": "esltr.core.errors",
    "Project": "esltr.project",
    "calibrate": "esltr.project.labelling",
    "label": "esltr.project.labelling",
    "plan": "esltr.project.reporting",
    "report": "esltr.project.reporting",
    "init": "esltr.project.starting",
    "read_judgments": "esltr.logs.judgments",
    "run_demo": "esltr.demo",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'esltr' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
