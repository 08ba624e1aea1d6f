"""The site's own search, as the config gives it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import orjson

from esltr.cluster.layout import Layout
from esltr.core.errors import InputError
from esltr.scoring.rules import Rules
from esltr.scoring.search import DEFAULT_SIZE, Search, without_details
from esltr.scoring.templates import KEYWORDS, Params, Template, Value


@dataclass(frozen=True)
class Site:
    request: Template
    """The whole body of the site's request."""
    defaults: Params
    """The parameters that the request and the features share."""
    rules: Rules = field(default_factory=Rules)

    def params(self, keywords: str, given: Mapping[str, object] | None = None) -> Params:
        """The parameters of one search. A default of "{{keywords}}" is another name for the keywords."""
        params = {
            name: keywords if default == "{{keywords}}" else default
            for name, default in self.defaults.items()
        }
        for name, value in (given or {}).items():
            # A URL gives each of its parameters as a list.
            one = value[0] if isinstance(value, list) and len(value) == 1 else value
            if name in params and one not in (None, ""):
                params[name] = _like(self.defaults[name], name, one)
        return {**params, KEYWORDS: keywords}

    def search(self, params: Params, layout: Layout) -> Search:
        """The site's search, for the ids of its hits alone."""
        search = Search.of({"size": DEFAULT_SIZE, **self.request.parse(params)}, params, layout, self.rules)
        search.body = without_details(search.body) | layout.asking_for_ids
        search.own_query, search.ids_only = True, not layout.id_field
        return search


def _like(default: object, name: str, value: object) -> Value | list[Value]:
    """The value in its default's type, since logs and URLs give text and expressions take only numbers."""
    if isinstance(default, list):
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(value) if isinstance(value, str) and value.startswith("[") else value
        values = value if isinstance(value, list | tuple) else [value]
        return [_one_like(default[0] if default else "", name, each) for each in values]
    return _one_like(default, name, value[-1] if value and isinstance(value, list) else value)


def _one_like(default: object, name: str, value: object) -> Value:
    if isinstance(default, str):
        return str(value).lower() if isinstance(value, bool) else str(value)
    try:
        number = orjson.loads(str(value))
    except orjson.JSONDecodeError:
        number = None
    if not isinstance(number, int | float):
        raise InputError(f"the parameter '{name}' should be a number, as its default is, not '{value}'")
    return number
