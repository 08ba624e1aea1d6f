"""The facts of an index and its server that decide how a search can be ranked."""

from dataclasses import dataclass

from esltr.cluster.client import Cluster, path_of

USUAL_LIMIT = 10_000
_SETTINGS = "index.number_of_shards,index.max_re*_window,index.search.default_pipeline"


@dataclass(frozen=True)
class Layout:
    named_scores: bool = True
    """Whether the server can report the score of each named query in a search."""
    shards: int | None = None
    """The number in all the indices of an alias. None where the cluster hides its settings."""
    deepest: int = USUAL_LIMIT
    """The most hits that one search may reach."""
    widest: int = USUAL_LIMIT
    """The widest window that can be rescored."""
    pipeline: bool = False
    """Whether a search pipeline of OpenSearch sees every search."""


def layout_of(cluster: Cluster, index: str) -> Layout:
    path, flat = path_of(index, "_settings", _SETTINGS), {"flat_settings": "true"}
    listed = cluster.request("GET", path, params=flat, allow=(403, 404, 410)) or {}
    indices = [each["settings"] for each in listed.values()] or [{}]
    deepest = min(int(each.get("index.max_result_window", USUAL_LIMIT)) for each in indices)
    return Layout(
        cluster.server.named_scores,
        sum(int(each.get("index.number_of_shards", 0)) for each in indices) or None,
        deepest,
        min(deepest, *(int(each.get("index.max_rescore_window", deepest)) for each in indices)),
        any(each.get("index.search.default_pipeline", "_none") != "_none" for each in indices),
    )
