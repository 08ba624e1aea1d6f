"""Feature values from the cluster into the cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from esltr.cluster.batches import Searches
from esltr.cluster.layout import Layout
from esltr.cluster.steps import Steps, unless_too_long
from esltr.core import progress
from esltr.core.errors import ClusterError, EsltrError
from esltr.features.cache import Cache
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.loggers import Logger, log_values
from esltr.scoring.model import Matrix
from esltr.scoring.named import MOST_QUERIES
from esltr.scoring.scorer import Scorer
from esltr.scoring.site import Site
from esltr.scoring.templates import KEYWORDS, Params

DOCS_SHARED = 200
"""The most documents of a search that holds several queries."""


@dataclass(frozen=True)
class Source:
    """Where values come from."""

    searches: Searches
    scorer: Scorer
    site: Site
    cache: Cache
    tag: str = ""
    """Tells apart workers that log at the same time."""


@dataclass(frozen=True)
class Lookup:
    """One query, and the documents whose values are wanted for it."""

    params: Params
    docs: list[str]
    keys: list[str]
    """Each document's row in the cache."""


def fetch(lookups: list[Lookup], features: FeatureSet, wanted: dict[str, str], source: Source) -> bool:
    """Put the values in the cache, and say whether any came. `wanted` gives each cache column's feature."""

    def table_of(answers: list[tuple[Lookup, Matrix]]) -> pa.Table:
        keys = pa.array([key for lookup, _ in answers for key in lookup.keys], pa.large_string())
        by_name = dict(zip(features.names, np.concatenate([values for _, values in answers]).T, strict=True))
        return pa.table({"key": keys} | {column: by_name[name] for column, name in wanted.items()})

    done, answered = 0, False
    try:
        with (
            progress.task("Logging features", len(lookups)) as advance,
            source.cache.adding(table_of) as add,
            _logged(lookups, features, source) as each,
        ):
            for lookup, values in zip(lookups, each, strict=True):
                if values is not None:
                    add((lookup, values))
                    answered = True
                done += 1
                advance(1)
    except ClusterError as error:
        suspects = lookups[done : done + source.searches.settings.batch * MOST_QUERIES]
        raise _culprit(suspects, features, source, error) from None
    return answered


def _culprit(
    lookups: Sequence[Lookup], features: FeatureSet, source: Source, refusal: ClusterError
) -> EsltrError:
    """The cluster does not say which feature it refuses, or for which query, so each is tried alone."""
    for feature in features if refusal.status in (400, 500) else ():
        alone = features.only([feature.name])
        if error := _refusal(lookups, alone, source):
            refused = (lookup for lookup in lookups if alone.params and _refusal([lookup], alone, source))
            return feature.refused(error, next((str(lookup.params[KEYWORDS]) for lookup in refused), None))
    return refusal


def _refusal(lookups: Sequence[Lookup], features: FeatureSet, source: Source) -> ClusterError | None:
    try:
        with _logged(lookups, features, source) as each:
            list(each)
    except ClusterError as error:
        return error
    return None


@contextmanager
def _logged(
    lookups: Sequence[Lookup], features: FeatureSet, source: Source
) -> Iterator[Iterator[Matrix | None]]:
    searches = source.searches
    with source.scorer.logger(features, source.tag) as logger:
        # In an `_msearch` sharing gains nothing. Under a rate limit, a search stays as light as is expected.
        shared = searches.one_by_one(logger.url_params) and not searches.settings.rate
        work = [
            _values(logger, features, some, searches.layout)
            for some in _groups(lookups, logger.most_queries if shared else 1)
        ]
        with searches.each(work, max((len(lookup.docs) for lookup in lookups), default=1)) as each:
            yield chain.from_iterable(each)


def _groups(lookups: Sequence[Lookup], most: int) -> list[list[Lookup]]:
    """The queries in groups that each share one search."""
    groups = list[list[Lookup]]()
    for lookup in lookups:
        if (
            groups
            and len(last := groups[-1]) < most
            and sum(len(each.docs) for each in (*last, lookup)) <= DOCS_SHARED
        ):
            last.append(lookup)
        else:
            groups.append([lookup])
    return groups


def _values(
    logger: Logger, features: FeatureSet, lookups: list[Lookup], layout: Layout
) -> Steps[list[Matrix | None]]:
    """For each query: None if it is too long, and else a row for each document, with NaN if that is gone."""
    logged = yield from unless_too_long(
        log_values(logger, [(lookup.params, lookup.docs) for lookup in lookups], layout)
    )
    rows: list[Matrix | None] = []
    for at, lookup in enumerate(lookups):
        if logged is None:
            rows += (yield from _values(logger, features, [lookup], layout)) if lookups[1:] else [None]
            continue
        docs, found = logged[at]
        if not np.isfinite(found).all():
            row, column = np.argwhere(~np.isfinite(found))[0]
            raise features.features[column].error(
                f"it gives {found[row, column]} for the document '{docs[row]}', which no model can "
                "use. If it divides, add 1 to the divisor"
            )
        values, held = np.full((len(lookup.docs), len(features)), np.nan, np.float32), set(docs)
        values[[doc in held for doc in lookup.docs]] = found
        rows.append(values)
    return rows
