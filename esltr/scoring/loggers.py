"""Loggers. Each builds the request for some documents' feature values, and reads its reply."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from esltr.cluster.batches import Searches
from esltr.core.files import Json
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.named import WITH_SCORES, NamedQueries
from esltr.scoring.rankers import hits_of
from esltr.scoring.templates import Params

if TYPE_CHECKING:
    from esltr.scoring.model import Matrix

MOST_TURNS, MOST_NAMES = 6, 100
"""To share a search saves its fixed cost, but the cluster then tries every name on every document."""


class Logger(Protocol):
    @property
    def url_params(self) -> Mapping[str, str]: ...

    @property
    def room(self) -> int:
        """The most sets of parameters that one request can hold."""

    def request(self, docs: Sequence[str], *turns: Params) -> Json: ...

    def values(self, hits: Sequence[Json], turn: int = 0) -> Matrix:
        """For one of the request's sets of parameters: a row for each hit, and a column for each feature."""


def place_of(hit: Json) -> int:
    """Which of a logger's `docs` a hit is."""
    return int(hit["_score"]) - 1


class NamedLogger:
    """The plugin's values without the plugin, and faster than its own log."""

    url_params = WITH_SCORES

    def __init__(self, features: FeatureSet):
        self.room = max(1, min(MOST_TURNS, MOST_NAMES // max(1, len(features))))
        self._named = [NamedQueries(features, turn) for turn in range(self.room)]

    def request(self, docs: Sequence[str], *turns: Params) -> Json:
        filters = [self._named[turn].filter(params) for turn, params in enumerate(turns)]
        return _lean({"bool": {"must": _numbered(docs), "filter": filters}}, docs)

    def values(self, hits: Sequence[Json], turn: int = 0) -> Matrix:
        return self._named[turn].values(hits)


class PluginLogger:
    """The plugin's own log of a set in its store."""

    url_params: Mapping[str, str] = {}
    room = 1

    def __init__(self, features: FeatureSet, name: str, store: str | None):
        self._features = features
        self._names = {"featureset": name} | ({"store": store} if store else {})

    def request(self, docs: Sequence[str], *turns: Params) -> Json:
        (params,) = turns
        sltr = {
            **self._names,
            "_name": "log",
            "params": {name: params[name] for name in self._features.params},
        }
        spec = {"name": "log", "named_query": "log", "missing_as_zero": True}
        query = {"bool": {"must": _numbered(docs), "filter": {"sltr": sltr}}}
        return {**_lean(query, docs), "ext": {"ltr_log": {"log_specs": spec}}}

    def values(self, hits: Sequence[Json], turn: int = 0) -> Matrix:
        import numpy as np

        width = len(self._features)
        # "NaN" and "Infinity" come as text. A script's extra logging comes after the features.
        rows = [
            [float(entry["value"]) for entry in hit["fields"]["_ltrlog"][0]["log"][:width]] for hit in hits
        ]
        return np.array(rows, np.float32).reshape(len(hits), width)


def logged(
    logger: Logger,
    params: Params,
    docs: Sequence[str],
    searches: Searches,
    url_params: Mapping[str, str] = {},
) -> tuple[list[str], Matrix]:
    """Those of `docs` that the index has, in the same order, and their values."""
    reply = searches.one(logger.request(docs, params), {**logger.url_params, **url_params}) if docs else None
    hits = {docs[place_of(hit)]: hit for hit in hits_of(reply or {})}
    found = [doc for doc in docs if doc in hits]
    return found, logger.values([hits[doc] for doc in found])


def among(docs: Sequence[str]) -> Json:
    return {"ids": {"values": docs}}


def _numbered(docs: Sequence[str]) -> Json:
    """A query that gives each document its place as its score, with a clause for each bit.

    To give a hit's id, the cluster would unpack the stored document, which costs as much as many features.
    """
    places = {doc: place for place, doc in enumerate(docs, 1)}
    bits = [1 << bit for bit in range(len(docs).bit_length())]
    clauses = [
        {"constant_score": {"filter": among([doc for doc in places if places[doc] & bit]), "boost": bit}}
        for bit in bits
    ]
    return {"bool": {"should": clauses}}


def _lean(query: Json, docs: Sequence[str]) -> Json:
    # Twice the size, so that an id which two indices of an alias hold cannot crowd out another.
    return {"query": query, "size": 2 * len(docs), "stored_fields": "_none_", "track_total_hits": False}
