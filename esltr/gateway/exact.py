"""JSON that passes between a site and its cluster unchanged.

msgspec reads integers of any size, which orjson would round, and orjson writes faster. Both refuse half of a
surrogate pair, which text that was cut inside an emoji has. The cluster keeps it, and so does `json`.
"""

import json
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
import orjson


def loads(text: bytes) -> Any:
    """Raises `ValueError`."""
    try:
        with suppress(ValueError):
            return msgspec.json.decode(text)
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
