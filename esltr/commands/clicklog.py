"""How the commands that read a click log find it, open it, and tell whether it has changed."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple
from functools import partial
from os import PathLike
from pathlib import Path

import orjson

from esltr.clicks.cleaning import Rules
from esltr.cluster.steps import hits_for
from esltr.commands.context import Context, File
from esltr.core.errors import ClusterError, InputError
from esltr.core.files import Json
from esltr.core.settings.labels import Days
from esltr.core.workspace import stamps
from esltr.features.index import fingerprint
from esltr.logs.read import indexed, log_files, open_log
from esltr.logs.searchlog import SearchLog
from esltr.logs.ubi import indices_of
from esltr.scoring.rankers import Ranker
from esltr.scoring.ranking import rank


def as_list(logs: File | Sequence[File]) -> Sequence[File]:
    return [logs] if isinstance(logs, str | PathLike) else logs


def logs_of(project: Context, given: File | Sequence[File] = ()) -> tuple[Sequence[File], Path]:
    """The logs to read, and the folder that their names start from."""
    if given:
        return as_list(given), Path()
    if not project.config.clicks:
        raise InputError("the project has no click log. Name one as `clicks`", project.file)
    return project.config.clicks, project.root


def open_clicks(
    project: Context,
    logs: Sequence[File],
    root: Path,
    near: Path,
    rebuild: bool = False,
    trusted: bool = False,
) -> AbstractContextManager[SearchLog]:
    """With `rebuild`, a log that has only clicks gets its pages from the cluster."""
    config, cluster = project.config, project.cluster if indexed(logs) else None
    pages = partial(_pages, project) if rebuild else None
    return open_log(
        logs, config.log_format, config.params, root, cluster, near, days_of(project), pages, trusted
    )


def _pages(project: Context, searches: Sequence[tuple[str, str]], depth: int) -> list[list[str]]:
    queries = [project.site.params(query, orjson.loads(params)) for query, params in searches]
    pages, layout = rank(Ranker(), queries, depth, project.site, project.searches), project.searches.layout
    return [[doc for hit in hits or () if (doc := layout.doc_of(hit))] for hits in pages]


def held_ids(project: Context, ids: list[str]) -> list[str] | None:
    """Those of the ids that the index has, or None if the cluster does not answer."""
    try:
        layout = project.searches.layout
        body = {"query": layout.among(ids), "size": min(len(ids), layout.deepest), "_source": False}
        hits = project.searches.run(hits_for(body | layout.asking_for_ids))
        return [str(layout.doc_of(hit)) for hit in hits]
    except ClusterError:
        return None


def check_ids(project: Context, ids: list[str], file: Path) -> None:
    """Refuse judgments that are nearly all of documents which the index lacks. Every ranker would score 0."""
    sample = ids[:: len(ids) // 1000 + 1]
    held = held_ids(project, sample)
    if held is not None and len(held) < len(sample) / 10:
        lacking = sorted(set(sample) - set(held))
        raise InputError(
            f"the index '{project.config.index}' lacks {len(lacking):,} of {len(sample):,} judged documents, "
            f"such as '{lacking[0]}'. The ids must be the values of _id, or of `id_field`",
            file,
        )


def days_of(project: Context) -> Days:
    return Days.of(project.config.since, project.config.until)


def rules_of(project: Context, textbook: bool = False) -> Rules:
    return Rules(project.config.labels, project.config.language, textbook)


def label_inputs(project: Context, logs: Sequence[File], root: Path) -> Json:
    inputs: Json = {"files": stamps(log_files(logs, root))}
    if indices := [index for name in indexed(logs) for index in indices_of(name)]:
        inputs["indices"] = [fingerprint(project.cluster, index) for index in indices]
    return inputs


def label_settings(project: Context, textbook: bool = False) -> Json:
    chosen = project.config.model_dump(mode="json", include={"labels", "log_format", "language", "params"})
    return {**chosen, "days": [day and str(day) for day in astuple(days_of(project))], "textbook": textbook}
