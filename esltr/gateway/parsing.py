"""The `Search` that a request holds in its body and its URL, and the reply in the form that it asks for."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from esltr.cluster.steps import hits_of
from esltr.core.files import Json
from esltr.gateway import exact
from esltr.gateway.admission import Admitted
from esltr.gateway.filter_path import trimmed
from esltr.gateway.request import SiteRequest
from esltr.gateway.setup import Setup
from esltr.scoring.search import Search, UnrankableError

OF_EACH_SEARCH = frozenset({
    *("routing", "preference", "search_type", "request_cache", "ccs_minimize_roundtrips"),
    *("ignore_unavailable", "allow_no_indices", "expand_wildcards", "ignore_throttled"),
})  # fmt: skip
OF_ALL_SEARCHES = frozenset({
    *("typed_keys", "rest_total_hits_as_int", "max_concurrent_shard_requests", "pre_filter_shard_size"),
})  # fmt: skip
"""URL parameters that `_msearch` takes for each of its searches, and those that it takes for all."""
_COMMON = OF_EACH_SEARCH | OF_ALL_SEARCHES | {"batched_reduce_size"}
_OF_THE_BODY = (
    *("from", "size", "timeout", "terminate_after", "track_total_hits", "track_scores"),
    *("version", "seq_no_primary_term", "explain"),
)
_NO_IDS = "-hits.hits._id,-hits.hits._routing,-hits.hits._ignored"


@dataclass(slots=True)
class Parsed:
    search: Search
    common: dict[str, str]
    """The URL parameters that go with every request for this search."""
    own_url_params: dict[str, str]
    """Those for the site's own request, when its results are logged."""
    filter_path: str
    changed: bool = False
    """Whether the body had to change for its hits to have ids."""
    added_field: str | None = None
    """The `id_field`, if only the gateway asks for it."""

    def as_asked(self, reply: Json) -> Json:
        """The reply without what only the gateway wanted."""
        for hit in hits_of(reply) if self.added_field else ():
            if hit.get("fields", {}).pop(self.added_field, None) and not hit["fields"]:
                del hit["fields"]
        hidden = f"{self.filter_path},{_NO_IDS}" if self.changed else self.filter_path
        return trimmed(reply, hidden) if hidden else reply


def body_of(incoming: SiteRequest) -> Json:
    accept = incoming.headers.get("accept", "*/*")
    try:
        body = exact.loads(incoming.body or b"{}")
    except ValueError:
        body = None
    other_format = incoming.url_params.get("format", "json") != "json" or "source" in incoming.url_params
    if not isinstance(body, dict) or other_format or not ("json" in accept or "*/*" in accept):
        raise UnrankableError("not_json")
    return body


def parsed(body: Json, incoming: SiteRequest, who: Admitted, setup: Setup) -> Parsed:
    """Raises `UnrankableError`, also for some of what the cluster will refuse."""
    own, common, others = dict(incoming.url_params), {}, {}
    filter_path, id_field = own.pop("filter_path", ""), setup.layout.id_field
    if "pit" not in body:
        # Replicas differ in their statistics and in the order of ties, so every page asks the same ones.
        own.setdefault("preference", who.seed[:4].hex())
    try:
        if "_source" in body and any(name.startswith("_source") for name in own):
            del body["_source"]
        for name, value in own.items():
            if name in _COMMON and value != "dfs_query_then_fetch":
                common[name] = value or "true"
            elif not _moved(name, value, body):
                others[name] = value
        if changed := body.get("stored_fields") in ("_none_", ["_none_"]) and not body.get("_source"):
            del body["stored_fields"]
            body["_source"] = False
        if added := id_field and not _gives(body, id_field) and id_field:
            body["docvalue_fields"] = [*body.get("docvalue_fields", ()), added]
            own["docvalue_fields"] = ",".join(filter(None, (own.get("docvalue_fields"), added)))
        search = Search.of(body, who.params, setup.layout, setup.site.rules)
    except AttributeError, KeyError, RecursionError, StopIteration, TypeError, ValueError:
        raise UnrankableError("other") from None
    search.url_params, search.own_query = others, incoming.own_query
    return Parsed(search, common, own, filter_path, changed, added or None)


def _gives(body: Json, field: str) -> bool:
    """Whether the hits of this search have the field among their `fields`."""
    asked = [*body.get("docvalue_fields", ()), *body.get("fields", ()), body.get("collapse", "")]
    return any(fnmatchcase(field, each["field"] if isinstance(each, dict) else each) for each in asked)


def _moved(name: str, value: str, body: Json) -> bool:
    """Put a URL parameter in the body, as the cluster does. False if it has no place there."""
    plain: Any = {"true": True, "": True, "false": False}.get(value, value)
    if name == "scroll":
        raise UnrankableError("scroll")
    if name in _OF_THE_BODY:
        body[name] = int(value) if value.isdecimal() and len(value) < 10 else plain
    elif name == "sort":
        keys = (key.rpartition(":") for key in value.split(","))
        own = body.get("sort", [])
        body["sort"] = [
            *(own if isinstance(own, list) else [own]),
            *({k: to} if k else to for k, _, to in keys),
        ]
    elif name == "docvalue_fields":
        body[name] = [*body.get(name, ()), *value.split(",")]
    elif name == "stored_fields":
        body[name] = value.split(",")
    elif name == "_source" and isinstance(plain, bool):
        body[name] = plain and body.get(name, {})
    elif name in ("_source", "_source_includes", "_source_excludes"):
        if (source := body.setdefault("_source", {})) is not False:
            source["excludes" if name == "_source_excludes" else "includes"] = value.split(",")
    else:
        return name in ("allow_partial_search_results", "pretty")
    return True
