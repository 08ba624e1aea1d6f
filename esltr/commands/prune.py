"""`prune`: delete what is old and no longer used."""

import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from esltr.commands.context import Context
from esltr.commands.model import model_delete
from esltr.commands.rankers import pinned_models
from esltr.core.settings.experiment import SHIPPED
from esltr.logs.days import forget_unused


@dataclass(frozen=True)
class Pruned:
    models: list[str]
    files: list[Path]
    """Feature caches, and log files of the gateway."""
    dry_run: bool


def prune(project: Context, days: float = 30, logs: bool = False, dry_run: bool = False) -> Pruned:
    workspace, registry, before = project.workspace, project.models, time.time() - days * 86_400
    with workspace.alone():
        state, named = registry.state, (each.model for each in project.config.experiment.rankers.values())
        kept = {*state.promoted[-2:], state.trained, *named, *pinned_models(project)}
        models = [
            name for name in registry.names() if name not in kept and registry.made(name).timestamp() < before
        ]
        ended = [file for file in workspace.gateway_log.glob("*.jsonl") if logs and _has_ended(project, file)]
        files = sorted(
            path for path in (*workspace.feature_cache.glob("v*"), *ended) if path.stat().st_mtime < before
        )
        for name in () if dry_run else models:
            model_delete(project, name)
        for path in () if dry_run else files:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        forget_unused(workspace.gateway_log)
    return Pruned(models, files, dry_run)


def _has_ended(project: Context, file: Path) -> bool:
    """Whether the log file describes experiments, and none of them is the config's."""
    names, current = set(), project.config.experiment.name
    with file.open("rb") as lines:
        for line in (line for line in lines if b'"type":"experiment"' in line):
            with suppress(orjson.JSONDecodeError):
                names.add(orjson.loads(line).get("name"))
    return bool(names) and not names & {current, f"{current}-{SHIPPED}"}
