"""The plugin's store of feature sets and models."""

import re
from typing import Literal

from esltr.cluster.client import Cluster, path_of
from esltr.core.errors import ClusterError
from esltr.core.files import Json

type Kind = Literal["featureset", "model"]

_DEFAULT_CACHE_BYTES = 10 * 2**20
_UNITS = {"b": 0, "k": 10, "m": 20, "g": 30}


class Store:
    """`name` is None for the default store. A store is made when something is first put in it."""

    def __init__(self, cluster: Cluster, name: str | None = None):
        if not cluster.server.plugin:
            raise ClusterError(
                f"{cluster.server} at {cluster.endpoint} lacks the Learning to Rank plugin. "
                "Install it; until then, `scorer: local` in esltr.yaml runs all but `featureset` without it"
            )
        self.cluster, self.name = cluster, name
        self._root = path_of("_ltr", name) if name else "/_ltr"

    def __str__(self) -> str:
        return f"the store '{self.name}'" if self.name else "the default store"

    def featuresets(self) -> dict[str, list[str]]:
        """The names of each set's features."""
        params = {"size": "10000", "filter_path": "hits.hits._source.name,hits.hits._source.*.features.name"}
        reply = self.cluster.request("GET", f"{self._root}/_featureset", params=params, allow=(404,)) or {}
        stored = {hit["_source"]["name"]: hit["_source"] for hit in reply.get("hits", {}).get("hits", ())}
        return {
            name: [feature["name"] for feature in stored[name].get("featureset", {}).get("features", ())]
            for name in sorted(stored)
            # A search finds a deleted set until the store's next refresh.
            if self.has("featureset", name)
        }

    def models(self) -> list[str]:
        params = {"size": "10000", "filter_path": "hits.hits._source.name"}
        reply = self.cluster.request("GET", f"{self._root}/_model", params=params, allow=(403, 404)) or {}
        return sorted(hit["_source"]["name"] for hit in reply.get("hits", {}).get("hits", ()))

    def has(self, kind: Kind, name: str) -> bool:
        reply = self.cluster.request(
            "GET", self._path(kind, name), params={"filter_path": "found"}, allow=(404,)
        )
        return bool(reply)

    def get(self, kind: Kind, name: str) -> Json | None:
        reply = self.cluster.request("GET", self._path(kind, name), allow=(404,))
        return reply["_source"][kind] if reply else None

    def delete(self, kind: Kind, name: str) -> bool:
        """Whether it was there."""
        return self.cluster.request("DELETE", self._path(kind, name), allow=(404,)) is not None

    def create(self, kind: Kind, content: Json, validation: Json) -> None:
        """Add something whose name is made from its content, so that finding it there already is success.

        The plugin first runs it with `validation`'s `index` and `params`.
        """
        self._open()
        body = {kind: content, "validation": validation}
        self.cluster.request("PUT", self._path(kind, content["name"]), body, allow=(409,))

    def replace_featureset(self, content: Json, validation: Json) -> None:
        self._open()
        body = {"featureset": content, "validation": validation}
        self.cluster.request("POST", self._path("featureset", content["name"]), body)
        # The plugin drops its cached copy only a moment later.
        self.cluster.request("POST", f"{self._root}/_clearcache")

    def cache_bytes(self) -> int:
        """The size of the smallest model cache among the nodes. A model that it cannot hold is parsed anew
        for every search.
        """
        params = {"filter_path": "nodes.*.settings.ltr.caches.max_mem,nodes.*.jvm.mem.heap_max_in_bytes"}
        reply = (
            self.cluster.request("GET", "/_nodes/settings,jvm", params=params, allow=range(400, 500)) or {}
        )
        return min(map(_cache_of, reply.get("nodes", {}).values()), default=_DEFAULT_CACHE_BYTES)

    def _open(self) -> None:
        # 400 says that it exists. If it is for another cause, the write that follows names that.
        self.cluster.request("PUT", self._root, allow=(400, 403))

    def _path(self, kind: Kind, name: str) -> str:
        return f"{self._root}/_{kind}{path_of(name)}"


def _cache_of(node: Json) -> int:
    heap: int = node["jvm"]["mem"]["heap_max_in_bytes"]
    setting = node.get("settings", {}).get("ltr", {}).get("caches", {}).get("max_mem", "")
    if not (size := re.match(r"([\d.]+)\s*([bkmg%])", setting.lower())):
        return min(_DEFAULT_CACHE_BYTES, heap // 10)
    return int(float(size[1]) * (heap / 100 if size[2] == "%" else 2 ** _UNITS[size[2]]))
