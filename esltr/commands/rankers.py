"""The rankers that a project's names stand for, and the models that its experiment keeps."""

import re
from collections.abc import Iterable

from esltr.cluster.layout import Layout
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
    if parts := re.fullmatch(r"ltr([1-9]\d*)", name):
        return _model_ranker(project, project.models.promoted_model().name, int(parts[1]))
    model, window = re.fullmatch(r"(.*?)(?::([1-9]\d*))?", name, re.DOTALL).groups()  # type: ignore[union-attr]
    if not (model.startswith(PREFIX) or model in project.scorer.others()):
        known = ", ".join([CONTROL, *project.config.experiment.rankers])
        raise InputError(f"there is no ranker '{name}'. Use {known} or MODEL:WINDOW")
    return _model_ranker(project, model, int(window or project.windows[-1]))


def incumbents_of(project: Context) -> list[str]:
    """The config's rankers whose model someone else has put in the plugin. A new model has to beat them."""
    rankers = project.config.experiment.rankers
    return [name for name, each in rankers.items() if each.model and not each.model.startswith(PREFIX)]


def _model_ranker(project: Context, name: str, window: int) -> Ranker:
    if not name.startswith(PREFIX):
        return project.scorer.ranker_of_other(name, window)
    project.install(model := project.models.load(name))
    return project.scorer.ranker(model, window)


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
        return _model_ranker(project, model_name, settings.window or 0)
    except InputError as error:
        raise _ranker_error(project, name, error) from None


def try_queries(project: Context, rankers: Iterable[str]) -> None:
    """Refuse a ranker's query or stored model that fails. In a test, it would only ever fall back."""
    params = project.site.params("1")  # suits a field of text and one of numbers
    foreign = incumbents_of(project)
    for name in (
        name for name in rankers if project.config.experiment.rankers[name].query or name in foreign
    ):
        ranker, search = experiment_ranker(project, name, None), project.site.search(params, Layout())
        try:
            project.searches.run(
                hits_for({"query": ranker.queries(search)[0], "_source": False, "terminate_after": 1})
            )
        except ClusterError as error:
            if error.status in (400, 500):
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
