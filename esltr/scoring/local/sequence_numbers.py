"""Ranking a wide window without its documents' ids, and finding the ids of the best few afterwards.

To give a hit's id, the cluster decompresses the stored document, which costs several times as much as all
its features. A hit's sequence number is nearly free, and can be searched for. It is unique only within a
shard, so a hit is known by its number and its score together.
"""

from collections.abc import Sequence
from math import isclose

from esltr.cluster.steps import Steps, hits_for
from esltr.core.files import Json
from esltr.scoring.rankers import filtered

ROUNDING = 1e-5
WIDE_WINDOW = 100


def saves_time(window: int, depth: int) -> bool:
    """Whether the window is so wide that a second request takes less time than all its ids would."""
    return window > max(2 * depth, WIDE_WINDOW)


def without_ids(request: Json) -> Json:
    """The same request, with sequence numbers in place of ids."""
    rest = {key: value for key, value in request.items() if key != "_source"}
    return {**rest, "stored_fields": "_none_", "seq_no_primary_term": True}


def look_up(body: Json, best: Sequence[Json]) -> Steps[list[Json] | None]:
    """The hits of the search `body` that these hits without ids stand for. None if that is in any doubt."""
    if not best:
        return []
    room = 2 * len(best) + 10  # other shards may have hits with the same numbers
    request = filtered(body, {"terms": {"_seq_no": [hit["_seq_no"] for hit in best]}})
    lowest = min(hit["sort"][0] for hit in best) * (1 - ROUNDING)
    found = yield from hits_for({**request, "min_score": lowest, "seq_no_primary_term": True, "size": room})
    by_number: dict[int, list[Json]] = {}
    for each in found:
        by_number.setdefault(each["_seq_no"], []).append(each)
    unasked, hits = () if body.get("seq_no_primary_term") else ("_seq_no", "_primary_term"), []
    for hit in best:
        candidates = by_number.get(hit["_seq_no"], [])
        same = [each for each in candidates if isclose(each["_score"], hit["sort"][0], rel_tol=ROUNDING)]
        if len(same) != 1 or len(found) >= room:
            return None
        candidates.remove(same[0])
        hits.append(
            {key: value for key, value in same[0].items() if key not in unasked} | {"_score": hit["_score"]}
        )
    return hits
