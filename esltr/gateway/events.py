"""What a site may report: a click, a check-in from the page that was clicked, or a conversion."""

import re

from esltr.core.errors import EsltrError
from esltr.core.files import Json
from esltr.core.settings.experiment import CHECKINS
from esltr.experiment.experiment import Experiment

MAX_VALUE = 10**12
MAX_EVENT_BYTES = 4096
MAX_ID_BYTES = 512
"""The cluster's own limit on a document's id."""

_TYPE = re.compile(r"(?!(search|experiment|bypass)$)[a-z][a-z0-9_]{0,39}")
"""The log's own kinds of line are no events."""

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


def checked(event: object, experiment: Experiment) -> tuple[str, Json | None]:
    """The type and fields of the event's line. There are none for a session outside the experiment.

    Whether the document was shown, and whether this is a repeat, is for the log's reader to judge: it
    alone sees what every worker served.
    """
    if not isinstance(event, dict):
        raise EventError("malformed", "an event is a JSON object with search, doc and type")
    kind, fields = event.get("type"), dict[str, object](doc=_id(event, "doc"))
    if not isinstance(kind, str) or not _TYPE.fullmatch(kind):
        raise EventError("malformed", "type should be click, checkin, or a conversion such as purchase")
    if kind == "checkin":
        seconds = _number(event, "seconds")
        fields["seconds"] = max(due for due in (0, *CHECKINS) if due <= seconds)
    elif kind != "click":
        fields |= {"value": _number(event, "value")} if event.get("value") is not None else {}
        fields |= {"order": _id(event, "order")} if event.get("order") is not None else {}
        if event.get("search") is None and event.get("session") is not None:
            assigned = experiment.assign(_id(event, "session"))
            return kind, assigned and {"session": assigned[1], **fields}
    if not isinstance(event.get("search"), str):
        raise EventError("malformed", "give the search's id as `search`; or, for a conversion, the `session`")
    if not (verified := experiment.keys.verify(event["search"])):
        raise EventError("forged", "this gateway gave out no such search id")
    search, expired = verified
    if expired:
        raise EventError("expired", "this search id has expired")
    return kind, {"search": search, **fields}


def _id(event: Json, key: str) -> str:
    value = str(event[key]) if type(event.get(key)) is int else event.get(key)
    if not isinstance(value, str) or not 0 < len(value.encode(errors="replace")) <= MAX_ID_BYTES:
        raise EventError("malformed", f"{key} should be an id, of at most {MAX_ID_BYTES} bytes")
    return value.encode(errors="replace").decode()


def _number(event: Json, key: str) -> float:
    value = event.get(key)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < MAX_VALUE:
        raise EventError("malformed", f"{key} should be a number, from 0 up")
    return value
