"""The orders in which some rankers put the hits of one search."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from esltr.core.files import Json


@dataclass(slots=True)
class Rankings:
    """A document is known by its place in `hits`."""

    reply: Json
    """A reply of the cluster that has the search's total."""
    summarized: bool = False
    """Whether that reply also has the aggregations, and all else that stands beside the hits."""
    hits: list[Json] = field(default_factory=list)
    whole: set[int] = field(default_factory=set)
    """The documents whose hits have all that the search asks for, such as fields and highlights."""
    orders: dict[str, list[int]] = field(default_factory=dict)
    scores: dict[str, list[float]] = field(default_factory=dict)
    """For each place of each order."""
    tiers: Sequence[int] = ()
    """If given, every order has each document before all those of a higher tier."""
    pinned: frozenset[int] = frozenset()
    latency: dict[str, float] = field(default_factory=dict)
    """The milliseconds that each ranker would take alone, where they are known."""

    def add(self, ranker: str, hits: Sequence[Json], whole: bool) -> None:
        """Take in the hits of a request that gave them in the ranker's order."""
        # Behind an alias, an id alone may mean several documents.
        known = {(hit["_index"], hit["_id"]): doc for doc, hit in enumerate(self.hits)}
        self.orders[ranker], self.scores[ranker] = [], [hit["_score"] for hit in hits]
        for hit in hits:
            if (doc := known.get((hit["_index"], hit["_id"]))) is None:
                doc = len(self.hits)
                self.hits.append(hit)
            if whole and doc not in self.whole:
                self.hits[doc] = hit
                self.whole.add(doc)
            self.orders[ranker].append(doc)
