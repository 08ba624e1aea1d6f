"""Work that needs searches, written without I/O.

Such work is a generator: it yields a `Request`, is sent the reply, and in the end returns its result. So
the commands' threads (`cluster/batches.py`) and the gateway's event loop (`gateway/steps.py`) run the same
code. A search that fails is thrown into the generator as a `ClusterError`.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field

from esltr.core.errors import ClusterError
from esltr.core.files import Json

_TOO_LONG = ("too_many_nested_clauses", "too_many_clauses", "maxClauseCount", "too many clauses")


@dataclass(slots=True)
class Request:
    body: Json
    url_params: Mapping[str, str] = field(default_factory=dict)
    """OpenSearch takes these on `_search` only, so such a request cannot join an `_msearch` there."""
    beside: Sequence[Json] = ()
    """More searches for the same trip, whose replies come under `beside`. Only the gateway sends such."""


type Steps[Result] = Generator[Request, Json, Result]


def hits_for(body: Json, url_params: Mapping[str, str] = {}) -> Steps[list[Json]]:
    """The hits of one search."""
    return hits_of((yield Request(body, url_params)))


def unless_too_long[Result](steps: Steps[Result]) -> Steps[Result | None]:
    """The result of `steps`, or None if their query has more words than the cluster takes."""
    try:
        return (yield from steps)
    except ClusterError as error:
        if any(sign in str(error) for sign in _TOO_LONG):
            return None
        raise


def hits_of(reply: Json) -> list[Json]:
    """A reply's hits. One that `filter_path` has trimmed has no key for them when there are none."""
    hits: list[Json] = reply.get("hits", {}).get("hits", [])
    return hits
