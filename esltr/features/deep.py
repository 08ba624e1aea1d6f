"""Documents from deep in BM25's ranking.

A click log shows only the first page. A model that has seen nothing else does not know what a poor match
looks like, and at window 1024 it ranks worse than BM25.
"""

from random import Random

import orjson
import pyarrow as pa

from esltr.cluster.steps import Steps, hits_for, unless_too_long
from esltr.core import progress
from esltr.core.files import Json, digest
from esltr.features.cache import keys_of
from esltr.features.fetching import Source
from esltr.scoring.page import ranked_hits
from esltr.scoring.rankers import Ranker

FIRST_PAGES, LEAST_DEPTH = 20, 1024
"""Samples come from below the first pages. Even a narrow window gains by samples from this deep."""

_DOCS = pa.list_(pa.string())


def sample_deep(queries: pa.Table, count: int, window: int, seed: int, source: Source) -> pa.Array:
    """For each `query` and `params`, up to `count` documents drawn evenly from deep in its ranking."""
    site, keys = source.site, keys_of(queries, "query", "params")
    layout = source.searches.layout
    deepest = min(max(window, LEAST_DEPTH), layout.widest)
    column = digest("deep", site.request.text, site.defaults, count, deepest, seed)
    samples: list[list[str] | None] = [None if count else []] * len(queries)
    for positions, stored in source.cache.find(keys, [column]):
        for position, docs in zip(positions.to_pylist(), stored[column].to_pylist(), strict=True):
            samples[position] = docs
    lacking = [position for position, docs in enumerate(samples) if docs is None]

    def draw(row: Json) -> Steps[list[str]]:
        search = site.search(site.params(row["query"], orjson.loads(row["params"])), layout)
        chance = int(digest(seed, row["query"])[:7], 16)
        if search.plain:
            hits = yield from unless_too_long(hits_for(search.body | _random_hits(count, deepest, chance)))
            return [str(layout.doc_of(hit)) for hit in hits or () if hit["_score"] > 0]
        (hits,) = (yield from unless_too_long(ranked_hits(search, [Ranker()], deepest))) or [[]]
        below = hits[FIRST_PAGES:]
        return [hit["_id"] for hit in Random(chance).sample(below, min(count, len(below)))]

    def table_of(positions: list[int]) -> pa.Table:
        drawn = pa.array([samples[position] for position in positions], _DOCS)
        return pa.table({"key": keys.take(positions), column: drawn})

    rows = queries.select(["query", "params"]).take(pa.array(lacking, pa.int64())).to_pylist()
    with (
        progress.task("Sampling deep candidates", len(lacking)) as advance,
        source.cache.adding(table_of) as add,
        source.searches.each(list(map(draw, rows)), deepest) as draws,
    ):
        for position, docs in zip(lacking, draws, strict=True):
            samples[position] = docs
            add(position)
            advance(1)
    return pa.array(samples, _DOCS)


def _random_hits(count: int, deepest: int, seed: int) -> Json:
    """The cluster draws, so that only the sample is fetched: the top ranks score 0, the rest at random."""
    zero = {"constant_score": {"filter": {"match_all": {}}, "boost": 0}}
    chance = {"function_score": {"random_score": {"seed": seed, "field": "_seq_no"}}}
    return {
        "size": count,
        "rescore": [
            {
                "window_size": min(FIRST_PAGES, deepest),
                "query": {"rescore_query": zero, "score_mode": "multiply"},
            },
            # Every score above 0 becomes 1.
            {
                "window_size": deepest,
                "query": {"rescore_query": {"match_all": {}}, "query_weight": 1e9, "score_mode": "min"},
            },
            {"window_size": deepest, "query": {"rescore_query": chance, "score_mode": "multiply"}},
        ],
    }
