"""What an index holds: its fields, and whether it has changed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from esltr.cluster.client import Cluster, path_of
from esltr.cluster.layout import Layout
from esltr.cluster.steps import Steps, hits_for
from esltr.core.errors import ClusterError
from esltr.core.files import Json, digest
from esltr.scoring.loggers import by_place


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    searchable: bool
    parent: str | None = None
    """For a multi-field such as title.keyword, the field whose value it indexes."""
    nested: bool = False
    """Whether only a `nested` query reaches it."""
    positions: bool = True
    """Whether phrases can be matched in it."""


def describe(cluster: Cluster, index: str) -> Json:
    """The settings and mappings of each index that the name stands for."""
    found: Json | None = cluster.request("GET", path_of(index), allow=(404,))
    if not found:
        listed = cluster.request("GET", "/_alias", allow=range(400, 500)) or {}
        names = ", ".join(sorted(name for name in listed if not name.startswith("."))[:20])
        raise ClusterError(
            f"the cluster has no index '{index}'" + (f". It has: {names}" if names else ""), 404
        )
    return found


def fields_of(cluster: Cluster, index: str) -> dict[str, Field]:
    mappings = [each["mappings"] for each in describe(cluster, index).values()]
    found = [field for mapping in mappings for field in _walk(mapping.get("properties", {}))]
    runtime = [Field(name, "runtime", True) for mapping in mappings for name in mapping.get("runtime", ())]
    return {field.name: field for field in found + runtime}


def fingerprint(cluster: Cluster, index: str) -> str:
    """A name for the index as searches see it now. Any write changes it, since each has a sequence number."""
    body = {"size": 0, "track_total_hits": True, "aggs": {"writes": {"sum": {"field": "_seq_no"}}}}
    reply = cluster.search(index, body)
    return digest(_definition(cluster, index), reply["hits"]["total"], reply.get("aggregations"))


def era(cluster: Cluster, index: str) -> str:
    """A name for the index that lasts while a document which has not changed keeps about its feature values.

    It changes with the engine, the mapping and the analysis, and at each step of a tenth in the index's size.
    """
    count = cluster.search(index, {"size": 0, "track_total_hits": True})["hits"]["total"]["value"]
    return digest(_definition(cluster, index), int(math.log(count + 1, 1.1)))


def versions(docs: Sequence[str], layout: Layout) -> Steps[list[str]]:
    """For each document, a text that changes when it does. It is empty if the index lacks the document."""
    found = [""] * len(docs)
    for hit in (yield from hits_for(by_place(docs, [], layout) | {"seq_no_primary_term": True})):
        found[int(hit["_score"]) - 1] += f"{hit['_index']} {hit['_seq_no']}"
    return found


def _definition(cluster: Cluster, index: str) -> str:
    described = {
        name: [each["mappings"], *map(each["settings"]["index"].get, ("uuid", "analysis", "similarity"))]
        for name, each in describe(cluster, index).items()
    }
    return digest(str(cluster.server), described)


def _walk(
    properties: Json, prefix: str = "", nested: bool = False, parent: str | None = None
) -> Iterator[Field]:
    for key, spec in properties.items():
        name, kind = prefix + key, spec.get("type", "object")
        searchable = spec.get("index" if kind in ("text", "keyword", "boolean") else "doc_values", True)
        positions = spec.get("index_options") not in ("docs", "freqs")
        yield Field(name, kind, searchable, parent, nested, positions)
        yield from _walk(spec.get("fields", {}), f"{name}.", nested, name)
        yield from _walk(spec.get("properties", {}), f"{name}.", nested or kind == "nested")
