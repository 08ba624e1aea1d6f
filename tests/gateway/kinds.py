"""Requests as sites send them, made at random from the parts that a real request has."""

from dataclasses import dataclass, field

from tests.gateway.shop import STARS

PINS = ("041", "007")


def text(keywords):
    return {"match": {"title": {"query": keywords, "_name": "text"}}}


QUERIES = {
    "match": text,
    "filtered": lambda words: {"bool": {"must": text(words), "filter": {"range": {"cost": {"gte": 20}}}}},
    "constant": lambda words: {"constant_score": {"filter": text(words)}},
    "boosted": lambda words: {
        "function_score": {"query": text(words), "field_value_factor": {"field": "cost", "modifier": "ln2p"}}
    },
    # What Elasticsearch makes of a `pinned` query.
    "pinned": lambda words: {
        "dis_max": {
            "queries": [
                *(
                    {
                        "constant_score": {
                            "filter": {"ids": {"values": [doc]}},
                            "boost": 1.7014124e38 + n * 1e32,
                        }
                    }
                    for n, doc in enumerate(PINS)
                ),
                text(words),
            ]
        }
    },
}
RAISE_OAK = {"window_size": 300, "query": {"rescore_query": {"match": {"title": "oak"}}}}
NEAR = {"field": "shape", "query_vector": [3, 1], "num_candidates": 200}

ORDERS = {
    "plain": {},
    "by score": {"sort": ["_score"]},
    "tie-break": {"sort": [{"_score": {"order": "desc"}}, {"cost": "asc"}]},
    "tiers": {"sort": [{"colour": "desc"}, "_score", "cost"]},
    "two tiers": {"sort": [{"colour": "asc", "shelf": {"order": "desc"}}, "_score"], "track_scores": True},
    "collapse": {"collapse": {"field": "series"}},
    "inner hits": {
        "collapse": {"field": "series", "inner_hits": {"name": "all", "size": 4, "sort": ["cost"]}}
    },
    "collapse in tiers": {"collapse": {"field": "series"}, "sort": [{"colour": "desc"}, "_score", "cost"]},
    "rescore": {"rescore": RAISE_OAK},
    "rescores": {"rescore": [RAISE_OAK, {**RAISE_OAK, "window_size": 12}]},
}
ORDERS_OF = {
    "elasticsearch": {"knn": {"knn": {**NEAR, "k": 30}}},
    "opensearch": {
        "pipeline": {
            "search_pipeline": {
                "request_processors": [{"filter_query": {"query": {"range": {"cost": {"lt": 170}}}}}]
            }
        }
    },
}
DETAILS = [
    {"highlight": {"fields": {"title": {}}}},
    {"_source": ["colour"], "docvalue_fields": ["cost"]},
    {"fields": ["title"], "version": True, "seq_no_primary_term": True},
    {
        "aggs": {
            "colours": {"terms": {"field": "colour"}},
            "best": {"top_hits": {"size": 2, "sort": ["cost"]}},
        }
    },
    {"post_filter": {"range": {"cost": {"lt": 180, "_name": "cheap"}}}},
    {"track_total_hits": 25},
    {"track_total_hits": False},
    {"suggest": {"words": {"text": "lmap", "term": {"field": "title"}}}},
    {"stats": ["shop"], "timeout": "20s"},
    {"ext": {}},
]
URL_PARAMS = [
    {"search_type": "dfs_query_then_fetch"},
    {"typed_keys": "true", "search_type": "query_then_fetch", "batched_reduce_size": "512"}
    | {"max_concurrent_shard_requests": "5", "expand_wildcards": "open", "ignore_unavailable": "false"},
    {"include_named_queries_score": "true"},
    {"request_cache": "false", "preference": "mine"},
    {"error_trace": "true", "human": "true"},
]
NOT_BY_RELEVANCE = [
    {"sort": [{"cost": "desc"}]},
    {"sort": [{"_score": "asc"}, "cost"]},
    {"size": 0},
    {"from": 10_000},
    {"from": -1},
    {"nonsense": 1},
    {"sort": 7},
    {"collapse": {}},
    {"collapse": {"field": "title"}},
    {"retriever": []},
    {"rescore": RAISE_OAK, "sort": ["colour", "_score"]},
]


@dataclass
class Kind:
    keywords: str
    query: str
    order: str
    body: dict
    url_params: dict = field(default_factory=dict)

    @property
    def tiers(self):
        return {"tiers": 1, "collapse in tiers": 1, "two tiers": 2}.get(self.order, 0)

    def expected(self, hits, window):
        """The ids of the site's own hits in the model's order, which is by stars."""

        def key(place):
            hit = hits[place]
            tier = [each.get("sort", [])[: self.tiers] for each in hits].index(
                hit.get("sort", [])[: self.tiers]
            )
            if self.query == "pinned" and hit["_id"] in PINS:
                return tier, 0, place
            return (tier, 1, -STARS[hit["_id"]]) if place < window else (tier, 2, place)

        return [hits[place]["_id"] for place in sorted(range(len(hits)), key=key)]


def kinds(chance, count, engine):
    """Each order comes in turn, and all else is drawn."""
    orders = {**ORDERS, **ORDERS_OF[engine]}
    for number in range(count):
        order, keywords = list(orders)[number % len(orders)], chance.choice(["lamp", "chair oak", "brass"])
        query = chance.choice(list(QUERIES))
        body = {"query": QUERIES[query](keywords), **orders[order]}
        for details in chance.sample(DETAILS, chance.randint(0, 4)):
            body |= details
        yield Kind(keywords, query, order, body, chance.choice([{}] * 4 + URL_PARAMS))
