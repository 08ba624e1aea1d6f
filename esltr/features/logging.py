"""Feature values for pairs of query and document, asking the cluster only for those not yet known."""

import datetime
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from esltr.cluster.batches import Searches
from esltr.core import progress
from esltr.core.errors import ClusterError, EsltrError
from esltr.core.files import digest
from esltr.core.tables import FEATURE_PREFIX
from esltr.features.cache import Cache, keys_of
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.loggers import place_of
from esltr.scoring.rankers import hits_of
from esltr.scoring.scorers import Scorer
from esltr.scoring.templates import Params, SiteQuery

DOCS_A_SEARCH = 500
ROWS_A_FILE = 20_000
"""About the most work that an interruption can lose."""


@dataclass(frozen=True)
class Source:
    """Where values come from."""

    searches: Searches
    scorer: Scorer
    site: SiteQuery
    cache: Cache
    tag: str = ""
    """Tells apart workers that log at the same time."""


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


@dataclass(frozen=True)
class _Ask:
    params: Params
    docs: list[str]
    keys: list[str]


def log_features(pairs: pa.Table, features: FeatureSet, source: Source) -> Logged:
    """Values for `pairs`, which has `query`, `params` and `doc`.

    A feature that reads no parameter is logged once for each document, not once for each pair.
    """
    static = [name for name in features.names if not features.only([name]).params]
    values, fetched = dict[str, NDArray[np.float32]](), list[str]()
    answered, absent = np.ones(len(pairs), bool), np.zeros(len(pairs), bool)
    for names, by in (
        (static, ["doc"]),
        ([name for name in features.names if name not in static], ["query", "params", "doc"]),
    ):
        columns = {_column(features.only([name]), source.site): name for name in names}
        keys = keys_of(pairs, *by)
        found, known = _look_up(source.cache, keys, list(columns))
        lacking = defaultdict(list)
        for number, column in enumerate(columns):
            if not known[number].all():
                lacking[known[number].tobytes()].append((number, column))
        for lot in lacking.values():
            wanted = {column: columns[column] for _, column in lot}
            asks = _asks(pairs.append_column("key", keys).filter(~known[lot[0][0]]), by, source.site)
            _fetch(asks, features.only(wanted.values()), wanted, source)
            fetched += wanted.values()
        if lacking:
            found, known = _look_up(source.cache, keys, list(columns))
        values |= dict(zip(names, found, strict=True))
        answered &= known.all(axis=0)
        absent |= (known & np.isnan(found)).any(axis=0)
    for name in features.names:
        pairs = pairs.append_column(FEATURE_PREFIX + name, pa.array(values[name]))
    too_long = int((~answered & ~absent).sum())
    return Logged(pairs.filter(answered & ~absent), tuple(fetched), int(absent.sum()), too_long)


def _column(alone: FeatureSet, site: SiteQuery) -> str:
    """A feature's name in the cache: all that its values depend on, but for the index."""
    return digest(alone.to_plugin(), [site.defaults.get(name) for name in alone.params], day_of(alone))


def day_of(features: FeatureSet) -> datetime.date | None:
    """Today, if the features' values move with the time."""
    moves = any(re.search(r'"now\b', feature.text) for feature in features)
    return datetime.datetime.now(datetime.UTC).date() if moves else None


def _look_up(
    cache: Cache, keys: pa.Array, columns: list[str]
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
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


def _asks(pairs: pa.Table, by: list[str], site: SiteQuery) -> list[_Ask]:
    """One search for each query, or for each lot of documents, in an order that depends only on the pairs."""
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
        _Ask(params, docs[at : (to := min(at + DOCS_A_SEARCH, end))], keys[at:to])
        for params, start, end in runs
        for at in range(start, end, DOCS_A_SEARCH)
    ]


def _fetch(asks: list[_Ask], features: FeatureSet, wanted: dict[str, str], source: Source) -> None:
    lots, rows = defaultdict(list), 0
    for ask in asks:
        lots[rows // ROWS_A_FILE].append(ask)
        rows += len(ask.docs)
    with progress.task("Logging features", len(asks)) as advance:
        for lot in lots.values():
            try:
                source.cache.add(_log(lot, features, wanted, source, advance))
            except ClusterError as error:
                raise _culprit(lot, features, source, error) from None


def _culprit(asks: Sequence[_Ask], features: FeatureSet, source: Source, refusal: ClusterError) -> EsltrError:
    """The cluster does not say which feature it refuses, so each is tried alone."""
    for feature in features if refusal.status in (400, 500) else ():
        try:
            _log(asks, features.only([feature.name]), {}, source)
        except ClusterError as error:
            return feature.refused(error)
    return refusal


def _log(
    asks: Sequence[_Ask],
    features: FeatureSet,
    wanted: dict[str, str],
    source: Source,
    advance: progress.Advance | None = None,
) -> pa.Table:
    """The cache's rows for these searches."""
    searches = source.searches
    with source.scorer.logger(features, source.tag) as logger:
        bodies = [logger.request(ask.params, ask.docs) for ask in asks]
        replies = searches.run(bodies, logger.url_params, advance)
    keys, docs, hits, places = list[str](), list[str](), [], list[int]()
    for ask, reply in zip(asks, replies, strict=True):
        if reply is not None:
            hits += hits_of(reply)
            places += [len(keys) + place_of(hit) for hit in hits_of(reply)]
            keys += ask.keys
            docs += ask.docs
    if len(set(places)) < len(places):
        twice = docs[np.bincount(places).argmax()]
        raise ClusterError(
            f"two documents in {searches.index} have the id '{twice}', so a click names neither"
        )
    found = logger.values(hits)
    if len(faults := np.argwhere(~np.isfinite(found))):
        row, column = faults[0]
        raise features.features[column].error(
            f"it gives {found[row, column]} for the document '{docs[places[row]]}', which no model can use. "
            "If it divides, add 1 to the divisor"
        )
    values = np.full((len(features), len(keys)), np.nan, np.float32)
    values[:, places] = found.T
    by_name = dict(zip(features.names, values, strict=True))
    return pa.table(
        {"key": pa.array(keys, pa.large_string())} | {key: by_name[name] for key, name in wanted.items()}
    )
