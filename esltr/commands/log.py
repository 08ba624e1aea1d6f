"""`log`: get feature values for the labels, or for any pairs of query and document."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esltr.commands.context import Context
from esltr.core import progress
from esltr.core.errors import InputError
from esltr.core.files import Json, digest
from esltr.core.tables import read_table, write_table
from esltr.core.workers import map_tasks
from esltr.core.workspace import is_current, stamps, write_manifest
from esltr.features import index
from esltr.features.cache import Cache
from esltr.features.deep import sample_deep
from esltr.features.fetching import Source
from esltr.features.logging import Logged, day_of, log_features
from esltr.logs.judgments import read_judgments
from esltr.scoring.featureset import FeatureSet
from esltr.training.examples import from_clicks, from_judgments, merged, sampled, searches_of, with_deep

QUERIES_A_TASK = 500


@dataclass(frozen=True)
class LogResult:
    output: Path
    queries: int
    rows: int
    deep_rows: int
    """Of the rows, those sampled from deep in BM25's ranking."""
    features: list[str]
    fetched: list[str]
    """The features that the cluster had to be asked for. The others were in the cache."""
    missing_docs: int
    """Pairs left out because the index lacks the document."""
    too_long: int
    """Pairs left out because the query has more words than the cluster takes."""


def log(project: Context, scheduler: str | None = None) -> LogResult:
    features, source = project.features(), _source(project)
    inputs = _log_inputs(project, features, source)
    examples = sampled(examples_of(project), project.config.training)
    # One machine can reach any rate that is worth limiting, and many could not share the limit.
    if scheduler and not project.config.logging.rate:
        _fill_cache(project, examples, source, scheduler)
    logged = _logged_examples(project, examples, source)
    table = logged.table
    deep = pc.sum(pc.equal(table["source"], "deep")).as_py() or 0
    if len(table) == deep:
        raise InputError(
            f"the index '{project.config.index}' has none of the labelled documents, such as "
            f"'{examples['doc'][0]}'. The log's ids must be the values of _id, or of the config's id_field"
        )
    result = LogResult(
        project.workspace.features,
        pc.count_distinct(table["query"]).as_py(),
        len(table),
        deep,
        features.names,
        list(logged.fetched),
        logged.missing_docs,
        logged.too_long,
    )
    write_table(project.workspace.features, table)
    write_manifest(project.workspace.features, inputs, _log_settings(project), result)
    return result


def feature_values(project: Context, pairs: pa.Table) -> Logged:
    """The features of each `query` and `doc`, and `params` if the table has them.

    The result's `table` has the pairs whose documents the index holds, with all of their columns.
    """
    if "params" not in pairs.column_names:
        pairs = pairs.append_column("params", pa.repeat("{}", len(pairs)))
    return log_features(pairs, project.features(), _source(project))


def features_are_current(project: Context) -> bool:
    """Whether `log` would give what it gave last."""
    inputs = _log_inputs(project, project.features(), _source(project))
    return is_current(project.workspace.features, inputs, _log_settings(project))


def examples_of(project: Context) -> pa.Table:
    """Labels from clicks, with the judgments that `calibrate` has put on their scale; else judgments."""
    workspace, settings = project.workspace, project.config.training
    if judgments := project.judgments_alone():
        return from_judgments(read_judgments(judgments, format=project.config.log_format))
    examples = from_clicks(read_table(workspace.labels, "label"), settings)
    if project.config.judgments and workspace.graded.exists():
        examples = merged(from_judgments(read_table(workspace.graded, "calibrate")), examples)
    if not len(examples):
        raise InputError(
            f"no query was searched {settings.min_searches} times or more, so there is nothing to learn "
            "from. Collect more of the log, or lower training.min_searches",
            workspace.labels,
        )
    return examples


def _source(project: Context, fingerprint: str | None = None) -> Source:
    if not fingerprint:
        fingerprint = index.era(project.cluster, project.config.index)
        fingerprint = digest(fingerprint, field) if (field := project.config.id_field) else fingerprint
    cache = Cache.open(project.workspace.feature_cache, fingerprint)
    return Source(project.searches, project.scorer, project.site, cache)


def _logged_examples(project: Context, examples: pa.Table, source: Source) -> Logged:
    searches, settings = searches_of(examples), project.config.training
    deep = sample_deep(searches, settings.deep_samples, project.windows[-1], settings.seed, source)
    return log_features(with_deep(examples, searches, deep), project.features(), source)


def _fill_cache(project: Context, examples: pa.Table, source: Source, scheduler: str) -> None:
    numbers = pc.dictionary_encode(examples["query"].combine_chunks()).indices.to_numpy()
    shard = numbers // QUERIES_A_TASK
    file, fingerprint = project.file.resolve(), source.cache.fingerprint
    tasks = [(file, fingerprint, examples.filter(shard == each)) for each in range(shard.max() + 1)]
    with progress.task("Logging features on the workers", len(tasks)) as advance:
        for _ in map_tasks(_log_shard, tasks, scheduler):
            advance(1)


def _log_inputs(project: Context, features: FeatureSet, source: Source) -> Json:
    graded = [project.workspace.graded] if project.config.judgments else []
    files = [project.judgments_alone() or project.workspace.labels, *graded]
    return {
        "labels": stamps(file for file in files if file.exists()),
        "features": digest(features.to_plugin()),
        "day": day_of(features),
        "index": source.cache.fingerprint,
        "query": digest(project.config.body, project.config.params),
    }


def _log_settings(project: Context) -> Json:
    return project.config.training.model_dump(include={"seed", "min_searches", "max_queries", "deep_samples"})


def _log_shard(task: tuple[Path, str, pa.Table]) -> None:
    file, state, examples = task
    project, examples = Context(file), examples.take(np.arange(len(examples)))  # as sent, it is not aligned
    _logged_examples(project, examples, replace(_source(project, state), tag=examples["query"][0].as_py()))
