"""A site's search request as it comes over HTTP."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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
