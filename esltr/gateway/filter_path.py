"""`filter_path`, as the cluster applies it. The gateway does so itself, since it needs the whole reply."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from esltr.core.files import Json

type Path = tuple[str, ...]
_NOTHING = object()


def trimmed(reply: Json, filter_path: str) -> Json:
    """The reply without the paths that start with a minus, and then with only the others."""
    filters = [each.strip() for each in filter_path.split(",")]
    excluded = [tuple(each[1:].split(".")) for each in filters if each.startswith("-")]
    included = [tuple(each.split(".")) for each in filters if each and not each.startswith("-")]
    kept = _filtered(reply, excluded, include=False) if excluded else reply
    kept = _filtered(kept, included, include=True) if included else kept
    return {} if kept is _NOTHING else kept


def _filtered(node: Any, paths: Sequence[Path], include: bool) -> Any:
    if () in paths:
        return node if include else _NOTHING
    if not paths or not isinstance(node, dict | list):
        return _NOTHING if include else node
    kept: Any
    if isinstance(node, list):
        kept = [each for item in node if (each := _filtered(item, paths, include)) is not _NOTHING]
    else:
        inner = ((key, _filtered(value, _below(paths, key), include)) for key, value in node.items())
        kept = {key: value for key, value in inner if value is not _NOTHING}
    return kept or (_NOTHING if include or node else kept)


def _below(paths: Sequence[Path], key: str) -> list[Path]:
    """What is left of each path that leads through this key. `**` stands for any number of keys."""
    rests = []
    for path in paths:
        if path[0] == "**":
            rests += [path, *(_below([path[1:]], key) if path[1:] else [()])]
        elif _pattern(path[0]).fullmatch(key):
            rests.append(path[1:])
    return rests


@lru_cache(1000)
def _pattern(step: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, step.split("*"))), re.DOTALL)
