"""Features and feature sets. One object fixes their order for logging, training and upload."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

from esltr.core.errors import ClusterError, InputError
from esltr.core.files import Json
from esltr.scoring.site import Site
from esltr.scoring.templates import Template, misuse, undeclared

type Language = Literal["mustache", "derived_expression", "script_feature"]

_VARIABLE = re.compile(r"(?<![\w.])[A-Za-z_]\w*\b(?!\s*\()")
_PLUGIN_QUERY = re.compile(r'"(match_explorer|term_stat|sltr|ltr)"\s*:\s*\{')


@dataclass(frozen=True)
class Feature:
    name: str
    template: Json | str
    language: Language = "mustache"
    declared: tuple[str, ...] = ()
    """The parameters that its author lists."""
    origin: str = field(default="", compare=False)
    """The file and line, for messages."""

    @classmethod
    def from_plugin(cls, stored: Json, origin: str = "") -> Feature:
        language = stored.get("template_language", "mustache")
        return cls(stored["name"], stored["template"], language, tuple(stored.get("params", ())), origin)

    @cached_property
    def served(self) -> Json | str:
        """The template as the cluster runs it: without what would show in the site's hits."""
        if isinstance(self.template, str) or self.language != "mustache":
            return self.template
        bare: Json = _without_output(self.template)
        # Only in a text can the tag of a list stand without quotes.
        return Template(bare).text if Template(bare).lists else bare

    @cached_property
    def text(self) -> str:
        return self.query.text

    @cached_property
    def query(self) -> Template:
        return Template(self.served)

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The names by which an expression or a script may refer to other features and to parameters."""
        if self.language == "mustache":
            return ()
        pattern = _VARIABLE if self.language == "derived_expression" else r"\w+"
        return tuple(dict.fromkeys(re.findall(pattern, self.text)))

    @property
    def needs_plugin(self) -> str | None:
        """Why a stock cluster cannot compute it; None if it can."""
        if self.language != "mustache":
            return f"it is a {self.language}"
        if found := _PLUGIN_QUERY.search(self.text):
            return f"it uses {found[1]}"
        return None if self.query.plain else "it has Mustache tags other than {{name}} and toJson"

    def error(self, message: str) -> InputError:
        return InputError(f"feature '{self.name}': {message}", self.origin)

    def refused(self, error: ClusterError, query: str | None = None) -> InputError:
        case = "" if query is None else f" for the query '{query[:80]}'"
        return self.error(f"the cluster cannot run it{case}: {str(error).split(': ', 1)[-1]}")


@dataclass(frozen=True)
class FeatureSet:
    features: tuple[Feature, ...]

    def __post_init__(self) -> None:
        for feature in self.features:
            if self.by_name[feature.name] is not feature:
                raise self.by_name[feature.name].error("this name is given twice")
        try:
            TopologicalSorter({feature.name: self.inputs_of(feature) for feature in self}).prepare()
        except CycleError as cycle:
            names = cycle.args[1]
            raise self.by_name[names[0]].error(f"it depends on itself: {' -> '.join(names)}") from None

    def __iter__(self) -> Iterator[Feature]:
        return iter(self.features)

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def by_name(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self}

    @property
    def names(self) -> list[str]:
        return list(self.by_name)

    @cached_property
    def params(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for feature in self for name in self.params_of(feature)))

    def params_of(self, feature: Feature) -> tuple[str, ...]:
        """The parameters that it really reads: the plugin gives one that is not listed as empty text."""
        if feature.language == "mustache":
            return feature.query.params
        if feature.language == "derived_expression":
            return tuple(word for word in feature.words if word not in self.by_name)
        return feature.declared

    def undeclared(self, site: Site) -> Iterator[InputError]:
        """An error for each parameter that a feature reads and the site does not give."""
        given = site.params("")
        for feature in self:
            for name in self.params_of(feature):
                if name not in given:
                    derived = feature.language == "derived_expression"
                    yield feature.error(f"there is no feature '{name}', and " * derived + undeclared(name))
            known = feature.language == "mustache" and given.keys() >= set(feature.query.params)
            if known and (fault := misuse(feature.query, given)):
                yield feature.error(fault)

    def inputs_of(self, feature: Feature) -> list[str]:
        """The features whose values it reads. A script that names none may read any before it."""
        named = [word for word in feature.words if word in self.by_name]
        if feature.language != "script_feature":
            return named
        if "feature_vector" not in feature.words:
            return []
        return [name for name in named if name != feature.name] or self.names[
            : self.names.index(feature.name)
        ]

    def only(self, names: Iterable[str]) -> FeatureSet:
        """These features and their inputs, with each input first: the plugin reads a later one as 0."""
        wanted, ordered = set(names), {}

        def place(feature: Feature) -> None:
            if feature.name not in ordered:
                for name in self.inputs_of(feature):
                    place(self.by_name[name])
                ordered[feature.name] = feature

        for feature in self:
            if feature.name in wanted:
                place(feature)
        return FeatureSet(tuple(ordered.values()))

    def to_plugin(self, wrapped: bool = False) -> list[Json]:
        """The plugin's own form.

        Plugin releases disagree on what a tree does with a feature that does not match. A `wrapped`
        query matches every document, with 0 where the plain one does not, so the question never arises.
        """
        return [
            {
                "name": feature.name,
                "params": list(self.params_of(feature)),
                "template_language": feature.language,
                "template": _wrap(feature) if wrapped else feature.served,
            }
            for feature in self
        ]


def _wrap(feature: Feature) -> Json | str:
    if feature.language != "mustache":
        return feature.template
    if isinstance(feature.served, str):
        return f'{{"bool": {{"filter": {{"match_all": {{}}}}, "should": {feature.served} }}}}'
    return {"bool": {"filter": {"match_all": {}}, "should": feature.served}}


def _without_output(node: Any) -> Any:
    if isinstance(node, dict):
        return {
            key: _without_output(each) for key, each in node.items() if key not in ("_name", "inner_hits")
        }
    return [_without_output(each) for each in node] if isinstance(node, list) else node
