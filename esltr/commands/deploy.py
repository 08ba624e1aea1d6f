"""`deploy`: put a model on the cluster, check its scores, and time it."""

from dataclasses import asdict, dataclass, replace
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
    """Empty, like `feature_ms`, for a challenger that `run` has held back."""
    feature_ms: dict[str, float | None]
    """What each feature takes at the widest window; None for one that cannot run alone."""
    promoted: bool


def deploy(project: Context, model: str | None = None, promote: bool = True) -> DeployResult:
    if model and (Path(model).is_file() or model.endswith(".zip")):
        model = model_import(project, model).model
    result = timed(project, uploaded(project, model or project.models.candidate()))
    if promote:
        project.models.promote(result.model)
    return replace(result, promoted=promote or result.promoted)


def uploaded(project: Context, name: str) -> DeployResult:
    """Put a model on the cluster, and raise unless its scores are right."""
    model = project.models.load(name)
    checked = verified(project, model)
    if problem := checked.fault or checked.drift:
        raise EsltrError(f"{model.name} was not promoted: {problem}")
    promoted = project.models.promoted == model.name
    result = DeployResult(
        model.name, project.scorer.name, model.features.names, checked.rows, {}, {}, promoted
    )
    return _recorded(project, result)


def timed(project: Context, result: DeployResult) -> DeployResult:
    model, site, searches = project.models.load(result.model), project.site, project.searches
    queries = [site.params(search["query"], search["params"]) for search in _sample(project, model)]
    rankers = {f"ltr{window}": project.scorer.ranker(model, window) for window in project.windows}
    latency = latencies(rankers, queries, site, searches)
    costs = feature_costs(model.features, project.windows[-1], queries, site, searches)
    return _recorded(project, replace(result, latency=latency, feature_ms=costs))


def _recorded(project: Context, result: DeployResult) -> DeployResult:
    project.models.write(result.model, "deployment", {**asdict(result), "target": _target(project)})
    return result


def deployment(project: Context, model: str) -> Json:
    """The record of a model's deployment. It is empty unless the project's cluster has the model now."""
    record = project.models.read(model, "deployment")
    return record if record and record["target"] == _target(project) and project.scorer.has(model) else {}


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
