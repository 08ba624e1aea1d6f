"""A module for each command, with a plain function of a `Context`: it reads, calls a stage, and saves.

A module is loaded when it is first named, as in `commands.label`, so no command pays for another's libraries.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from esltr.commands import (
        calibrate,
        check,
        demo,
        demo_shop,
        deploy,
        evaluate,
        featureset,
        init,
        label,
        log,
        model,
        model_import,
        plan,
        prune,
        report,
        run,
        search,
        serve,
        ship,
        simulate,
        train,
    )

__all__ = [
    "calibrate",
    "check",
    "demo",
    "demo_shop",
    "deploy",
    "evaluate",
    "featureset",
    "init",
    "label",
    "log",
    "model",
    "model_import",
    "plan",
    "prune",
    "report",
    "run",
    "search",
    "serve",
    "ship",
    "simulate",
    "train",
]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module 'esltr.commands' has no attribute {name!r}")
    return import_module(f"esltr.commands.{name}")
