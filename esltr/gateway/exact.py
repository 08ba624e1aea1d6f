"""JSON that passes between a site and its cluster unchanged.

orjson is the fast way, but it rounds integers beyond 64 bits and refuses half of a surrogate pair, which
text that was cut inside an emoji has. The cluster keeps both, and so does the standard library.
"""

import json
from contextlib import suppress
from decimal import Decimal
from typing import Any

import orjson

_AS_ZEROS = bytes.maketrans(b"-123456789", b"0" * 10)
_LONG_NUMBER = b"0" * 20


def loads(text: bytes) -> Any:
    """Raises `ValueError`."""
    if _LONG_NUMBER not in text.translate(_AS_ZEROS):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(text)
    try:
        return json.loads(text, parse_constant=orjson.loads)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def dumps(value: object, sort_keys: bool = False) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS * sort_keys)
    except orjson.JSONEncodeError:
        return json.dumps(value, sort_keys=sort_keys, default=_plain).encode()


def _plain(value: object) -> object:
    return float(value) if isinstance(value, Decimal) else orjson.loads(orjson.dumps(value))
