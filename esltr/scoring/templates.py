"""Queries with `{{parameters}}`, filled in just as the plugin's Mustache fills them in."""

import re
from collections.abc import Mapping

import orjson

from esltr.core.errors import InputError
from esltr.core.files import Json

KEYWORDS = "keywords"
type Value = str | int | float
type Params = Mapping[str, Value | list[Value]]

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_AS_JSON = re.compile(r"\{\{#toJson\}\}\s*(?!keywords\b)(\w+)\s*\{\{/toJson\}\}")
_SECTION = re.compile(r"\{\{#(?:toJson|join)[^}]*\}\}\s*(\w+)|\{\{[#^&]\s*(?!toJson|join)(\w+)")


class Template:
    """A query as an object, or as JSON text, with Mustache tags in it.

    `{{name}}` stands for a text or a number, and `{{#toJson}}name{{/toJson}}` for a list.
    """

    def __init__(self, source: Json | str):
        self.text = text = source if isinstance(source, str) else _text_of(source)
        self.values: tuple[str, ...] = tuple(dict.fromkeys(_VARIABLE.findall(text)))
        self.lists: tuple[str, ...] = tuple(dict.fromkeys(_AS_JSON.findall(text)))
        sections = ("".join(found) for found in _SECTION.findall(text))
        self.params: tuple[str, ...] = tuple(dict.fromkeys([*self.values, *sections]))
        self._format = _AS_JSON.sub(r"%([\1])s", _VARIABLE.sub(r"%(\1)s", text.replace("%", "%%")))
        self.plain = "{{" not in self._format and "{{{" not in text
        """Whether it has only those two kinds of tag. The plugin alone fills in the others."""

    def render(self, params: Params) -> orjson.Fragment:
        """The query, ready to be placed in a request. Each value stays text, whatever it holds."""
        return orjson.Fragment(self._filled(params))

    def parse(self, params: Params) -> Json:
        """The query as an object that can be looked into."""
        query: Json = orjson.loads(self._filled(params))
        return query

    def _filled(self, params: Params) -> str:
        filled = {name: orjson.dumps(str(params[name]))[1:-1].decode() for name in self.values}
        for name in self.lists:
            filled[f"[{name}]"] = orjson.dumps(params[name]).decode()
        return self._format % filled


def _text_of(source: Json) -> str:
    """In an object, the tag of a list has to stand in quotes, which are no part of the list."""
    return re.sub(f'"({_AS_JSON.pattern})"', r"\1", orjson.dumps(source).decode())


def misuse(template: Template, defaults: Params) -> str | None:
    """What is wrong with the way in which a template uses the project's parameters, if anything is."""
    for name in template.params:
        is_list = isinstance(defaults.get(name), list)
        if name != KEYWORDS and name not in defaults:
            return undeclared(name)
        if is_list and name in template.values:
            return f"the parameter '{name}' is a list, so write it as {{{{#toJson}}}}{name}{{{{/toJson}}}}"
        if name in template.lists and isinstance(defaults[name], str):
            return f"the parameter '{name}' is used as a list, so give it a list as its default, such as []"
    return None


def undeclared(name: str) -> str:
    return (
        f"the parameter '{name}' is not declared. Give it a default under `params` in esltr.yaml; "
        f'if it is the searcher\'s text, write {name}: "{{{{keywords}}}}" there'
    )


def checked_template(source: Json, defaults: Params) -> Template:
    """The template of a query that esltr itself fills in."""
    template = Template(source)
    if not template.plain:
        raise InputError("only the tags {{name}} and {{#toJson}}name{{/toJson}} can be used here")
    if fault := misuse(template, defaults):
        raise InputError(fault)
    return template
