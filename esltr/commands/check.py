"""`check`: find what would stop the loop, or make its result wrong."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import orjson
import pyarrow as pa

from esltr.clicks.audit import ClickAudit, audit
from esltr.commands.clicklog import held_ids, logs_of, open_clicks, rules_of
from esltr.commands.context import Context
from esltr.commands.log import feature_values
from esltr.commands.proposals import proposed_keys
from esltr.commands.rankers import try_queries
from esltr.core.errors import EsltrError
from esltr.core.files import Json
from esltr.core.settings.labels import listed_names
from esltr.core.tables import matrix_of
from esltr.core.yamlfile import read_document, to_yaml
from esltr.features.boosts import proposed_rules
from esltr.features.files import read_featureset
from esltr.features.index import Field, fields_of
from esltr.features.lint import doubts, idle, unknown_fields
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.rankers import Ranker
from esltr.scoring.ranking import rank
from esltr.scoring.scorers import check_rights
from esltr.scoring.titles import likely_queries

SAMPLE_QUERIES, SAMPLE_DOCS = 100, 20


@dataclass
class CheckResult:
    server: str | None = None
    plugin: bool | None = None
    scorer: str | None = None
    documents: int | None = None
    features: int | None = None
    clicks: ClickAudit | None = None
    proposed: Json = field(default_factory=dict)
    """The keys of the config that the click log seems to need."""
    problems: list[str] = field(default_factory=list)
    """What stops the loop, or would make its result wrong."""
    warnings: list[str] = field(default_factory=list)
    ok: bool = True

    @contextmanager
    def noting(self) -> Iterator[None]:
        """An error inside the block is one more problem, and the other checks go on."""
        try:
            yield
        except (EsltrError, OSError) as error:
            self.problems += [str(error)] * (str(error) not in self.problems)


def check(project: Context) -> CheckResult:
    found, features = CheckResult(), None
    with found.noting():
        features = read_featureset(project.root / project.config.featureset)
        found.features = len(features)
        found.problems += map(str, features.undeclared(project.site))
        found.warnings += [str(feature.error(doubt)) for feature, doubt in doubts(features)]
    with found.noting():
        if project.config.clicks or not project.config.judgments:
            found.clicks = audit_clicks(project)
            found.problems += found.clicks.problems
            found.warnings += found.clicks.warnings
    if project.config.clicks:
        with found.noting():
            _propose(project, found)
    with found.noting():
        check_rights(project.cluster, project.config)
    with found.noting():
        _check_cluster(project, found, features)
    found.ok = not found.problems
    return found


def audit_clicks(project: Context) -> ClickAudit:
    """What is in the click log, and what is wrong with it. Ids are looked up if the cluster answers."""
    with open_clicks(project, *logs_of(project), project.workspace.root, rebuild=True) as log:
        return audit(log, rules_of(project), project.config.training.min_searches, partial(held_ids, project))


def _propose(project: Context, found: CheckResult) -> None:
    config = project.config
    found.proposed = proposed_keys(*logs_of(project), config.log_format, project.cluster, config.index)
    if found.proposed.get("id_field") == config.id_field:
        found.proposed.pop("id_field", None)
    keys = to_yaml(found.proposed, inline=False).rstrip()
    advice = f"by the first rows of the click log, esltr.yaml should have this:\n{keys}"
    known = {name for names in config.log_format.events.values() for name in listed_names(names)}
    events = found.proposed.get("log_format", {}).get("events", {}).values()
    if found.proposed and (not found.clicks or found.clicks.problems):
        found.problems.append(advice)
    elif any(name not in known for names in events for name in listed_names(names)):
        found.warnings.append(f"some events are passed over that seem to matter. If they do, {advice}")


def _check_cluster(project: Context, found: CheckResult, features: FeatureSet | None) -> None:
    index, server = project.config.index, project.cluster.server
    found.server, found.plugin = str(server), server.plugin
    fields = fields_of(project.cluster, index)
    found.documents = project.cluster.search(index, {"size": 0, "track_total_hits": True})["hits"]["total"][
        "value"
    ]
    in_query = read_document(project.file).where(["query"])
    found.problems += [
        f"{in_query}: query: {fault}" for fault in unknown_fields(project.config.query, fields)
    ]
    if (id_field := project.config.id_field) and (id_field not in fields or fields[id_field].type == "text"):
        raise read_document(project.file).error(
            f"id_field: the index has no keyword or number field '{id_field}'"
            + f". Did you mean '{id_field}.keyword'?" * (f"{id_field}.keyword" in fields),
            ["id_field"],
        )
    faults = [
        (each, fault)
        for each in features or ()
        if each.language != "derived_expression"
        for fault in unknown_fields(each.template, fields)
    ]
    found.problems += [str(feature.error(fault)) for feature, fault in faults]
    found.scorer = project.scorer.name
    if (promoted := project.models.promoted) and not project.scorer.has(promoted):
        found.problems.append(f"the cluster lacks the promoted model. Run `esltr deploy {promoted}`")
    with found.noting():
        try_queries(project, project.config.experiment.rankers)
    with found.noting():
        _check_rules(project, found, fields)
    with found.noting():
        if features and not any(features.undeclared(project.site)):
            project.scorer.check(features.only(features.names))
    if features and not any(features.undeclared(project.site)):
        _try_features(project, found, features.only(features.names), {feature.name for feature, _ in faults})


def _check_rules(project: Context, found: CheckResult, fields: Mapping[str, Field]) -> None:
    config, where = project.config, read_document(project.file).where(["rules"])
    found.problems += [
        f"{where}: rules: {fault}" for fault in unknown_fields(config.rules.model_dump(mode="json"), fields)
    ]
    if "rules" not in config.model_fields_set:
        proposed = proposed_rules(config.body, project.site.params("example"), project.cluster, config.index)
        found.warnings += [
            "the query has large boosts, which a model would overrule. To keep them, add this to esltr.yaml; "
            f"or else add `rules: {{}}`.\nrules: {orjson.dumps(proposed).decode()}"
        ] * bool(proposed)


def _try_features(project: Context, found: CheckResult, features: FeatureSet, blamed: set[str]) -> None:
    searches = found.clicks.usual_searches if found.clicks else []
    searches = searches or [(query, "{}") for query in likely_queries(SAMPLE_QUERIES, project.searches)]
    queries = [project.site.params(query, orjson.loads(params)) for query, params in searches]
    pages = rank(Ranker(), queries, SAMPLE_DOCS, project.site, project.searches)
    pairs = [
        {"query": query, "params": params, "doc": hit["_id"]}
        for (query, params), hits in zip(searches, pages, strict=True)
        for hit in hits or ()
    ]
    if not pairs:
        found.problems.append(
            f"the query finds nothing in '{project.config.index}' for {len(queries)} likely searches"
        )
        return
    values = matrix_of(feature_values(project, pa.Table.from_pylist(pairs)).table, features.names)
    found.warnings += [
        str(each.error(doubt)) for each, doubt in idle(features, values) if each.name not in blamed
    ]
