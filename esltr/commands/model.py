"""`model`: list, show, verify, promote, roll back and delete the project's models."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from esltr.commands.context import Context
from esltr.commands.deploy import verified
from esltr.commands.rankers import pinned_models
from esltr.core import progress
from esltr.core.errors import ClusterError, EsltrError, InputError
from esltr.core.files import Json
from esltr.scoring.model import Model
from esltr.scoring.plugin.clause import clause_of
from esltr.scoring.plugin.rankers import PluginRanker
from esltr.scoring.rankers import rescorer
from esltr.scoring.templates import Template
from esltr.scoring.verify import Verification


@dataclass(frozen=True)
class ModelSummary:
    name: str
    made: datetime
    promoted: bool
    trees: int
    features: list[str]
    gain: dict[str, float]
    """In held-out nDCG@10 over BM25 at each window. In a list, only by the latest evaluation's yardstick."""


@dataclass(frozen=True)
class ModelList:
    promoted: str | None
    models: list[ModelSummary]


@dataclass(frozen=True)
class ModelDetails:
    model: ModelSummary
    scorer: str
    importance: dict[str, float]
    rescore: Json | list[Json]
    """The clause for the site's request, with each parameter as a `{{tag}}`. It needs the plugin."""
    problem: str | None
    """Why the clause cannot work in the site's request, if it cannot."""
    remembered: int
    """The queries in its click memory, which the clause does without."""


@dataclass(frozen=True)
class VerifyResult:
    model: str
    scorer: str
    server: str
    scores: Verification
    absent_features: str | None
    """What the plugin's trees do with a feature that does not match. esltr's models never depend on it."""
    problem: str | None
    ok: bool


@dataclass(frozen=True)
class Promotion:
    model: str
    previous: str | None
    scorer: str


@dataclass(frozen=True)
class Deletion:
    deleted: str


def model_list(project: Context) -> ModelList:
    models = project.models
    gains = _gains(project, models.names())
    return ModelList(
        models.promoted, [_summary(project, models.load(name), gains[name]) for name in models.names()]
    )


def model_show(project: Context, model: str | None = None, window: int | None = None) -> ModelDetails:
    loaded = project.models.load(model or project.models.promoted or project.models.candidate())
    tags = {
        name: f"{{{{#toJson}}}}{name}{{{{/toJson}}}}" if isinstance(value, list) else f"{{{{{name}}}}}"
        for name, value in {**dict.fromkeys(loaded.features.params), **project.config.params}.items()
    }
    ranker = PluginRanker(loaded, window or project.windows[-1], project.config.store)
    own = project.config.request.get("rescore", [])
    rules = {name: {"bool": {"should": list(some)}} for name, some in project.config.rules if some}
    clause = clause_of(ranker.sltr(tags), ranker.window, own if isinstance(own, list) else [own], rules)
    training = project.models.read(loaded.name, "training")
    return ModelDetails(
        _summary(project, loaded, _gains(project, [loaded.name])[loaded.name]),
        project.config.scorer or project.scorer.name,
        training["result"]["importance"] if training else {},
        clause,
        _clause_problem(project, loaded, clause),
        loaded.memory.queries if loaded.memory else 0,
    )


def _clause_problem(project: Context, model: Model, clause: Json | list[Json]) -> str | None:
    """The cluster is asked, since its versions differ in what they take beside a rescore."""
    request, params = project.config.body, project.site.params("1")
    if "hybrid" in project.config.query:
        return "a hybrid query would rescore each of its parts, and then mix them. `esltr ship` serves it"
    try:
        if not (project.scorer.name == "plugin" and project.scorer.has(model.name)):
            clause = rescorer({"match_all": {}}, 1)
        project.cluster.search(project.config.index, Template({**request, "rescore": clause}).parse(params))
    except ClusterError as error:
        if error.status in (400, 500):
            reason = str(error).split(": ", 1)[-1]
            return f"the cluster refuses it in your request: {reason}. `esltr ship` serves such a request"
    return None


def model_verify(project: Context, model: str | None = None) -> VerifyResult:
    name, scorer = model or project.models.promoted or project.models.candidate(), project.scorer
    loaded = project.models.load(name)
    if not scorer.has(name):
        raise InputError(f"the cluster does not have {name}. `esltr deploy {name}` uploads it")
    checked = verified(project, loaded)
    absent = scorer.absent_features(project.searches)
    problem = checked.fault or checked.drift
    return VerifyResult(name, scorer.name, str(project.cluster.server), checked, absent, problem, not problem)


def model_promote(project: Context, model: str) -> Promotion:
    previous = project.models.promoted
    _check_promotable(project, project.models.load(model))
    project.models.promote(model)
    return Promotion(model, previous, project.scorer.name)


def model_rollback(project: Context) -> Promotion:
    history = project.models.state.promoted
    if len(history) < 2:
        raise InputError("no model was promoted before this one, so there is none to return to")
    _check_promotable(project, project.models.load(history[-2]))
    project.models.withdraw(history[-1])
    if history[-1] in pinned_models(project):
        progress.note(f"The live test keeps {history[-1]} until you restart it with `esltr serve --new`")
    return Promotion(history[-2], history[-1], project.scorer.name)


def model_delete(project: Context, model: str) -> Deletion:
    project.models.load(model)
    if model in pinned_models(project):
        raise InputError(
            f"the live experiment uses {model}, so it cannot be deleted. "
            "`esltr serve --new`, or another experiment.name, starts one without it"
        )
    project.models.delete(model, lambda: project.scorer.remove(model))
    return Deletion(model)


def _check_promotable(project: Context, model: Model) -> None:
    """An older model that is asked for by name is promoted even if the index has moved on."""
    checked = verified(project, model)
    if checked.fault:
        raise EsltrError(f"{model.name} was not promoted: {checked.fault}")
    if checked.drift:
        progress.note(f"{model.name} is scored rightly, but {checked.drift}")


def _summary(project: Context, model: Model, gain: dict[str, float]) -> ModelSummary:
    made, promoted = project.models.made(model.name), model.name == project.models.promoted
    return ModelSummary(model.name, made, promoted, len(model.trees) - 1, model.features.names, gain)


def _gains(project: Context, names: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each model's gains over BM25, by the yardstick of the one that was evaluated last."""
    evaluated = [name for name in names if project.models.read(name, "evaluation")]
    evaluated.sort(key=lambda name: project.models.made(name, "evaluation"))
    records = [project.models.read(name, "evaluation") or {} for name in evaluated]
    gains = defaultdict[str, dict[str, float]](dict)
    for record in records:
        if record.get("yardstick", record) == records[-1].get("yardstick", records[-1]):
            for each in (
                each for each in record["rankers"] if re.fullmatch(r"(ltr|promoted)\d+", each["ranker"])
            ):
                whose = "model" if each["ranker"].startswith("ltr") else "promoted"
                ranker = each["ranker"].replace("promoted", "ltr")
                gains[record.get(whose, "")][ranker] = each["over_bm25"]["ndcg"]["delta"]
    return gains
