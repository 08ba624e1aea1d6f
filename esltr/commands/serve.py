"""`serve`: run the live experiment, as a gateway or inside this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from esltr.commands.context import Context
from esltr.commands.rankers import experiment_ranker, pins, try_queries
from esltr.core import progress
from esltr.core.files import Json
from esltr.core.settings.experiment import CONTROL
from esltr.core.workspace import Workspace, write_record
from esltr.experiment.experiment import Experiment
from esltr.gateway.embedded import AsyncSearcher, Searcher
from esltr.gateway.secret import load_keys
from esltr.gateway.setup import Setup
from esltr.gateway.supervisor import Supervisor
from esltr.scoring.rankers import Ranker


@dataclass(frozen=True)
class Served:
    url: str
    public_url: str | None
    workers: list[int]
    """Their process ids, at the start."""
    scorer: str
    experiment: str
    name: str
    sample: float
    groups: list[Json]
    models: dict[str, str]
    """By ranker."""
    log: Path


@contextmanager
def serve(project: Context, new: bool = False, **overrides: str | int | None) -> Iterator[Served]:
    setup = setup_of(project, new, overrides)
    experiment = setup.serving().experiment
    with Supervisor(setup) as gateway:
        yield Served(
            gateway.url,
            gateway.public_url,
            gateway.pids,
            project.scorer.name,
            experiment.fingerprint,
            experiment.name,
            experiment.description["sample"],
            experiment.description["groups"],
            experiment.description["models"],
            setup.workspace.gateway_log,
        )


def setup_of(
    project: Context, new: bool = False, overrides: dict[str, str | int | None] | None = None
) -> Setup:
    settings, promoted = project.config.experiment, project.models.promoted
    pinned = (None if new else pins(project).get("promoted")) or promoted
    rankers = {name: experiment_ranker(project, name, pinned) for name in settings.used_rankers}
    try_queries(project, settings.used_rankers)
    models = {name: ranker.model.name for name, ranker in rankers.items() if ranker.model}
    rules = [(name, each.text) for name, each in project.site.rules.filters.items()]
    experiment = Experiment(settings, models, load_keys(project.workspace.root / "gateway.secret"), rules)
    follows = any(
        settings.rankers[name].window and not settings.rankers[name].model for name in settings.used_rankers
    )
    record = {
        "name": settings.name,
        "promoted": pinned if follows else None,
        "models": sorted({*models.values()}),
    }
    try:
        if record != pins(project):
            write_record(project.workspace.experiment, record)
        if new:
            project.workspace.shipped.unlink(missing_ok=True)
    except OSError as error:
        progress.note(
            f"Cannot write to {project.workspace.root} ({error.strerror}). Searches are served all the same"
        )
    if follows and pinned != promoted:
        progress.note(
            f"The experiment keeps its model {pinned}, which is no longer the promoted one. "
            "`esltr serve --new` starts a new experiment"
        )
    given = {key: value for key, value in (overrides or {}).items() if value is not None}
    gateway = project.config.gateway.model_validate({**dict(project.config.gateway), **given})
    config = project.config.model_copy(update={"gateway": gateway})
    cluster, workspace = project.cluster, Workspace(project.workspace.root.resolve())
    layout, rankers = project.searches.layout, {CONTROL: Ranker(), **rankers}
    return Setup(
        config,
        cluster.endpoint,
        cluster.nodes,
        layout,
        project.scorer,
        project.site,
        experiment,
        rankers,
        workspace,
    )


def searcher(project: Context) -> Searcher:
    return Searcher(setup_of(project))


def async_searcher(project: Context) -> AsyncSearcher:
    return AsyncSearcher(setup_of(project))
