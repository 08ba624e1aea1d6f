"""Which requests only read the project's index, and so pass the proxy by default."""

import re
from collections.abc import Mapping, Sequence

from esltr.core.files import Json

_LOOK, _ASK = ("GET", "HEAD"), ("GET", "POST")
_OF_THE_INDEX = {
    **dict.fromkeys(("", "_doc", "_source", "_mapping", "_settings", "_alias"), _LOOK),
    **dict.fromkeys(("_search", "_count", "_mget", "_explain", "_validate", "_analyze", "_pit"), _ASK),
    **dict.fromkeys(("_field_caps", "_terms_enum", "_termvectors", "_mtermvectors"), _ASK),
}
_BY_ID = {
    ("_search", "scroll"): ((*_ASK, "DELETE"), "scroll_id"),
    ("_search", "point_in_time"): (("DELETE",), "pit_id"),
    ("_search",): (_ASK, "pit"),
    ("_pit",): (("DELETE",), "id"),
}
"""These name a scroll or a point in time, whose id only the caller who began it knows."""
_EVERY = re.compile(r"(?<![\w-])_all(?![\w-])")


def is_read(method: str, steps: Sequence[str], query: Mapping[str, str], body: Json, index: str) -> bool:
    """`steps` are the decoded parts of the request's path."""
    if not steps:
        return method in _LOOK
    if {".", ".."} & set(steps):
        return False
    docs = body.get("docs")
    named = (
        [each.get("_index", steps[0]) for each in docs if isinstance(each, dict)]
        if isinstance(docs, list)
        else []
    )
    if any(each != index for each in named):
        return False
    if steps[0] == index:
        return method in _OF_THE_INDEX.get(steps[1] if steps[1:] else "", ())
    if steps == ["_mget"]:
        return method in _ASK and bool(named) and "ids" not in body
    methods, key = _BY_ID.get(tuple(steps[:2]), ((), ""))
    given = [
        each for each in (*steps[2:], query.get(key) if key == "scroll_id" else None, body.get(key)) if each
    ]
    return method in methods and bool(given) and not _EVERY.search(str(given))
