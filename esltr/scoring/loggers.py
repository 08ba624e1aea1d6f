"""Feature logging: the values of some features for given queries and documents."""

from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Protocol

from esltr.cluster.layout import Layout
from esltr.cluster.steps import Steps, hits_for
from esltr.core.errors import ClusterError
from esltr.core.files import Json
from esltr.scoring.model import Matrix
from esltr.scoring.templates import Params

type Pairs = tuple[Params, Sequence[str]]
"""A query's parameters, and the documents to log for it."""


class Logger(Protocol):
    """Builds the request for feature values, and reads its reply."""

    @property
    def url_params(self) -> Mapping[str, str]: ...

    @property
    def most_queries(self) -> int:
        """The most queries that one request can hold."""

    def request(self, docs: Sequence[str], queries: Sequence[Params], layout: Layout) -> Json:
        """A request that `by_place` has made."""

    def values(self, hits: Sequence[Json], query: int) -> Matrix:
        """The hits' values for the request's query with this number."""


def log_values(
    logger: Logger, queries: Sequence[Pairs], layout: Layout
) -> Steps[list[tuple[list[str], Matrix]]]:
    """For each query: those of its documents that the index has, and their values."""
    docs, hits = dict.fromkeys(doc for _, own in queries for doc in own), dict[str, Json]()
    for some in batched(docs, max(1, layout.deepest // 2), strict=False):
        request = logger.request(some, [params for params, _ in queries], layout)
        for hit in (yield from hits_for(request, logger.url_params)):
            if hits.setdefault(doc := some[int(hit["_score"]) - 1], hit) is not hit:
                raise ClusterError(
                    f"two documents in the index have the id '{doc}', so a click names neither"
                )
    found = [[doc for doc in own if doc in hits] for _, own in queries]
    return [(own, logger.values([hits[doc] for doc in own], at)) for at, own in enumerate(found)]


def by_place(docs: Sequence[str], filters: object, layout: Layout) -> Json:
    """A search that finds each document with its place in `docs` as its score, by a clause for each bit.

    To give a hit's id, the cluster would unpack the stored document, which costs as much as many features.
    """
    bits = [1 << bit for bit in range(len(docs).bit_length())]
    with_bit = {bit: [doc for place, doc in enumerate(docs, 1) if place & bit] for bit in bits}
    clauses = [{"constant_score": {"filter": layout.among(with_bit[bit]), "boost": bit}} for bit in bits]
    query = {"bool": {"must": {"bool": {"should": clauses}}, "filter": filters}}
    # The size is doubled, so that an id which two indices of an alias hold cannot crowd out another.
    return {"query": query, "size": 2 * len(docs), "stored_fields": "_none_", "track_total_hits": False}
