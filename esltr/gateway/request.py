"""A site's search request, and whether the experiment can take it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from esltr.core.files import Json
from esltr.gateway import exact

MAX_DEPTH = 10_000
"""The cluster's own limit on `from + size`, unless an index raises it."""
MAX_KEYWORDS = 1000
DEFAULT_SIZE = 10

SUMMARIES = ("aggs", "aggregations", "suggest")
"""Keys whose answers are about the whole search, and so are asked for once."""
_HARMLESS = {
    *("query", "post_filter", "min_score", "indices_boost", "runtime_mappings", "from", "size"),
    *("_source", "fields", "docvalue_fields", "script_fields", "stored_fields", "highlight", "version"),
    *("seq_no_primary_term", "track_scores", "track_total_hits", "terminate_after", "timeout", "stats"),
    *SUMMARIES,
}
_NAMED = (
    *("sort", "scroll", "search_after", "collapse", "rescore"),
    *("knn", "retriever", "pit", "explain", "profile"),
)
_ROUTING = ("routing", "preference", "search_type", "request_cache", "ignore_unavailable", "allow_no_indices")
_SHAPING = ("typed_keys", "rest_total_hits_as_int")
_BY_SCORE: tuple[object, ...] = (
    "_score",
    "_score:desc",
    {"_score": "desc"},
    {"_score": {"order": "desc"}},
    {"_score": {}},
)

REASONS = (
    *("no_session", "opted_out", "not_sampled", "no_keywords", "long_keywords", "bad_params"),
    *_NAMED,
    *("size_0", "too_deep", "no_ids", "not_json", "filter_path", "other"),
)
"""Why a search may pass through untouched."""


class PassThrough(Exception):  # noqa: N818
    """The experiment cannot take this search, for one of the `REASONS`."""


@dataclass(slots=True)
class SiteRequest:
    """A request as it came, and who asks it."""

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


@dataclass(slots=True)
class Search:
    """A request that can be rescored, with all that its URL said moved to where `_msearch` takes it."""

    body: Json
    """Without `from` and `size`."""
    start: int
    size: int
    routing: dict[str, str]
    shaping: dict[str, str]
    headers: Mapping[str, str]
    own_query: bool

    @classmethod
    def of(cls, incoming: SiteRequest) -> Search:
        body, routing, shaping = _body(incoming), {}, {}
        if "_source" in body and any(name.startswith("_source") for name in incoming.url_params):
            del body["_source"]
        for name, value in incoming.url_params.items():
            if name in _ROUTING:
                routing[name] = value
            elif name in _SHAPING:
                shaping[name] = value or "true"
            elif name not in ("allow_partial_search_results", "pretty"):
                _move(name, value, body)
        if not _HARMLESS.issuperset(body):
            _drop_idle_keys(body)
        if body.get("stored_fields") in ("_none_", ["_none_"]):
            raise PassThrough("no_ids")
        start, size = _count(body.pop("from", 0)), _count(body.pop("size", DEFAULT_SIZE))
        if not size or start + size > MAX_DEPTH:
            raise PassThrough("too_deep" if size else "size_0")
        return cls(body, start, size, routing, shaping, incoming.headers, incoming.own_query)


def _body(incoming: SiteRequest) -> Json:
    accept = incoming.headers.get("accept", "*/*")
    try:
        body = exact.loads(incoming.body or b"{}")
    except ValueError:
        body = None
    if not isinstance(body, dict) or not ("json" in accept or "*/*" in accept):
        raise PassThrough("not_json")
    return body


def _move(name: str, value: str, body: Json) -> None:
    """Put a URL parameter in the body. As on the cluster, it overrules what the body says."""
    plain: Any = {"true": True, "false": False}.get(value, value)
    if name in ("from", "size", "timeout", "sort"):
        body[name] = value
    elif name in ("track_total_hits", "track_scores", "version", "seq_no_primary_term", "explain"):
        body[name] = int(value) if value.isdecimal() and len(value) < 10 else plain
    elif name == "_source" and isinstance(plain, bool):
        body[name] = plain and body.get(name, {})
    elif name in ("_source", "_source_includes", "_source_excludes"):
        if (source := body.setdefault("_source", {})) is not False:
            source["excludes" if name == "_source_excludes" else "includes"] = value.split(",")
    else:
        raise PassThrough(name if name in (*_NAMED, "filter_path") else "other")


def _drop_idle_keys(body: Json) -> None:
    """Take out the keys that ask for what happens anyway. With any other, the search passes through."""
    for key in sorted(body.keys() - _HARMLESS, key=lambda key: (key not in _NAMED, key)):
        value = body.pop(key)
        sort = value[0] if isinstance(value, list) and len(value) == 1 else value
        if not (
            sort in (*_BY_SCORE, []) if key == "sort" else key in ("explain", "profile") and value is False
        ):
            raise PassThrough(key if key in _NAMED else "other")


def _count(value: object) -> int:
    if not ((text := str(value)).isascii() and text.isdecimal() and len(text) < 10):
        raise PassThrough("other")
    return int(text)
