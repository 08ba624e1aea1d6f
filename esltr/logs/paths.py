"""Paths to the values inside a row of events.

- `properties.query` is a key of an object.
- `items[].item_id` is a key of each object in a list.
- `event_params[search_term]` is the value with that `key` in a list of keys and values, as GA4 has.
- `a + b` is two values together.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

import orjson

from esltr.core.errors import InputError
from esltr.logs.database import identifier, literal

type Shape = str | list[Shape] | dict[str, Shape]
"""A type, as DuckDB's `from_json` takes it."""

_STEP = re.compile(r"\[[^\]]*\]|[^.\[]+")
_KINDS = ("string_value", "int_value", "double_value", "float_value")


def root_of(path: str) -> str:
    """The column in which a path starts."""
    return re.split(r"[.\[]| \+ ", path)[0]


def values_at(found: object, path: str) -> list[object]:
    """The values that a sampled row has at a path, with lists opened. This knows no `[key]`."""
    if isinstance(found, list):
        return [value for item in found for value in values_at(item, path)]
    if not path:
        return [] if found in (None, "") else [found]
    key, _, rest = path.replace("[]", "").partition(".")
    return values_at(found.get(key), rest) if isinstance(found, Mapping) else []


def paths_in(found: object, path: str = "") -> Iterator[str]:
    """The path of each value in a sampled row. A list of texts or numbers is one value."""
    if isinstance(found, Mapping):
        for key, value in found.items():
            yield from paths_in(value, f"{path}.{key}" if path else key)
    elif isinstance(found, list) and found and isinstance(found[0], Mapping):
        for item in found * ("[]" not in path):
            pair = item.keys() == {"key", "value"}
            yield from [f"{path}[{item['key']}]"] if pair else paths_in(item, f"{path}[]")
    elif found not in (None, []):
        yield path


def shapes_of(paths: Iterable[str]) -> dict[str, Shape]:
    """For each column, the least of it that holds these paths."""
    shapes: Shape = {}
    for path in (part for each in paths for part in each.split(" + ")):
        shapes = _with(shapes, _STEP.findall(path), path)
    assert isinstance(shapes, dict)
    return shapes


def type_sql(shape: Shape) -> str:
    if isinstance(shape, dict):
        return f"STRUCT({', '.join(f'{identifier(key)} {type_sql(each)}' for key, each in shape.items())})"
    return f"{type_sql(shape[0])}[]" if isinstance(shape, list) else shape


def from_json_sql(cell: str, shape: Shape) -> str:
    """SQL for a cell of JSON text, in this shape."""
    return f"from_json(nullif({cell}, ''), {literal(orjson.dumps(shape).decode())})"


def path_sql(path: str, start: str = "raw") -> str:
    """SQL for the text at a path, or for the list of texts if the path has `[]`."""
    if " + " in path:
        return " || '/' || ".join(path_sql(part) for part in path.split(" + "))
    steps, sql = _STEP.findall(path), start
    for at, step in enumerate(steps):
        if step == "[]":
            return f"[{path_sql('.'.join(steps[at + 1 :]), 'item')} FOR item IN {sql}]"
        if step.startswith("["):
            value = ", ".join(f"pair.value.{kind}" for kind in _KINDS)
            place = f"list_position([pair.key FOR pair IN {sql}], {literal(step[1:-1])})"
            return f"[coalesce({value}) FOR pair IN {sql}][{place}]"
        sql += f".{identifier(step)}"
    return sql


def _with(shape: Shape | None, steps: list[str], path: str) -> Shape:
    match steps, shape:
        case [], None | str():
            return "VARCHAR"
        case ["[]", *rest], None | list() if "[]" not in rest:
            return [_with(shape[0] if isinstance(shape, list) else None, rest, path)]
        case [step], None | list() if step.startswith("["):
            return [{"key": "VARCHAR", "value": dict.fromkeys(_KINDS, "VARCHAR")}]
        case [key, *rest], None | dict() if not key.startswith("["):
            known = shape if isinstance(shape, dict) else {}
            return known | {key: _with(known.get(key), rest, path)}
    raise InputError(
        f"log_format.columns: the path `{path}` does not fit the others, or has a list in a list"
    )
