"""Queries with `{{parameters}}`, filled in just as the plugin's Mustache fills them in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import orjson

from esltr.core.errors import InputError
from esltr.core.files import Json

KEYWORDS = "keywords"
type Params = Mapping[str, str | int | float]

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_SECTION = re.compile(r"\{\{#(?:toJson|join)[^}]*\}\}\s*(\w+)|\{\{[#^&]\s*(?!toJson|join)(\w+)")


class Template:
    """A query as an object, or as JSON text, with Mustache tags in it."""

    def __init__(self, source: Json | str):
        text = source if isinstance(source, str) else orjson.dumps(source).decode()
        named = _VARIABLE.findall(text) + ["".join(found) for found in _SECTION.findall(text)]
        self.params: tuple[str, ...] = tuple(dict.fromkeys(named))
        self._format = _VARIABLE.sub(r"%(\1)s", text.replace("%", "%%"))
        self.plain = "{{" not in self._format and "{{{" not in text
        """Whether it has only `{{name}}` tags. The plugin alone fills in sections and unescaped tags."""

    def render(self, params: Params) -> orjson.Fragment:
        """The query, ready to be placed in a request. Each value stays text, whatever it holds."""
        escaped = {name: orjson.dumps(str(params[name]))[1:-1].decode() for name in self.params}
        return orjson.Fragment(self._format % escaped)


@dataclass(frozen=True)
class SiteQuery:
    """The site's own query, and the defaults of the parameters that it and the features share."""

    template: Template
    defaults: Params

    def __post_init__(self) -> None:
        if not self.template.plain:
            raise InputError("query: only tags of the form {{name}} can be used here")
        for name in self.template.params:
            if name != KEYWORDS and name not in self.defaults:
                raise InputError(f"query: {undeclared(name)}")

    def params(self, keywords: str, given: Mapping[str, object] | None = None) -> Params:
        """The parameters of one search. A default of "{{keywords}}" is another name for the keywords."""
        params = {
            name: keywords if default == "{{keywords}}" else default
            for name, default in self.defaults.items()
        }
        for name, value in (given or {}).items():
            if name in params and value not in (None, ""):
                params[name] = _like(self.defaults[name], name, value)
        return {**params, KEYWORDS: keywords}

    def body(self, params: Params) -> Json:
        """A search for ids alone."""
        return {"query": self.template.render(params), "_source": False, "track_total_hits": False}


def undeclared(name: str) -> str:
    return (
        f"the parameter '{name}' is not declared. Give it a default under `params` in esltr.yaml; "
        f'if it is the searcher\'s text, write {name}: "{{{{keywords}}}}" there'
    )


def _like(default: object, name: str, value: object) -> str | int | float:
    """The value in its default's type, since logs and URLs give text and expressions take only numbers."""
    if isinstance(default, str):
        return str(value).lower() if isinstance(value, bool) else str(value)
    try:
        number = orjson.loads(str(value))
    except orjson.JSONDecodeError:
        number = None
    if not isinstance(number, int | float):
        raise InputError(f"the parameter '{name}' should be a number, as its default is, not '{value}'")
    return number
