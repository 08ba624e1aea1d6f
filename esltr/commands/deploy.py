"""`deploy`: put a model on the cluster, check its scores, and time it."""

from dataclasses import asdict, dataclass
from pathlib import Path

from esltr.commands.context import Context
from esltr.commands.model_import import model_import
from esltr.core.errors import EsltrError, InputError
from esltr.core.files import Json
from esltr.scoring.latency import Latency, feature_costs, latencies
from esltr.scoring.model import Model
from esltr.scoring.verify import Verification, verify


@dataclass(frozen=True)
class DeployResult:
    model: str
    scorer: str
    features: list[str]
    """Those that the trees use. No other is uploaded."""
    verified_rows: int
    latency: dict[str, Latency]
    feature_ms: dict[str, float | None]
    """What each feature takes at the widest window; None for one that cannot run alone."""
    promoted: bool


def deploy(project: Context, model: str | None = None, promote: bool = True) -> DeployResult:
    if model and (Path(model).is_file() or model.endswith(".zip")):
        model = model_import(project, model).model
    loaded = project.models.load(model or project.models.candidate())
    checked = verified(project, loaded)
    if problem := checked.fault or checked.drift:
        raise EsltrError(f"{loaded.name} was not promoted: {problem}")
    queries = [project.site.params(search["query"], search["params"]) for search in _sample(project, loaded)]
    rankers = {f"ltr{window}": project.scorer.ranker(loaded, window) for window in project.windows}
    result = DeployResult(
        loaded.name,
        project.scorer.name,
        loaded.features.names,
        checked.rows,
        latencies(rankers, queries, project.site, project.searches),
        feature_costs(loaded.features, project.windows[-1], queries, project.site, project.searches),
        promote or project.models.promoted == loaded.name,
    )
    project.models.write(loaded.name, "deployment", {**asdict(result), "target": _target(project)})
    if promote:
        project.models.promote(loaded.name)
    return result


def is_deployed(project: Context, model: str) -> bool:
    record = project.models.read(model, "deployment")
    return bool(record and record["target"] == _target(project) and project.scorer.has(model))


def verified(project: Context, model: Model) -> Verification:
    project.install(model)
    return verify(model, _sample(project, model), project.scorer, project.site, project.searches)


def _target(project: Context) -> object:
    """Where a model is deployed, as a record of its deployment holds it."""
    config = project.config
    return [
        config.cluster if isinstance(config.cluster, str) else list(config.cluster),
        str(project.cluster.server),
        config.index,
        project.scorer.name,
        config.store,
    ]


def _sample(project: Context, model: Model) -> list[Json]:
    if not (record := project.models.read(model.name, "sample")):
        raise InputError(
            "sample.json is missing. Train or import the model again", project.models.folder / model.name
        )
    searches: list[Json] = record["searches"]
    return searches
