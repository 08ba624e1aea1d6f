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
        request = self._with_ids(self.ranker, params)
        return nameless.request(request) if self._wide else request

    def hits(self, params: Params, reply: Json | None, send: Send) -> list[Json] | None:
        """A search too long for the model gets BM25's, as in the gateway; one too long for BM25 gets None."""
        if reply is None:
            plain = send(self._with_ids(Ranker(), params), {})
            return None if plain is None else hits_of(plain)
        if self._wide and hits_of(reply):
            best, scores = zip(*self._wide.scored(reply, self.depth), strict=True)
            looked_up = send(nameless.lookup(self.site.body(params), best), {})
            if found := nameless.identified(best, hits_of(looked_up or {})):
                scored = zip(found, scores, strict=True)
                return [{"_id": hit["_id"], "_score": score} for hit, score in scored]
            reply = send(self._with_ids(self.ranker, params), self.ranker.url_params) or {}
        return self.ranker.hits(reply, self.depth)

    def _with_ids(self, ranker: Ranker, params: Params) -> Json:
        return ranker.request(self.site.body(params), params, self.depth)

    @property
    def _wide(self) -> LocalRanker | None:
        """The ranker, if its window is to be ranked without ids."""
        if isinstance(self.ranker, LocalRanker) and nameless.pays(self.ranker.window, self.depth):
            return self.ranker
        return None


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
