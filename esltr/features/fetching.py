"""Feature values from the cluster into the cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from esltr.cluster.batches import Searches
from esltr.core import progress
from esltr.core.errors import ClusterError, EsltrError
from esltr.core.files import Json
from esltr.features.cache import Cache
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.loggers import MOST_TURNS, Logger, place_of
from esltr.scoring.model import Matrix
from esltr.scoring.rankers import hits_of
from esltr.scoring.scorers import Scorer
from esltr.scoring.templates import KEYWORDS, Params, SiteQuery

DOCS_SHARED = 200
"""The most documents of a search that holds several queries."""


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
class Ask:
    params: Params
    docs: list[str]
    keys: list[str]
    """Each document's row in the cache."""


def fetch(asks: list[Ask], features: FeatureSet, wanted: dict[str, str], source: Source) -> bool:
    """Whether the cluster answered any. `wanted` gives the feature of each column in the cache."""

    def table_of(answers: list[tuple[Ask, Matrix]]) -> pa.Table:
        keys = pa.array([key for ask, _ in answers for key in ask.keys], pa.large_string())
        by_name = dict(zip(features.names, np.concatenate([values for _, values in answers]).T, strict=True))
        return pa.table({"key": keys} | {column: by_name[name] for column, name in wanted.items()})

    done, answered = 0, False
    try:
        with (
            progress.task("Logging features", len(asks)) as advance,
            source.cache.adding(table_of) as add,
            _logged(asks, features, source) as each,
        ):
            for ask, values in zip(asks, each, strict=True):
                if values is not None:
                    add((ask, values))
                    answered = True
                done += 1
                advance(1)
    except ClusterError as error:
        suspects = asks[done : done + max(source.searches.settings.batch, MOST_TURNS)]
        raise _culprit(suspects, features, source, error) from None
    return answered


def _culprit(asks: Sequence[Ask], features: FeatureSet, source: Source, refusal: ClusterError) -> EsltrError:
    """The cluster does not say which feature it refuses, or for which query, so each is tried alone."""
    for feature in features if refusal.status in (400, 500) else ():
        alone = features.only([feature.name])
        if error := _refusal(asks, alone, source):
            refused = (ask for ask in asks if alone.params and _refusal([ask], alone, source))
            return feature.refused(error, next((str(ask.params[KEYWORDS]) for ask in refused), None))
    return refusal


def _refusal(asks: Sequence[Ask], features: FeatureSet, source: Source) -> ClusterError | None:
    try:
        with _logged(asks, features, source) as each:
            list(each)
    except ClusterError as error:
        return error
    return None


@contextmanager
def _logged(asks: Sequence[Ask], features: FeatureSet, source: Source) -> Iterator[Iterator[Matrix | None]]:
    searches = source.searches
    with source.scorer.logger(features, source.tag) as logger:
        # In an `_msearch` sharing gains nothing. Under a rate limit, a search stays as light as is expected.
        shared = searches.one_by_one(logger.url_params) and not searches.settings.rate
        lots = _lots(asks, logger.room if shared else 1)
        reader = _Reader(logger, features, searches)
        with searches.each(lots, reader.request, reader.read, logger.url_params) as each:
            yield chain.from_iterable(each)


def _lots(asks: Sequence[Ask], room: int) -> list[list[Ask]]:
    lots = list[list[Ask]]()
    for ask in asks:
        if lots and len(lots[-1]) < room and sum(len(each.docs) for each in (*lots[-1], ask)) <= DOCS_SHARED:
            lots[-1].append(ask)
        else:
            lots.append([ask])
    return lots


@dataclass(frozen=True)
class _Reader:
    """One search for a lot of queries."""

    logger: Logger
    features: FeatureSet
    searches: Searches

    def request(self, lot: list[Ask]) -> Json:
        return self.logger.request(_docs_of(lot), *(ask.params for ask in lot))

    def read(self, lot: list[Ask], reply: Json | None) -> list[Matrix | None]:
        """For each query: None if it is too long, else a row for each document, NaN if it is gone."""
        if reply is None:
            return [self._alone(ask) for ask in lot] if lot[1:] else [None]
        docs, hits = _docs_of(lot), dict[str, Json]()
        for hit in hits_of(reply):
            if hits.setdefault(doc := docs[place_of(hit)], hit) is not hit:
                raise ClusterError(
                    f"two documents in {self.searches.index} have the id '{doc}', so a click names neither"
                )
        return [self._values(ask.docs, hits, turn) for turn, ask in enumerate(lot)]

    def _alone(self, ask: Ask) -> Matrix | None:
        return self.read([ask], self.searches.one(self.request([ask]), self.logger.url_params))[0]

    def _values(self, docs: list[str], hits: dict[str, Json], turn: int) -> Matrix:
        held = [place for place, doc in enumerate(docs) if doc in hits]
        found = self.logger.values([hits[docs[place]] for place in held], turn)
        if not np.isfinite(found).all():
            row, column = np.argwhere(~np.isfinite(found))[0]
            raise self.features.features[column].error(
                f"it gives {found[row, column]} for the document '{docs[held[row]]}', which no model can "
                "use. If it divides, add 1 to the divisor"
            )
        values = np.full((len(docs), len(self.features)), np.nan, np.float32)
        values[held] = found
        return values


def _docs_of(lot: list[Ask]) -> list[str]:
    return list(dict.fromkeys(doc for ask in lot for doc in ask.docs))
