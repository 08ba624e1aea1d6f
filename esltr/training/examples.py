"""Which queries a model learns from, and which it never sees."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from esltr.core.files import Json, digest
from esltr.core.queries import keys_of
from esltr.core.settings.training import TrainingSettings
from esltr.core.tables import EXAMPLES, matrix_of

SAMPLE_SEARCHES, SAMPLE_DOCS = 50, 50

_SEARCH = ["query", "params"]


def from_clicks(labels: pa.Table, settings: TrainingSettings) -> pa.Table:
    often = labels.filter(pc.field("searches") >= settings.min_searches)
    return _examples(often, source="clicks")


def from_judgments(judged: pa.Table) -> pa.Table:
    """`judged` has `query`, `doc`, and `relevance` on the click scale or else a `grade` on any scale."""
    if "relevance" not in judged.column_names:
        grades = np.maximum(judged["grade"].to_numpy(), 0)
        judged = judged.append_column("relevance", pa.array(grades / (grades.max(initial=0) or 1)))
    judged = judged.select(["query", "doc", "relevance"])
    return _examples(judged, params="{}", confidence=1.0, searches=1, source="judgments")


def merged(first: pa.Table, second: pa.Table) -> pa.Table:
    """The rows of both, in the order of their queries. For a pair that both have, `first` is kept."""
    keys = [*_SEARCH, "doc"]
    both = pa.concat_tables([first, second])
    numbered = both.select(keys).append_column("row", pa.array(np.arange(len(both))))
    kept = numbered.group_by(keys, use_threads=False).aggregate([("row", "min")])
    return both.take(kept["row_min"]).sort_by([(key, "ascending") for key in keys])


def with_deep(examples: pa.Table, searches: pa.Table, docs: pa.Array) -> pa.Table:
    """Add each search's `docs` as irrelevant, unless they have labels."""
    deep = searches.take(pc.list_parent_indices(docs)).append_column("doc", docs.flatten())
    return merged(examples, _examples(deep, relevance=0.0, confidence=0.0, source="deep"))


def searches_of(examples: pa.Table) -> pa.Table:
    """A row for each query and set of parameters, in order."""
    found = examples.group_by(_SEARCH).aggregate([("searches", "max"), ("first_seen", "min")])
    found = found.rename_columns([*_SEARCH, "searches", "first_seen"])
    return found.sort_by([(key, "ascending") for key in _SEARCH])


def sampled(examples: pa.Table, settings: TrainingSettings) -> pa.Table:
    """At most `max_queries` queries, spread evenly over bands of frequency that each double the last.

    A plain sample of a long-tailed log would hold hardly any of the queries that most people type.
    """
    queries = _queries(examples)
    if len(queries) <= settings.max_queries:
        return examples
    band = np.log2(queries["searches"].to_numpy()).astype(int)
    draw = chance(queries["query"].to_pylist(), "sample", settings.seed)
    order = np.lexsort((draw, band))
    order_in_band = np.arange(len(order)) - np.searchsorted(band[order], band[order])
    chosen = order[np.argsort(order_in_band, kind="stable")[: settings.max_queries]]
    return examples.filter(pc.field("query").isin(queries["query"].take(chosen)))


def held_out(examples: pa.Table, settings: TrainingSettings, language: str = "none") -> set[str]:
    """The queries that training never sees: those that first came on the latest days, and others at random.

    New queries are mostly rare, and their labels too thin to judge by, so they are at most half. The draw
    depends on the query alone, so a query stays on its side as the log grows. Its twins go with it.
    """
    queries = _queries(examples)
    texts = queries["query"].to_pylist()
    draw = chance(_twin_keys(texts, language)[0], "holdout", settings.seed)
    count = round(len(texts) * settings.holdout)
    day = queries["first_seen"].cast(pa.date32()).cast(pa.int32()).fill_null(0).to_numpy()
    if day.any():
        latest = np.lexsort((draw, -day))[: count // 2]
        draw[latest[day.max() - day[latest] < settings.holdout * np.ptp(day[day > 0])]] = -1
    return twins(texts, [texts[number] for number in draw.argsort(kind="stable")[:count]], language)


def twins(queries: Sequence[str], others: Sequence[str], language: str) -> set[str]:
    """The queries that differ from one of the others only in case, accents, spacing, endings or order."""
    known = {key for keys in _twin_keys(others, language) for key in keys}
    keyed = zip(queries, *_twin_keys(queries, language), strict=True)
    return {query for query, *keys in keyed if known.intersection(keys)}


def _twin_keys(queries: Sequence[str], language: str) -> tuple[list[str], list[str]]:
    """Each query's group key: with its words in the order of the alphabet, and as they were typed."""
    bare = (re.sub(r"[\u0300-\u036f'’]", "", normalize("NFKD", query.casefold())) for query in queries)
    words = [re.split(r"[\s,./_-]+", query) for query in bare]
    ordered, typed = (
        keys_of(pa.array([" ".join(arrange(each)) for each in words], pa.string()), language).to_pylist()
        for arrange in (sorted, list)
    )
    return ordered, typed


def sample_of(table: pa.Table, features: Sequence[str]) -> list[Json]:
    """A few searches of a feature table with their values, to keep with a model and check the cluster by."""
    searches = searches_of(table)
    chosen = searches.take(
        chance(searches["query"].to_pylist(), "check", 0).argsort(kind="stable")[:SAMPLE_SEARCHES]
    )
    table, sample = table.filter(pc.field("query").isin(chosen["query"].combine_chunks())), []
    for search in chosen.to_pylist():
        rows = table.filter((pc.field("query") == search["query"]) & (pc.field("params") == search["params"]))
        rows = rows[:SAMPLE_DOCS]
        values = matrix_of(rows, features).tolist() if features else []
        found = {"docs": rows["doc"].to_pylist(), "values": values}
        sample.append({"query": search["query"], "params": orjson.loads(search["params"]), **found})
    return sample


def chance(queries: list[str], purpose: str, seed: int) -> NDArray[np.float64]:
    """A number in [0, 1) for each query, which other queries do not change."""
    return np.array([int(digest(purpose, seed, spelling(query)), 16) / 16**12 for query in queries])


def spelling(query: str) -> str:
    """The same for queries that differ only in case and spacing."""
    return " ".join(query.casefold().split())


def _queries(examples: pa.Table) -> pa.Table:
    found = examples.group_by("query").aggregate([("searches", "max"), ("first_seen", "min")])
    return found.rename_columns(["query", "searches", "first_seen"]).sort_by("query")


def _examples(table: pa.Table, **constants: object) -> pa.Table:
    """A column that neither the table nor the `constants` have is null."""
    columns = [
        table[field.name].cast(field.type)
        if field.name in table.column_names and field.name not in constants
        else pa.repeat(pa.scalar(constants.get(field.name), field.type), len(table))
        for field in EXAMPLES
    ]
    return pa.table(columns, schema=EXAMPLES)
