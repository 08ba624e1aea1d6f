"""Feature sets as files: esltr's YAML, and the plugin's own JSON."""

from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from esltr.core.files import Json, shipped, write_json, write_text
from esltr.core.yamlfile import Document, Place, read_document, to_yaml
from esltr.scoring.featureset import Feature, FeatureSet, Language

_LANGUAGES = ("derived_expression", "script_feature")


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(min_length=1)
    params: list[str] = []
    template_language: Language = "mustache"
    template: Any


def ready_sets() -> dict[str, Path]:
    """The feature sets that ship with esltr, by name."""
    return {file.stem: file for file in sorted(shipped("featuresets").glob("*.yaml"))}


def locate(file: str | PathLike[str]) -> Path:
    """This file, or else the ready set of this name."""
    return Path(file) if Path(file).is_file() else ready_sets().get(str(file), Path(file))


def read_featureset(path: Path) -> FeatureSet:
    """Read `features` as a mapping of names to queries, or as the plugin's list, however it is wrapped.

    A file with nothing but a `query` is one feature, named after the file.
    """
    document = read_document(path)
    data, place = document.data, list[str | int]()
    if isinstance(data, dict) and list(data) == ["query"]:
        return FeatureSet((_short(document, path.stem, data["query"], ["query"]),))
    for wrapper in ("_source", "featureset", "features"):
        if isinstance(data, dict) and wrapper in data:
            data, place = data[wrapper], [*place, wrapper]
    if data and isinstance(data, list):
        return FeatureSet(tuple(_stored(document, [*place, number]) for number in range(len(data))))
    if data and isinstance(data, dict) and place[-1:] == ["features"]:
        named = [_short(document, str(name), body, [*place, str(name)]) for name, body in data.items()]
        return FeatureSet(tuple(named))
    raise document.error("a feature set needs `features`, with a name and a query for each", place)


def write_featureset(path: Path, features: FeatureSet, heading: str = "") -> None:
    """As the plugin's JSON if the name ends in .json, else as YAML."""
    if path.suffix.lower() == ".json":
        write_json(path, {"featureset": {"features": features.to_plugin()}}, private=False)
    else:
        text = to_yaml({"features": {each.name: _shortened(each) for each in features}})
        write_text(path, heading + text, private=False)


def _stored(document: Document, place: Place) -> Feature:
    return _checked(document, document.parse(_Stored, place).model_dump(), place)


def _short(document: Document, name: str, body: Any, place: Place) -> Feature:
    stored: Json = {"name": name, "template": body}
    if isinstance(body, dict) and (language := next((key for key in _LANGUAGES if key in body), None)):
        params = body.get("params", [])
        if set(body) - {language, "params"} or not isinstance(params, list):
            raise document.error(
                f"feature '{name}': only a list of `params` may stand beside {language}", place
            )
        stored |= {"template": body[language], "template_language": language, "params": map(str, params)}
    return _checked(document, stored, place)


def _checked(document: Document, stored: Json, place: Place) -> Feature:
    feature = Feature.from_plugin(stored, document.where(place))
    template = feature.template
    if feature.language == "derived_expression" and not isinstance(template, str):
        raise feature.error("a derived_expression is text, such as title / (1 + body)")
    if not template or not isinstance(template, dict | str):
        raise feature.error('this should be a query, such as {match: {title: "{{keywords}}"}}')
    if feature.language == "mustache" and isinstance(template, dict):
        if "query" in template:
            raise feature.error("leave out the outer `query` key")
        if len(template) > 1:
            raise feature.error(
                f"a query has one key, its type, but this has {', '.join(map(str, template))}"
            )
    return feature


def _shortened(feature: Feature) -> object:
    if feature.language == "mustache":
        return feature.template
    takes = feature.language == "script_feature" and feature.declared
    return {feature.language: feature.template} | ({"params": list(takes)} if takes else {})
