"""The rankers that a project's names stand for, and the models that its experiment keeps."""

import re
from collections.abc import Iterable

from esltr.cluster.steps import hits_for
from esltr.commands.context import Context
from esltr.core.errors import ClusterError, InputError
from esltr.core.files import Json
from esltr.core.settings.experiment import CONTROL
from esltr.core.workspace import read_record
from esltr.core.yamlfile import read_document
from esltr.scoring.model import PREFIX
from esltr.scoring.rankers import QueryRanker, Ranker


def ranker_named(project: Context, name: str) -> Ranker:
    """The ranker for `bm25`, a name in the config, `ltrWINDOW` or `MODEL:WINDOW`."""
    if name == CONTROL:
        return Ranker()
    if name in project.config.experiment.rankers and "rankers" in project.config.experiment.model_fields_set:
        return experiment_ranker(project, name, project.models.promoted)
    if not (parts := re.fullmatch(rf"ltr([1-9]\d*)|({PREFIX}\w+)(?::([1-9]\d*))?", name)):
        known = ", ".join([CONTROL, *project.config.experiment.rankers])
        raise InputError(f"there is no ranker '{name}'. Use {known} or MODEL:WINDOW")
    model = project.models.load(parts[2]) if parts[2] else project.models.promoted_model()
    project.install(model)
    return project.scorer.ranker(model, int(parts[1] or parts[3] or project.windows[-1]))


def experiment_ranker(project: Context, name: str, usual_model: str | None) -> Ranker:
    """A ranker of the config, with the model that it names or else `usual_model`."""
    settings = project.config.experiment.rankers[name]
    if settings.query:
        return QueryRanker(project.template(settings.query, "experiment", "rankers", name))
    try:
        if not (model_name := settings.model or usual_model):
            raise InputError(
                "no model is promoted yet. Run `esltr run`; "
                "or, to log clicks without a model, set `experiment: {rankers: {}}`"
            )
        model = project.models.load(model_name)
    except InputError as error:
        raise _ranker_error(project, name, error) from None
    project.install(model)
    return project.scorer.ranker(model, settings.window or 0)


def try_queries(project: Context, rankers: Iterable[str]) -> None:
    """Refuse a ranker's query that the cluster cannot parse. In a test, it would only ever fall back."""
    params = project.site.params("1")  # suits a field of text and one of numbers
    for name in (name for name in rankers if project.config.experiment.rankers[name].query):
        ranker = experiment_ranker(project, name, None)
        try:
            project.searches.run(hits_for({"query": ranker.queries(params)[0], "_source": False, "size": 1}))
        except ClusterError as error:
            if error.status == 400:
                raise _ranker_error(project, name, error) from None


def pinned_models(project: Context) -> set[str]:
    """The models that a gateway may be serving: the experiment's, and the one that was shipped."""
    named = (*pins(project).get("models", ()), (shipped(project).get("settings") or {}).get("model"))
    return set(filter(None, named))


def shipped(project: Context) -> Json:
    """The record of the ranker that serves all traffic, unless the config has moved on to another test."""
    record = read_record(project.workspace.shipped) or {}
    return record if record.get("experiment") == project.config.experiment.name else {}


def pins(project: Context) -> Json:
    """The record of the running experiment's models, unless the config has moved on to another."""
    record = read_record(project.workspace.experiment) or {}
    return record if record.get("name") == project.config.experiment.name else {}


def _ranker_error(project: Context, name: str, error: Exception) -> InputError:
    return read_document(project.file).error(f"{name}: {error}", ["experiment", "rankers", name])
