"""The facts of an index and its server that decide how a search can be ranked."""

from collections.abc import Sequence
from dataclasses import dataclass

from esltr.cluster.client import Cluster, path_of
from esltr.core.files import Json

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
    id_field: str | None = None
    """The field by which the site and its logs know a document, where that is not `_id`."""

    def among(self, docs: Sequence[str]) -> Json:
        """A query for the documents that the site knows by these ids."""
        return {"terms": {self.id_field: docs}} if self.id_field else {"ids": {"values": docs}}

    @property
    def asking_for_ids(self) -> Json:
        """What a search has to ask for, so that `doc_of` can read its hits."""
        return {"docvalue_fields": [self.id_field]} if self.id_field else {}

    def doc_of(self, hit: Json) -> str | None:
        """The id by which the site knows a hit. One that lacks the `id_field` goes by its `_id`."""
        own = self.id_field and hit.get("fields", {}).get(self.id_field)
        return str(own[0]) if own else hit.get("_id")


def layout_of(cluster: Cluster, index: str, id_field: str | None = None) -> Layout:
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
        id_field,
    )
