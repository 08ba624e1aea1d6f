"""A first query and feature set for an index, from its mapping and a sample of its documents."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mean

from esltr.cluster.client import Cluster
from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.features.index import Field, fields_of
from esltr.scoring.featureset import Feature, FeatureSet

SAMPLE = 500
MAX_TEXT_FIELDS, MAX_SIGNALS = 8, 12
TEXT = "{{keywords}}"

_NUMBERS = {"long", "integer", "short", "byte", "double", "float", "half_float", "scaled_float"}
_TITLE = re.compile(
    r"(^|[._])(title|name|headline|subject|heading)([._]|$)|[a-z](Title|Name)$", re.IGNORECASE
)
_IDENTIFIER = re.compile(r"(^|[._])(id|uuid|guid|url|uri|link|href|image|thumbnail)s?$|[a-z](Id|ID|Url)$")


@dataclass(frozen=True)
class Starter:
    query: Json
    features: FeatureSet
    title: str
    """The field that is most like a title."""


@dataclass(frozen=True)
class _Text:
    field: Field
    filled: float
    """The share of documents that have it."""
    words: float
    distinct: float
    """The share of its values that differ."""

    @property
    def name(self) -> str:
        return self.field.name


def starter(cluster: Cluster, index: str, query: Json | None = None) -> Starter:
    """With `query`, the site's own; else one that searches every text field, the title counting double."""
    fields = [field for field in fields_of(cluster, index).values() if field.searchable and not field.nested]
    fields = [field for field in fields if not _IDENTIFIER.search(field.parent or field.name)]
    numbers = [field.name for field in fields if field.type in _NUMBERS]
    body = {
        "size": SAMPLE,
        "query": {"function_score": {"random_score": {"seed": 0, "field": "_seq_no"}}},
        "_source": False,
        "fields": [field.name for field in fields if field.type == "text" and not field.parent],
        "aggs": {str(number): {"stats": {"field": name}} for number, name in enumerate(numbers)},
    }
    reply = cluster.search(index, body)
    sample = [hit.get("fields", {}) for hit in reply["hits"]["hits"]]
    if not (texts := _text_fields(fields, sample)):
        raise InputError(
            f"the index '{index}' has no text field with words in it, so there is nothing to rank by"
        )
    ranges = {name: reply["aggregations"][str(number)] for number, name in enumerate(numbers)}
    query = query or {
        "multi_match": {"query": TEXT, "fields": [f"{texts[0].name}^2", *(text.name for text in texts[1:])]}
    }
    signals = list(_signals(fields, ranges))[:MAX_SIGNALS]
    named: dict[str, Json] = {}
    for name, template in [("bm25", query), *_matches(texts, fields), *signals]:
        name = re.sub(r"\W+|^(?=\d)", "_", name, flags=re.ASCII)
        while name in named:
            name += "_"
        named[name] = template
    features = FeatureSet(tuple(Feature(name, template) for name, template in named.items()))
    return Starter(query, features, texts[0].field.parent or texts[0].name)


def _text_fields(fields: list[Field], sample: list[Json]) -> list[_Text]:
    """The title first, then the fields that most documents have."""
    texts = []
    for field in fields:
        # A text multi-field of a text field is only another analysis of it.
        if field.type == "text" and not any(
            each.name == field.parent and each.type == "text" for each in fields
        ):
            values = [" ".join(map(str, doc[field.name])) for doc in sample if doc.get(field.name)]
            if values:
                words = mean(len(value.split()) for value in values)
                texts.append(_Text(field, len(values) / len(sample), words, len(set(values)) / len(values)))
    if not texts:
        texts = [_Text(field, 1, 1, 1) for field in fields if field.type == "text"]

    def like_a_title(text: _Text) -> float:
        # Titles may repeat, as those of jobs do, so a name such as "title" counts for more than variety.
        named = 1.5 if _TITLE.search(text.name) else 0
        return text.filled * (named + text.distinct) / (1 + abs(text.words - 5) / 20)

    title = sorted(texts, key=like_a_title)[-1:]
    others = sorted((text for text in texts if text not in title), key=lambda text: -round(text.filled, 1))
    return (title + others)[:MAX_TEXT_FIELDS]


def _matches(texts: list[_Text], fields: list[Field]) -> Iterator[tuple[str, Json]]:
    title, names = texts[0].name, [text.name for text in texts]
    for name in names:
        yield name, {"match": {name: TEXT}}
    yield f"{title}_all_words", {"match": {title: {"query": TEXT, "operator": "and"}}}
    yield f"{title}_most_words", {"match": {title: {"query": TEXT, "minimum_should_match": "2<-1"}}}
    fuzzy = {"query": TEXT, "fuzziness": "AUTO", "prefix_length": 2, "max_expansions": 10}
    yield f"{title}_fuzzy", {"match": {title: fuzzy}}
    for field in fields:
        if field.parent == title and field.type in ("text", "keyword"):
            yield field.name, {"match": {field.name: TEXT}}
    for text in texts[:1] + sorted(texts[1:], key=lambda text: -text.words)[:1]:
        if text.field.positions:
            yield f"{text.name}_phrase", {"match_phrase": {text.name: {"query": TEXT, "slop": 1}}}
    if len(names) > 1:
        across = {"query": TEXT, "type": "cross_fields", "fields": names}
        yield "any_field", {"multi_match": across}
        yield "any_field_all_words", {"multi_match": {**across, "operator": "and"}}


def _signals(fields: list[Field], ranges: dict[str, Json]) -> Iterator[tuple[str, Json]]:
    """What is known of a document whatever the query."""
    for field in fields:
        name = field.name
        if (spread := ranges.get(name)) and spread["min"] != spread["max"]:
            if spread["min"] >= 0:
                yield name, {"function_score": {"field_value_factor": {"field": name, "missing": 0}}}
            else:
                # A score may not be negative, so this is the nearness to the highest value.
                slope = {"origin": spread["max"], "scale": spread["max"] - spread["min"]}
                yield name, {"function_score": {"linear": {name: slope}}}
        elif field.type == "date":
            yield f"{name}_recency", {"function_score": {"exp": {name: {"origin": "now/d", "scale": "730d"}}}}
        elif field.type == "boolean":
            yield name, {"constant_score": {"filter": {"term": {name: True}}}}
        elif field.type == "rank_feature":
            yield name, {"rank_feature": {"field": name, "saturation": {"pivot": 1}}}
