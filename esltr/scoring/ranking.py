"""Running rankers on the cluster, outside the gateway."""

from collections.abc import Sequence
from dataclasses import dataclass

from esltr.cluster.batches import Searches, Send
from esltr.core import progress
from esltr.core.files import Json
from esltr.scoring import nameless
from esltr.scoring.rankers import LocalRanker, Ranker, hits_of
from esltr.scoring.templates import Params, SiteQuery


@dataclass(frozen=True)
class Ranking:
    """How to get a ranker's first `depth` hits: a request, and then any others that its reply calls for."""

    ranker: Ranker
    depth: int
    site: SiteQuery

    def request(self, params: Params) -> Json:
        return nameless.request(self._named(params)) if self._nameless else self._named(params)

    def hits(self, params: Params, reply: Json | None, send: Send) -> list[Json] | None:
        """A search too long for the model gets BM25's, as in the gateway; one too long for BM25 gets None."""
        ranker, body = self.ranker, self.site.body(params)
        if reply is None:
            plain = send(Ranker().request(body, params, self.depth), {})
            return None if plain is None else hits_of(plain)
        if not (self._nameless and isinstance(ranker, LocalRanker) and hits_of(reply)):
            return ranker.hits(reply, self.depth)
        best, scores = zip(*ranker.scored(reply, self.depth), strict=True)
        if found := nameless.identified(best, hits_of(send(nameless.lookup(body, best), {}) or {})):
            return [{"_id": hit["_id"], "_score": score} for hit, score in zip(found, scores, strict=True)]
        return ranker.hits(send(self._named(params), ranker.url_params) or {}, self.depth)

    def _named(self, params: Params) -> Json:
        return self.ranker.request(self.site.body(params), params, self.depth)

    @property
    def _nameless(self) -> bool:
        return isinstance(self.ranker, LocalRanker) and nameless.pays(self.ranker.window, self.depth)


def rank(
    ranker: Ranker,
    asked: Sequence[Params],
    depth: int,
    site: SiteQuery,
    searches: Searches,
    advance: progress.Advance | None = None,
) -> list[list[Json] | None]:
    """The first `depth` hits of each search, or None where it has more words than the cluster takes."""
    ranking = Ranking(ranker, depth, site)

    def read(params: Params, reply: Json | None) -> list[Json] | None:
        if advance:
            advance(1)
        return ranking.hits(params, reply, searches.one)

    with searches.each(asked, ranking.request, read, ranker.url_params) as found:
        return list(found)
