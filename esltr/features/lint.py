"""Faults in a feature set that the cluster would take without a word."""

import difflib
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

import numpy as np
import orjson
from numpy.typing import NDArray

from esltr.core.files import Json
from esltr.features.index import Field
from esltr.scoring.featureset import Feature, FeatureSet

_KEYED_BY_FIELD = {
    *("match", "match_phrase", "match_phrase_prefix", "match_bool_prefix", "intervals", "span_term"),
    *(
        "term",
        "terms",
        "terms_set",
        "prefix",
        "wildcard",
        "regexp",
        "fuzzy",
        "range",
        "gauss",
        "exp",
        "linear",
    ),
}
_OPTIONS = {"boost", "_name", "multi_value_mode"}
_NAMING_FIELDS = {"field", "fields", "default_field"}
_IN_SCRIPT = re.compile(r"""doc\[\s*['"]([^'"]+)['"]\s*\]""")


def unknown_fields(template: Json | str, fields: Mapping[str, Field]) -> Iterator[str]:
    """A sentence for each field that the query names and the index lacks, or that it cannot reach."""
    if isinstance(template, str):
        try:
            template = orjson.loads(template)
        except orjson.JSONDecodeError:
            return
    for name in dict.fromkeys(_fields_named(template)):
        if name in fields and fields[name].nested and b'"nested"' not in orjson.dumps(template):
            yield f"the field '{name}' is nested, so only a `nested` query reaches it"
        elif (
            "{{" not in name and name[:1] != "_" and not any(_covers(name, each) for each in fields.values())
        ):
            near = difflib.get_close_matches(name, list(fields), n=1)
            yield f"the index has no field '{name}'" + (f". Did you mean '{near[0]}'?" if near else "")


def doubts(features: FeatureSet) -> Iterator[tuple[Feature, str]]:
    """What works in esltr, but may not do what its author expects."""
    for place, feature in enumerate(features):
        if later := [name for name in features.inputs_of(feature) if name not in features.names[:place]]:
            yield (
                feature,
                f"it refers forward to '{later[0]}', which the plugin would read as 0. "
                f"esltr puts '{later[0]}' first; move it up in the file too",
            )
        if feature.language == "mustache" and re.search(r'"query_string"\s*:\s*\{', feature.text):
            yield feature, "query_string fails a search that has a lone quote. Use simple_query_string"
        if "{{{" in feature.text:
            yield feature, "a tag in three braces is not escaped, so a quote in a search breaks it. Use two"


def idle(features: FeatureSet, values: NDArray[np.float32]) -> Iterator[tuple[Feature, str]]:
    """The features that cannot tell these rows apart."""
    for feature, column in zip(features, values.T, strict=True):
        if len(column) > 1 and column.min() == column.max():
            does = f"is always {column[0]:g}" if column[0] else "never matches"
            yield (
                feature,
                f"it {does} on {len(column):,} sampled results. If that holds for all, it is of no use",
            )


def _fields_named(query: object) -> Iterator[str]:
    if isinstance(query, str):
        yield from _IN_SCRIPT.findall(query)
    elif isinstance(query, list):
        for item in query:
            yield from _fields_named(item)
    elif isinstance(query, dict):
        for key, value in query.items():
            if key in _KEYED_BY_FIELD and isinstance(value, dict):
                yield from (str(name) for name in value if name not in _OPTIONS)
            elif key in _NAMING_FIELDS:
                names = value if isinstance(value, list) else [value]
                yield from (name.partition("^")[0] for name in names if isinstance(name, str))
            elif key != "params":
                yield from _fields_named(value)


def _covers(name: str, field: Field) -> bool:
    open_ended = field.type in ("flattened", "flat_object", "rank_features", "search_as_you_type")
    return fnmatchcase(field.name, name) or (open_ended and name.startswith(f"{field.name}."))
