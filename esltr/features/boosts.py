"""Business rules that a site has written as large boosts in its query, which a model would overrule."""

from collections.abc import Iterator
from typing import Any

import orjson

from esltr.cluster.client import Cluster
from esltr.core.files import Json
from esltr.scoring.templates import KEYWORDS, Params, Template

LARGE = 10
"""A boost of this factor, up or down, outweighs most differences in how well a text matches."""
MOST_PINNED = 0.05
"""A boost for more than this share of the index, such as for all that is in stock, buries the rest."""


def proposed_rules(body: Json, params: Params, cluster: Cluster, index: str) -> dict[str, list[Json]]:
    """The filters to `pin` and `bury`, as the config's `rules` takes them."""

    def count(query: Json) -> int:
        counting = {"query": Template(query).parse(params), "size": 0, "track_total_hits": True}
        return int(cluster.search(index, counting)["hits"]["total"]["value"])

    rules: dict[str, list[Json]] = {}
    for filter, factor in _boosts(body):
        by_text = any(params[name] == params[KEYWORDS] for name in Template(filter).params)
        if by_text or not isinstance(factor, int | float) or 1 / LARGE < factor < LARGE:
            continue
        if factor < 1:
            rules.setdefault("bury", []).append(filter)
        elif count(filter) <= MOST_PINNED * count({"match_all": {}}):
            rules.setdefault("pin", []).append(filter)
        else:
            rules.setdefault("bury", []).append({"bool": {"must_not": filter}})
    return rules


def _boosts(node: Any) -> Iterator[tuple[Json, object]]:
    """Each clause that raises or lowers some of the hits, with its factor."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if key == "functions" and isinstance(value, list):
            yield from (
                (each["filter"], each.get("weight")) for each in value if len(each) == 2 and "filter" in each
            )
        elif key == "boosting" and "negative" in value:
            yield value["negative"], value.get("negative_boost")
        elif key == "should":
            for clause in value if isinstance(value, list) else [value]:
                # A small bonus buries nothing.
                yield from (found for found in _boosted(clause) if float(found[1]) > 1)
        if isinstance(value, dict | list) and key not in ("filter", "must_not", "post_filter", "params"):
            yield from _boosts(value)


def _boosted(clause: Json) -> Iterator[tuple[Json, float]]:
    """The clause without its boost, and that boost, which stands in the query or under its field."""
    filter = orjson.loads(orjson.dumps(clause))
    for kind, options in filter.items():
        for holder in (options, *options.values()):
            if isinstance(holder, dict) and isinstance(boost := holder.pop("boost", None), int | float):
                yield options["filter"] if kind == "constant_score" else filter, boost
                return
