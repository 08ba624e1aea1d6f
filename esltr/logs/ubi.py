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
from esltr.logs.database import Database, Table, count, drop, literal, literals, stored, stored_in_parts
from esltr.logs.searchlog import SearchLog, event, select_searches
from esltr.logs.sources import Source, scan_json

if TYPE_CHECKING:
    from esltr.cluster.client import Cluster

PREFIX = "ubi:"
SCROLL_SIZE = 5000

_KEYS = {
    **dict.fromkeys(("query_id", "user_query", "action_name", "session_id", "timestamp"), "VARCHAR"),
    "query_response_hit_ids": "VARCHAR[]",
    "query_attributes": "JSON",
    "event_attributes": "STRUCT(object STRUCT(object_id VARCHAR), position STRUCT(ordinal VARCHAR))",
}


def is_ubi(source: Source) -> bool:
    """A log with a row for each result may have a `query_id` and a `user_query` too, but it has ranks."""
    keys = {key for record in source.sample for key in _document(record)}
    marks = {"action_name", "query_response_hit_ids", "query_attributes", "client_id"}
    return "query_id" in keys and bool(keys & marks or keys <= {*_KEYS, "query", "application"})


def read_ubi(log: SearchLog, sources: Sequence[Source], files: Sequence[Path], where: str) -> str:
    """A SELECT of the searches. Hits are the query's own list, or else its impression events."""
    db = log.db
    if any("_source" in source.names for source in sources):
        wrapped = ", ".join(f"{name} {kind}" for name, kind in _KEYS.items())
        scan = scan_json(files, {**_KEYS, "_source": f"STRUCT({wrapped})"}, log.scratch)
        scan = f"(SELECT {', '.join(f'coalesce({k}, _source.{k}) AS {k}' for k in _KEYS)} FROM {scan})"
    else:
        scan = scan_json(files, _KEYS, log.scratch)
    params = log.params_sql({name: f"query_attributes ->> {literal(name)}" for name in log.params})
    action, clicks = "lower(trim(action_name))", literals(map(str.lower, log.format.click_actions))
    records = stored(
        db,
        f"""SELECT query_id AS id, user_query AS query, query_response_hit_ids AS hits, {params} AS params,
            nullif(session_id, '') AS session, event_attributes.object.object_id AS doc,
            try_cast(event_attributes.position.ordinal AS FLOAT) AS ordinal,
            {time_sql(db, scan, "raw.timestamp", log.format.time_format, where)} AS time,
            CASE WHEN action_name IS NULL THEN NULL WHEN list_contains({clicks}, {action}) THEN 'click'
                WHEN {action} = 'impression' THEN 'impression' ELSE 'other' END AS action
        FROM {scan} AS raw WHERE coalesce(query_id, action_name, user_query) IS NOT NULL""",
    )
    named = f"(FROM {records} WHERE id IS NOT NULL)"
    log.remove("records without a query_id", "rows", count(db, f"{records} WHERE id IS NULL"))
    log.remove(
        "events that are not clicks or impressions", "rows", count(db, f"{named} WHERE action = 'other'")
    )
    joined = stored_in_parts(db, _separated(db, named), "id", _joined)
    repeats = count(db, f"{named} WHERE action IS NULL") - count(db, f"{joined} WHERE asked")
    log.remove("repeated events", "rows", repeats)
    drop(db, records)
    known = "(asked OR query IS NOT NULL AND hits IS NOT NULL)"
    log.add_orphans(
        f"SELECT search, time, len(events) AS clicks FROM {joined} WHERE NOT {known} AND clicks > 0"
    )
    cells = {name: f"raw.{name}" for name in ("query", "hits", "events", "session", "time")}
    cells["params"] = f"coalesce(raw.params, {log.params_sql({})})"
    return select_searches(f"(FROM {joined} WHERE {known})", where, **cells)


def _separated(db: Database, records: Table) -> Table:
    """Some sites keep one query_id while the text changes.

    A record goes to the search that has its text, or else to the latest before it.
    """
    texts = stored(
        db,
        f"""SELECT id, query, min(time) AS time FROM {records}
        WHERE action IS NULL AND len(hits) > 0 AND id IN (
            SELECT id FROM {records} WHERE action IS NULL GROUP BY id HAVING count(*) > 1)
        GROUP BY id, query QUALIFY count(*) OVER (PARTITION BY id) > 1""",
    )
    if not count(db, texts):
        return records
    return f"""(SELECT * REPLACE (concat(id, '/', (
        SELECT query FROM {texts} AS texts WHERE texts.id = record.id
        ORDER BY texts.query IS DISTINCT FROM record.query, texts.time > record.time,
            abs(epoch_us(record.time) - epoch_us(texts.time)), texts.query LIMIT 1)) AS id)
        FROM {records} AS record)"""


def _joined(records: Table) -> str:
    """Ordinals only put impressions in order, so it does not matter whether they start at 0 or at 1."""
    return f"""
    WITH asked AS (
        FROM {records} WHERE action IS NULL
        QUALIFY row_number() OVER (PARTITION BY id ORDER BY coalesce(len(hits), 0) = 0, time, hits) = 1),
    seen AS (
        SELECT id, [r[2] FOR r IN list_sort(list((ordinal, doc)))] AS impressions FROM (
            SELECT id, doc, min(ordinal) AS ordinal FROM {records}
            WHERE action = 'impression' AND doc IS NOT NULL AND ordinal IS NOT NULL
                AND id NOT IN (SELECT id FROM {records} WHERE action IS NULL AND len(hits) > 0) GROUP BY ALL)
        GROUP BY id),
    acted AS (
        SELECT id, min(session) AS session, min(query) AS query, min(time) AS time,
            [{event("'click'", "c[3]", time="c[1]")}
                FOR c IN list_sort(list((time, ordinal, doc)) FILTER (action = 'click'))] AS events
        FROM {records} WHERE action IS NOT NULL GROUP BY id)
    SELECT hash(id) AS search, coalesce(asked.query, acted.query) AS query, events, params,
        coalesce(impressions, hits) AS hits, coalesce(acted.session, asked.session) AS session,
        coalesce(asked.time, acted.time) AS time, asked.id IS NOT NULL AS asked
    FROM asked FULL JOIN acted USING (id) LEFT JOIN seen USING (id)"""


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
    fields = [*_KEYS.keys() - {"event_attributes"}, "event_attributes.object.object_id", "*.position.ordinal"]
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
