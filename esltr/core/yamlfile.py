"""YAML and JSON files that people write, read so that every complaint has a line number."""

import difflib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from esltr.core.errors import InputError

MAX_BYTES = 4_000_000
MAX_DEPTH = 64
MAX_VALUES = 500_000

type Place = Sequence[str | int]


@dataclass(frozen=True)
class Document:
    """A file's data, and the line of each place in it."""

    path: Path
    data: Any
    root: Node | None

    def error(self, message: str, place: Place = ()) -> InputError:
        return InputError(message, self.where(place))

    def where(self, place: Place) -> str:
        """The file, and the line of the deepest part of `place` that it has."""
        node, line = self.root, None
        for step in place:
            if isinstance(node, MappingNode):
                for key, value in node.value:
                    if key.value == step:
                        node, line = value, key.start_mark.line + 1
            elif isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line + 1
        return f"{self.path}:{line}" if line else str(self.path)

    def parse[M: BaseModel](self, model: type[M], place: Place = ()) -> M:
        """The data at `place` as a `model`."""
        data = self.data
        for step in place:
            data = data[step]
        try:
            return model.model_validate(data)
        except ValidationError as invalid:
            # A misspelt key also leaves a required one missing: the misspelling is the cause.
            fault = min(invalid.errors(), key=lambda each: each["type"] != "extra_forbidden")
            steps = [step for step in fault["loc"] if "[" not in str(step)]
            name = ".".join(map(str, steps))
            if fault["type"] == "extra_forbidden":
                near = difflib.get_close_matches(str(steps[-1]), _keys(model), n=1)
                message = f"unknown key '{name}'" + (f". Did you mean '{near[0]}'?" if near else "")
            elif fault["type"] == "missing":
                message = f"the key '{name}' is missing"
            elif fault["type"] == "model_type":
                message = f"{name or 'this'} should be a mapping of keys to values"
            else:
                message = f"{name}: " * bool(name) + fault["msg"].removeprefix("Value error, ")
            raise self.error(message, [*place, *steps]) from None


def read_document(path: Path) -> Document:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the file is over the limit of {MAX_BYTES:,} bytes", path)
    yaml = YAML(typ="safe", pure=True)
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            # JSON is YAML, but for tabs and surrogate pairs: its own parser gives the data, YAML's the lines.
            data = orjson.loads(text)
            root = yaml.compose(text.replace("\t", " "))
            _check(root, path)
        else:
            root = yaml.compose(text)
            _check(root, path)
            data = None if root is None else _Constructor(loader=yaml).construct_document(root)
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8", path) from None
    except orjson.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", path, error.lineno) from None
    except RecursionError:
        raise InputError(f"nested more than {MAX_DEPTH} levels deep", path) from None
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        raise InputError(f"not valid YAML: {problem}", path, mark and mark.line + 1) from None
    return Document(path, data, root)


def to_yaml(data: object, inline: bool = True) -> str:
    """YAML in the order given. With `inline`, the innermost mappings and lists are on one line."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.representer.default_flow_style = None if inline else False
    yaml.width = 110
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(data, text)
    return text.getvalue()


class _Constructor(SafeConstructor):
    """Dates stay text, as the cluster takes them."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _check(root: Node | None, path: Path) -> None:
    """Refuse repeated keys, unquoted templates, and sizes that only a mistake or an alias loop gives."""
    pending, seen = [(root, 1)] if root else [], 0
    while pending:
        node, depth = pending.pop()
        seen += 1
        if depth > MAX_DEPTH:
            raise InputError(f"nested more than {MAX_DEPTH} levels deep", path, node.start_mark.line + 1)
        if seen + len(pending) > MAX_VALUES:
            raise InputError(f"more than {MAX_VALUES:,} values once its aliases are expanded", path)
        if isinstance(node, SequenceNode):
            pending += [(item, depth + 1) for item in node.value]
        elif isinstance(node, MappingNode):
            keys = set()
            for key, value in node.value:
                line = key.start_mark.line + 1
                if not isinstance(key, ScalarNode):
                    raise InputError('a template needs quotes: write "{{keywords}}"', path, line)
                if key.value in keys:
                    raise InputError(f"the key '{key.value}' is given twice", path, line)
                keys.add(key.value)
                pending.append((value, depth + 1))


def _keys(model: type[BaseModel]) -> list[str]:
    schema = model.model_json_schema()
    return [key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())]
