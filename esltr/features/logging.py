"""Feature values for pairs of query and document, asking the cluster only for those not yet known."""

import datetime
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import batched, chain

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from esltr.core.files import digest
from esltr.core.tables import FEATURE_PREFIX
from esltr.features.cache import Cache, keys_of
from esltr.features.fetching import Lookup, Source, fetch
from esltr.features.index import versions
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.model import Matrix
from esltr.scoring.site import Site

DOCS_A_SEARCH = 500


@dataclass(frozen=True)
class Logged:
    table: pa.Table
    """The pairs that have values, with a column for each feature."""
    fetched: tuple[str, ...]
    """The features that the cluster had to be asked for."""
    missing_docs: int
    """Pairs left out because the index lacks the document."""
    too_long: int
    """Pairs left out because the query has more words than the cluster takes with these features."""


def log_features(pairs: pa.Table, features: FeatureSet, source: Source) -> Logged:
    """Values for `pairs`, which has `query`, `params` and `doc`.

    A feature that reads no parameter is logged once for each document, not once for each pair.
    """
    static = [name for name in features.names if not features.only([name]).params]
    values, fetched = dict[str, Matrix](), list[str]()
    dated = pairs.append_column("version", _versions(pairs["doc"], source))
    answered, absent = np.ones(len(pairs), bool), np.zeros(len(pairs), bool)
    for names, by in (
        (static, ["doc"]),
        ([name for name in features.names if name not in static], ["query", "params", "doc"]),
    ):
        columns = {_column(features.only([name]), source.site): name for name in names}
        keys = keys_of(dated, *by, "version")
        found, known = _look_up(source.cache, keys, list(columns))
        lacking = defaultdict(list)
        for number, column in enumerate(columns):
            if not known[number].all():
                lacking[known[number].tobytes()].append((number, column))
        for alike in lacking.values():
            wanted = {column: columns[column] for _, column in alike}
            lookups = _lookups(pairs.append_column("key", keys).filter(~known[alike[0][0]]), by, source.site)
            if fetch(lookups, features.only(wanted.values()), wanted, source):
                fetched += wanted.values()
        if lacking:
            fresh, answers = _look_up(source.cache, keys, list(columns))
            found, known = np.where(known, found, fresh), known | answers
        values |= dict(zip(names, found, strict=True))
        answered &= known.all(axis=0)
        absent |= (known & np.isnan(found)).any(axis=0)
    for name in features.names:
        pairs = pairs.append_column(FEATURE_PREFIX + name, pa.array(values[name]))
    too_long = int((~answered & ~absent).sum())
    return Logged(pairs.filter(answered & ~absent), tuple(fetched), int(absent.sum()), too_long)


def _versions(docs: pa.ChunkedArray, source: Source) -> pa.ChunkedArray:
    """Values are cached for one version of a document, so a write to the index costs only its own."""
    distinct, layout = pc.unique(docs).sort(), source.searches.layout
    some = batched(distinct.to_pylist(), min(DOCS_A_SEARCH, max(1, layout.deepest // 2)), strict=False)
    with source.searches.each([versions(each, layout) for each in some], DOCS_A_SEARCH) as found:
        return pa.array(chain.from_iterable(found), pa.string()).take(pc.index_in(docs, distinct))


def _column(alone: FeatureSet, site: Site) -> str:
    """A feature's name in the cache: all that its values depend on, but for the index."""
    return digest(alone.to_plugin(), [site.defaults.get(name) for name in alone.params], day_of(alone))


def day_of(features: FeatureSet) -> datetime.date | None:
    """Today, if the features' values move with the time."""
    moves = any(re.search(r'"now\b', feature.text) for feature in features)
    return datetime.datetime.now(datetime.UTC).date() if moves else None


def _look_up(cache: Cache, keys: pa.Array, columns: list[str]) -> tuple[Matrix, NDArray[np.bool_]]:
    """A row for each column: its values, NaN for a document that the index lacks; and which are known."""
    values = np.full((len(columns), len(keys)), np.nan, np.float32)
    known = np.zeros(values.shape, bool)
    numbers = {column: number for number, column in enumerate(columns)}
    for positions, stored in cache.find(keys, numbers):
        rows = positions.to_numpy()
        for column in stored.column_names:
            values[numbers[column], rows] = stored[column].to_numpy()
            known[numbers[column], rows] = True
    return values, known


def _lookups(pairs: pa.Table, by: list[str], site: Site) -> list[Lookup]:
    """One lookup for each query or batch of documents, in an order that depends only on the pairs."""
    distinct = pairs.group_by([*by, "key"], use_threads=False).aggregate([]).sort_by("key")
    docs, keys = distinct["doc"].to_pylist(), distinct["key"].to_pylist()
    if by == ["doc"]:
        runs = [(site.params(""), 0, len(docs))]
    else:
        ends = pc.run_end_encode(keys_of(distinct, "query", "params")).run_ends.to_pylist()
        starts = [0, *ends[:-1]]
        heads = distinct.take(starts).to_pylist()
        params = [site.params(head["query"], orjson.loads(head["params"])) for head in heads]
        runs = list(zip(params, starts, ends, strict=True))
    return [
        Lookup(params, docs[at : (to := min(at + DOCS_A_SEARCH, end))], keys[at:to])
        for params, start, end in runs
        for at in range(start, end, DOCS_A_SEARCH)
    ]
