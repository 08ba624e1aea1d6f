"""The general way to rank any search: the site's own request finds the window, which is then scored.

The request is not rewritten, so whatever it says holds: its sort, collapse, rescore, kNN or pipeline.
"""

import time
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from esltr.cluster.layout import Layout
from esltr.cluster.steps import Request, Steps, hits_of
from esltr.core.files import Json
from esltr.scoring.loggers import by_place
from esltr.scoring.model import Matrix
from esltr.scoring.named import WITH_SCORES, named_filter, named_values
from esltr.scoring.rankers import QUERY_WEIGHT, Ranker
from esltr.scoring.rankings import Rankings
from esltr.scoring.rules import PINNED_SCORE
from esltr.scoring.search import Search, post_filtered

WIDE_WINDOW = 100
_PINNED, _FREE, _BURIED = range(3)


def rank_window(
    search: Search, rankers: Mapping[str, Ranker], depth: int, reach: int, with_ids: bool
) -> Steps[Rankings]:
    """The first `depth` hits of each ranker. Rules hold among the first `reach`, which covers all windows."""
    reach = min(reach, search.layout.widest)
    rules = search.rules.filters if reach else {}
    queries: list[object] = [
        {"constant_score": {"filter": each.render(search.params)}} for each in rules.values()
    ]
    # Rankers that differ only in their windows share their scores.
    sharing = {name: each.model.name if each.model else name for name, each in rankers.items() if each.window}
    columns = {}
    for shared, name in {shared: name for name, shared in sharing.items()}.items():
        own = rankers[name].queries(search)
        columns[shared] = rankers[name], slice(len(queries), len(queries) + len(own))
        queries += own
    size = min(max(depth, reach), search.deepest)
    reply, values, took = yield from _window(search, queries, size, reach, with_ids)
    began, hits = time.perf_counter(), hits_of(reply)
    scores = {
        shared: each.score(values[:, own], search) for shared, (each, own) in columns.items() if len(values)
    }
    usual = np.array([hit["sort"][search.tiers] if "sort" in hit else hit["_score"] for hit in hits], float)
    kinds = np.full(len(hits), _FREE)
    for column, rule in reversed(list(enumerate(rules))):
        kinds[: len(values)][values[:, column] > 0] = _PINNED if rule == "pin" else _BURIED
    kinds[usual > PINNED_SCORE] = _PINNED
    tiers = _tiers(hits, search.tiers, kinds, reach)
    pinned = frozenset(np.flatnonzero(kinds == _PINNED).tolist())
    found = Rankings(reply, hits=hits, tiers=tiers.tolist(), pinned=pinned)
    for name, ranker in rankers.items():
        inside = scores.get(sharing.get(name, ""), usual[:0])[: ranker.window]
        # Lucene's ids, where they were asked for, break ties as the plugin does. Else the site's order does.
        ties = np.arange(len(hits))
        if "sort" not in search.body and hits and "sort" in hits[0]:
            ties[: len(inside)] = [hit["sort"][1] for hit in hits[: len(inside)]]
        new = np.concatenate([inside, usual[len(inside) :] * (QUERY_WEIGHT if ranker.window else 1)])
        by_score = np.concatenate([-inside, np.full(len(hits) - len(inside), np.inf)])
        order = np.lexsort((ties, by_score, tiers))[:depth]
        found.orders[name], found.scores[name] = order.tolist(), new[order].tolist()
    widest = max(rankers, key=lambda name: rankers[name].window)
    found.latency[widest] = took + 1000 * (time.perf_counter() - began)
    return found


def _window(
    search: Search, queries: Sequence[object], size: int, reach: int, with_ids: bool
) -> Steps[tuple[Json, Matrix, float]]:
    """The reply with the window, each query's value for its first `reach` hits, and the time taken."""
    layout, body = search.layout, {**search.counting, "size": size}
    # A search that gathers term statistics from all shards would change the values of the features.
    gathers = layout.shards != 1 and ("knn" in body or "search_type" in search.url_params)
    if queries and (search.piped or gathers or not layout.named_scores):
        reply = yield Request(body, search.url_params)
        values, took = yield from _values_by_id(search, hits_of(reply)[:reach], queries)
        return reply, values, reply.get("took", 0) + took
    if search.plain and layout.shards == 1:
        body["sort"] = ["_score", "_doc"]
    if not (with_ids or search.piped) and _saves_time_without_ids(search, size):
        del body["_source"]
        body |= {"stored_fields": "_none_", "seq_no_primary_term": True}
    if queries:
        reply = yield Request(
            post_filtered(body, named_filter(queries)), {**search.url_params, **WITH_SCORES}
        )
    else:
        reply = yield Request(body, search.url_params)
    return reply, named_values(hits_of(reply)[:reach], range(len(queries))), reply.get("took", 0)


def _saves_time_without_ids(search: Search, size: int) -> bool:
    """To give a hit's id, the cluster unpacks the stored document, which costs more than all its features.

    A sequence number is nearly free, but other shards use the same ones. There a hit is known by its number
    and its score together, which a rescore of fewer hits would change.
    """
    shards = search.layout.shards
    if not shards or (shards > 1 and "rescore" in search.body):
        return False
    return size > max(2 * shards * search.size, WIDE_WINDOW)


def _values_by_id(
    search: Search, hits: Sequence[Json], queries: Sequence[object]
) -> Steps[tuple[Matrix, float]]:
    """Each query's value for each of these hits, from requests that hold nothing of the site's."""
    values, took = np.zeros((len(hits), len(queries)), np.float32), 0.0
    docs, rows = (
        list({hit["_id"]: 0 for hit in hits}),
        {(h["_index"], h["_id"]): n for n, h in enumerate(hits)},
    )
    same: Json = {key: search.body[key] for key in ("pit", "runtime_mappings") if key in search.body}
    same["size"] = min(2 * len(docs), search.layout.deepest)
    unpiped = {"search_pipeline": "_none"} if search.layout.pipeline else {}
    if docs and search.layout.named_scores:
        reply = yield Request(by_place(docs, named_filter(queries), Layout()) | same, unpiped | WITH_SCORES)
        found = hits_of(reply)
        for hit, row in zip(found, named_values(found, range(len(queries))), strict=True):
            if (at := rows.get((hit["_index"], docs[int(hit["_score"]) - 1]))) is not None:
                values[at] = row
        return values, reply.get("took", 0)
    for column, query in enumerate(queries if docs else ()):
        scored = {"bool": {"filter": {"ids": {"values": docs}}, "must": query}}
        reply = yield Request({"query": scored, "_source": False, "track_total_hits": False} | same, unpiped)
        took += reply.get("took", 0)
        for hit in hits_of(reply):
            if (at := rows.get((hit["_index"], hit["_id"]))) is not None:
                values[at, column] = hit["_score"]
    return values, took


def _tiers(hits: Sequence[Json], sort_keys: int, kinds: np.ndarray, reach: int) -> np.ndarray:
    """A number for each hit, such that no ranker may put it before a hit with a lower one.

    First come the site's sort keys, then the rules. Each pinned hit has a tier of its own, as has each hit
    beyond the reach of the rules.
    """
    places, by_sort = np.arange(len(hits)), np.zeros(len(hits), int)
    if sort_keys:
        keys = [hit["sort"][:sort_keys] for hit in hits]
        by_sort[1:] = np.cumsum([one != other for one, other in pairwise(keys)])
    kinds = np.where(places < reach, kinds, _BURIED + 1)
    alone = np.where((kinds == _PINNED) | (places >= reach), places, 0)
    tiers: np.ndarray = (by_sort * (_BURIED + 2) + kinds) * len(hits) + alone
    return tiers
