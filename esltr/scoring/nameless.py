"""Ranking a wide window without its documents' ids, and finding the ids of the best few afterwards.

To give a hit's id, the cluster decompresses the stored document, which costs several times as much as all
its features. A hit's sequence number is nearly free, and can be searched for. It is unique only within a
shard, so a hit is known by its number and its score together.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import isclose

from esltr.core.files import Json

ROUNDING = 1e-5
WIDE = 100


def pays(window: int, depth: int) -> bool:
    """Whether the ids that it spares are worth a second request."""
    return window > max(2 * depth, WIDE)


def request(ranking: Json) -> Json:
    """A request that is sorted by score, with sequence numbers in place of ids."""
    rest = {key: value for key, value in ranking.items() if key != "_source"}
    return {**rest, "stored_fields": "_none_", "seq_no_primary_term": True}


def lookup(body: Json, best: Sequence[Json]) -> Json:
    """The search `body`, for those of its hits that may be the nameless ones."""
    numbers = {"terms": {"_seq_no": [hit["_seq_no"] for hit in best]}}
    return {
        **body,
        "query": {"bool": {"must": body.get("query", {"match_all": {}}), "filter": numbers}},
        "min_score": min(hit["sort"][0] for hit in best) * (1 - ROUNDING),
        "seq_no_primary_term": True,
        "size": _room(best),
    }


def identified(best: Sequence[Json], found: Sequence[Json]) -> list[Json] | None:
    """For each nameless hit, the one that `lookup` found. None if that is in any doubt."""
    by_number = defaultdict(list)
    for hit in found:
        by_number[hit["_seq_no"]].append(hit)
    matches = [
        [
            each
            for each in by_number[hit["_seq_no"]]
            if isclose(each["_score"], hit["sort"][0], rel_tol=ROUNDING)
        ]
        for hit in best
    ]
    if len(found) >= _room(best) or any(len(each) != 1 for each in matches):
        return None
    hits = [hit for (hit,) in matches]
    return hits if len(set(map(id, hits))) == len(hits) else None


def _room(best: Sequence[Json]) -> int:
    """With room for other shards' hits of the same numbers."""
    return 2 * len(best) + 10
