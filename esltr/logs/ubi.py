"""User Behavior Insights: queries and events, from files or from their two indices."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from esltr.core.errors import ClusterError, InputError
from esltr.core.files import Json
from esltr.core.progress import task
from esltr.logs.cells import time_sql
from esltr.logs.database import literal
from esltr.logs.events import type_of
from esltr.logs.searchlog import SearchLog
from esltr.logs.sources import Source, scan_json

if TYPE_CHECKING:
    from esltr.cluster.client import Cluster

PREFIX = "ubi:"
SCROLL_SIZE = 5000

_HITS = ("query_response_hit_ids", "query_response_object_ids")
"""The plugin wrote the second before UBI 1.3."""
_KEYS = {
    **dict.fromkeys(("query_id", "user_query", "action_name", "session_id", "timestamp"), "VARCHAR"),
    **dict.fromkeys(_HITS, "VARCHAR[]"),
    "query_attributes": "JSON",
    "event_attributes": """STRUCT(session_id VARCHAR, position STRUCT(ordinal VARCHAR),
        object STRUCT(object_id VARCHAR, transaction_id VARCHAR, object_detail JSON))""",
}
_INSIDE = (
    "session_id",
    "position.ordinal",
    "object.object_id",
    "object.transaction_id",
    "object.object_detail.price",
)


def is_ubi(source: Source) -> bool:
    """A log with a row for each result may have a `query_id` and a `user_query` too, but it has ranks."""
    keys = {key for record in source.sample for key in _document(record)}
    marks = {"action_name", *_HITS, "query_attributes", "client_id"}
    usual = keys <= {*_KEYS, "query", "application"}
    named = "query_id" in keys or {"action_name", "event_attributes"} <= keys
    return source.kind == "json" and named and bool(keys & marks or usual)


def select_ubi(log: SearchLog, sources: Sequence[Source], files: Sequence[Path], where: str) -> str:
    """A SELECT of the columns that `records.py` takes.

    Ordinals only put impressions in order, so it does not matter whether they start at 0 or at 1. Before UBI
    1.3 an ordinal was an object with an `index`. A `search` event only repeats what the query's record has.
    """
    if any("_source" in source.names for source in sources):
        wrapped = ", ".join(f"{name} {kind}" for name, kind in _KEYS.items())
        scan = scan_json(files, {**_KEYS, "_source": f"STRUCT({wrapped})"})
        scan = f"(SELECT {', '.join(f'coalesce({k}, _source.{k}) AS {k}' for k in _KEYS)} FROM {scan})"
    else:
        scan = scan_json(files, _KEYS)
    params = log.params_sql({name: f"query_attributes ->> {literal(name)}" for name in log.params})
    ordinal, about = "event_attributes.position.ordinal", "event_attributes.object"
    action = f"coalesce(nullif({type_of(log, 'action_name')}, 'search'), 'other')"
    return f"""
        SELECT if(action_name IS NULL, 'search', {action}) AS type,
            nullif(query_id, '') AS search, user_query AS query, coalesce({", ".join(_HITS)}) AS hits,
            nullif(coalesce(session_id, event_attributes.session_id), '') AS session, {params} AS params,
            {time_sql(log.db, scan, "raw.timestamp", log.format.time_format, where)} AS time,
            {about}.object_id AS doc, {about}.transaction_id AS "order",
            try_cast(if(starts_with({ordinal}, '{{'), try({ordinal} ->> 'index'), {ordinal}) AS FLOAT)
                AS rank,
            if(type = 'click', NULL, try_cast({about}.object_detail ->> 'price' AS DOUBLE)) AS value,
            NULL AS "group", NULL AS source, NULL AS team, NULL AS ranks, NULL AS teams
        FROM {scan} AS raw WHERE coalesce(query_id, action_name, user_query) IS NOT NULL"""


def indices_of(name: str) -> list[str]:
    """`ubi:` is the plugin's two indices; `ubi:QUERIES,EVENTS` names others."""
    return (name.removeprefix(PREFIX) or "ubi_queries,ubi_events").split(",")


def download(cluster: Cluster | None, name: str, scratch: Path) -> Path:
    """Copy what is needed of the indices to one file."""
    if cluster is None:
        raise InputError(
            f"`{name}` is read from a project's cluster. Run this in a project, or export to files"
        )
    path = scratch / "ubi.jsonl"
    with path.open("ab") as file, task("Reading the UBI indices") as advance:
        for index in indices_of(name):
            for hits in _scroll(cluster, index):
                file.writelines(orjson.dumps(hit["_source"]) + b"\n" for hit in hits)
                advance(len(hits))
    return path


def _scroll(cluster: Cluster, index: str) -> Iterator[list[Json]]:
    fields = [*_KEYS.keys() - {"event_attributes"}, *(f"event_attributes.{path}" for path in _INSIDE)]
    reply = cluster.search(
        index, {"size": SCROLL_SIZE, "sort": ["_doc"], "_source": fields}, {"scroll": "2m"}
    )
    missing = reply["hits"]["total"]["value"]
    try:
        while hits := reply["hits"]["hits"]:
            missing -= len(hits)
            yield hits
            reply = cluster.request(
                "POST", "/_search/scroll", {"scroll": "2m", "scroll_id": reply["_scroll_id"]}
            )
    finally:
        with suppress(ClusterError, KeyError):  # it ends by itself in two minutes
            cluster.request("DELETE", "/_search/scroll", {"scroll_id": reply["_scroll_id"]})
    if missing:
        raise ClusterError(f"the cluster left out {missing:,} documents of {index}. Run the command again")


def _document(record: object) -> Json:
    """A record itself, or its `_source` if it was saved as a search hit."""
    inner = record.get("_source", record) if isinstance(record, dict) else {}
    return inner if isinstance(inner, dict) else {}
