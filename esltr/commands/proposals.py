"""What `init` and `check` propose for the config, from a look at the click log's files."""

from contextlib import suppress
from pathlib import Path

from esltr.cluster.client import Cluster
from esltr.core.errors import EsltrError
from esltr.core.files import Json
from esltr.core.settings.labels import LogFormat
from esltr.features.index import fields_of
from esltr.logs.proposals import proposed_format, sampled_ids
from esltr.logs.read import Logs, log_files

FILES, IDS, FIELDS = 50, 200, 100
"""The most of each that are looked at."""


def proposed_keys(logs: Logs, root: Path, format: LogFormat, cluster: Cluster, index: str) -> Json:
    """`log_format` and `id_field`, where the files need them. Files that cannot be read get no proposal."""
    keys: Json = {}
    with suppress(EsltrError):
        files = log_files(logs, root)
        files = files[:: len(files) // FILES + 1]
        if guessed := proposed_format(files, format):
            keys["log_format"], format = guessed, LogFormat.model_validate(format.model_dump() | guessed)
        if field := _id_field(cluster, index, sampled_ids(files, format)[:IDS]):
            keys["id_field"] = field
    return keys


def _id_field(cluster: Cluster, index: str, ids: list[str]) -> str | None:
    """The field that has most of these ids, if `_id` does not. Of several, the one in fewest documents."""
    if not ids:
        return None
    digits = max(len(doc) if doc.isascii() and doc.isdecimal() else 99 for doc in ids)
    types = [type for type, most in (("keyword", 99), ("long", 18), ("integer", 9)) if digits <= most]
    fields = [
        f.name
        for f in fields_of(cluster, index).values()
        if f.type in types and f.searchable and not f.nested
    ]
    counts = {"own": {"filter": {"ids": {"values": ids}}}} | {
        f"field{at}": {"filter": {"terms": {name: ids}}, "aggs": {"ids": {"cardinality": {"field": name}}}}
        for at, name in enumerate(fields[:FIELDS])
    }
    found = cluster.search(index, {"size": 0, "aggs": counts})["aggregations"]
    held = [(found[f"field{at}"], name) for at, name in enumerate(fields[:FIELDS])]
    fitting = [(each["doc_count"], name) for each, name in held if each["ids"]["value"] > len(ids) / 2]
    return min(fitting)[1] if fitting and found["own"]["doc_count"] <= len(ids) / 2 else None
