"""A site's search request as it comes over HTTP, and the `Search` that it holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from esltr.cluster.layout import Layout
from esltr.core.files import Json
from esltr.gateway import exact
from esltr.scoring.rules import Rules
from esltr.scoring.search import Search, UnrankableError
from esltr.scoring.templates import Params

MAX_KEYWORDS = 1000

BYPASSES = {
    "no_session": "no X-Esltr-Session header",
    "opted_out": "the searcher opted out",
    "not_sampled": "outside experiment.sample",
    "no_keywords": "no X-Esltr-Keywords header",
    "long_keywords": "keywords too long",
    "bad_params": "X-Esltr-Params that the model cannot use",
    "sort": "not sorted by relevance",
    "scroll": "a scroll",
    "search_after": "a page below the window",
    "too_deep": "a page deeper than the index allows",
    "template": "a template that the cluster did not render",
    "not_json": "not JSON",
    "other": "not understood",
    "size_0": "",
}
"""Why a search may pass through untouched, in the words of the report. One without hits is left out."""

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
class SiteRequest:
    """A request as it came, and who asks it."""

    path: str
    body: bytes
    session: str | None
    keywords: str | None
    params: Mapping[str, object] | None = None
    opted_out: bool = False
    url_params: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    """For the cluster: the caller's credentials, and the formats of the request and its reply."""
    own_query: bool = False
    """Whether the query is the project's, which another query may then replace outright."""
    source: str | None = None
    """What made the search, if it is a rehearsal."""


@dataclass(slots=True)
class Parsed:
    search: Search
    common: dict[str, str]
    """The URL parameters that go with every request for this search."""
    hidden: str = ""
    """A `filter_path` for what the gateway has to ask for, and the site did not."""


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


def parsed(body: Json, url: Mapping[str, str], params: Params, layout: Layout, rules: Rules) -> Parsed:
    """The search in a request. Raises `UnrankableError`, also for what the cluster will refuse."""
    common, others, hidden = {}, {}, ""
    try:
        if "_source" in body and any(name.startswith("_source") for name in url):
            del body["_source"]
        for name, value in url.items():
            if name in _COMMON and value != "dfs_query_then_fetch":
                common[name] = value or "true"
            elif not _moved(name, value, body):
                others[name] = value
        if body.get("stored_fields") in ("_none_", ["_none_"]) and not body.get("_source"):
            del body["stored_fields"]
            body["_source"], hidden = False, _NO_IDS
        search = Search.of(body, params, layout, rules)
    except AttributeError, KeyError, RecursionError, StopIteration, TypeError, ValueError:
        raise UnrankableError("other") from None
    search.url_params = others
    return Parsed(search, common, hidden)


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
    elif name == "stored_fields":
        body[name] = value.split(",")
    elif name == "_source" and isinstance(plain, bool):
        body[name] = plain and body.get(name, {})
    elif name in ("_source", "_source_includes", "_source_excludes"):
        if (source := body.setdefault("_source", {})) is not False:
            source["excludes" if name == "_source_excludes" else "includes"] = value.split(",")
    else:
        return name in ("allow_partial_search_results", "filter_path", "pretty")
    return True
