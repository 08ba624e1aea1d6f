"""What a reply from the cluster says went wrong."""

from typing import Any

from esltr.core.errors import ClusterError
from esltr.core.files import Json

_ADVICE = {
    401: "Set ESLTR_USER and ESLTR_PASSWORD, or ESLTR_API_KEY",
    403: "Give this user the privilege that the message names",
    429: "The cluster is overloaded: try later, or lower logging.threads or logging.rate",
}


def root_cause(reply: Any) -> str:
    """The innermost reason in an error reply, which is the one that tells what to mend."""
    error = reply.get("error", reply) if isinstance(reply, dict) else reply
    while isinstance(error, dict):
        shards = error.get("failed_shards")
        inner = shards[0].get("reason") if shards else error.get("caused_by")
        if not isinstance(inner, dict) or not inner.get("reason"):
            return f"{error.get('reason', error)}" + (f" ({error['type']})" if "type" in error else "")
        error = inner
    return " ".join(str(error).split())[:300]


def refusal(what: str, status: int, reply: Any) -> ClusterError:
    advice = f". {_ADVICE[status]}" if status in _ADVICE else ""
    return ClusterError(f"{what} failed with status {status}: {root_cause(reply)}{advice}", status)


def incomplete(reply: Json) -> ClusterError | None:
    """Why a search's reply, alone or within `_msearch`, is not the whole answer; None if it is."""
    if "error" in reply:
        return refusal("a search", reply.get("status", 500), reply)
    if failures := reply.get("_shards", {}).get("failures"):
        return ClusterError(f"a search failed on some shards: {root_cause(failures[0]['reason'])}", 500)
    if reply.get("timed_out") or reply.get("_shards", {}).get("failed"):
        return ClusterError("a search timed out or lost shards, so its results are partial", 503)
    return None
