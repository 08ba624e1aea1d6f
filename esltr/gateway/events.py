"""What a browser may report: a click, or a check-in from the page that was clicked."""

from esltr.core.errors import EsltrError
from esltr.core.files import Json
from esltr.core.settings.experiment import CHECKINS
from esltr.experiment.keys import Keys

MAX_EVENT_BYTES = 4096
MAX_ID_BYTES = 512
"""The cluster's own limit on a document's id."""

STATUS_OF = {
    "malformed": 400,
    "forged": 403,
    "origin": 403,
    "expired": 410,
    "oversized": 413,
    "unlogged": 503,
}


class EventError(EsltrError):
    """An event was not logged. `reason` is a key of `STATUS_OF`."""

    def __init__(self, reason: str, message: str):
        super().__init__(message)
        self.reason = reason


def checked(event: object, keys: Keys) -> tuple[str, Json]:
    """The type and fields of the event's line.

    Whether the document was shown, and whether this is a repeat, is for the log's reader to judge: it
    alone sees what every worker served.
    """
    if not isinstance(event, dict) or not isinstance(event.get("search"), str):
        raise EventError("malformed", "an event is a JSON object with search, doc and type")
    kind, doc, seconds = event.get("type"), event.get("doc"), event.get("seconds")
    doc = str(doc) if type(doc) is int else doc
    if not isinstance(doc, str) or not 0 < len(doc.encode(errors="replace")) <= MAX_ID_BYTES:
        raise EventError("malformed", "doc should be a document's id")
    if kind not in ("click", "checkin"):
        raise EventError("malformed", "type should be click or checkin")
    if kind == "checkin" and not (isinstance(seconds, int | float) and CHECKINS[0] <= seconds < 10**6):
        raise EventError("malformed", f"a check-in needs seconds, from {CHECKINS[0]} up")
    if not (verified := keys.verify(event["search"])):
        raise EventError("forged", "this gateway gave out no such search id")
    search, expired = verified
    if expired:
        raise EventError("expired", "this search id has expired")
    if kind == "click":
        return kind, {"search": search, "doc": doc}
    return kind, {
        "search": search,
        "doc": doc,
        "seconds": max(due for due in CHECKINS if due <= event["seconds"]),
    }
