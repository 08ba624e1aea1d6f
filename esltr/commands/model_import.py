"""`model import` and `model export`: take in a model from elsewhere, or write one as a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from esltr.commands.context import Context, File
from esltr.core import progress
from esltr.core.errors import EsltrError, InputError
from esltr.core.files import Json
from esltr.features.files import locate, read_featureset
from esltr.scoring.bundle import RECORDS, is_bundle, read_bundle, write_bundle
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.importing import HUGE, Absent, absent_in, convert, features_of, twin_of
from esltr.scoring.loggers import log_values
from esltr.scoring.model import Matrix, Model
from esltr.scoring.originals import read_original
from esltr.scoring.rankers import Ranker
from esltr.scoring.ranking import rank
from esltr.scoring.rescaling import rescaled, scales_of
from esltr.scoring.titles import likely_queries
from esltr.scoring.verify import verify

SAMPLE_QUERIES, SAMPLE_DOCS = 40, 20
ROUNDING = 1e-4
"""Of the scores' size. The original adds its trees from another start, and so rounds otherwise."""


@dataclass(frozen=True)
class ImportResult:
    model: str
    scorer: str
    features: list[str]
    absent: str
    verified_rows: int
    rescaled: dict[str, float] = field(default_factory=dict)
    """The features that this engine scores on another scale, each with the factor given to its thresholds."""


@dataclass(frozen=True)
class ExportResult:
    model: str
    output: Path


def model_export(project: Context, model: str | None = None, output: File | None = None) -> ExportResult:
    loaded = project.models.load(model or project.models.promoted or project.models.candidate())
    records = {topic: record for topic in RECORDS if (record := project.models.read(loaded.name, topic))}
    path = Path(output or f"{loaded.name}.zip")
    write_bundle(path, loaded, records)
    return ExportResult(loaded.name, path)


def model_import(
    project: Context,
    file: File,
    featureset: File | None = None,
    rename: Mapping[str, str] | None = None,
    absent: Absent | None = None,
    first_column: int | None = None,
) -> ImportResult:
    if is_bundle(Path(file)):
        return _import_bundle(project, Path(file))
    original = read_original(Path(file))
    features = read_featureset(locate(featureset) if featureset else project.root / project.config.featureset)
    try:
        named = features_of(original, features, rename or {}, first_column)
        # A twin shows where its feature does not match, which the feature's own 0 does not.
        twins = {name: twin_of(each) if each.language == "mustache" else each for name, each in named.items()}
        both = FeatureSet(tuple({each.name: each for each in (*features, *twins.values())}.values()))
        probing = both.only(each.name for each in twins.values())
        sample = _logged(project, probing, _likely_searches(project))
        values = dict(zip(probing.names, _matrix(sample).T, strict=True))
        columns = {name: values[each.name] for name, each in twins.items()}
        absent = absent or absent_in(
            original, [name for name, each in columns.items() if (each >= HUGE).any()]
        )
    except InputError as error:
        raise InputError(str(error), file) from None
    model, missing = convert(original, named, features, absent), 0 if absent == "zero" else np.nan
    expected = original.score({name: np.where(each >= HUGE, missing, each) for name, each in columns.items()})
    sample = _logged(project, model.features, sample)
    ours = model.score(_matrix(sample))
    if ours.shape != expected.shape or np.ptp(ours - expected) > ROUNDING * np.abs(ours).max():
        raise EsltrError(f"{file} was not imported: on this index it would not give the original's scores")
    rows = _added(project, model, file, {"sample": {"searches": sample}})
    return ImportResult(model.name, project.scorer.name, model.features.names, absent, rows)


def _import_bundle(project: Context, file: Path) -> ImportResult:
    model, records = read_bundle(file)
    theirs = records["sample"]["searches"]
    if not (here := _logged(project, model.features, theirs)):
        raise InputError(
            f"the index has none of the model's sample documents, such as '{theirs[0]['docs'][0]}', so its "
            "feature values cannot be compared. If the model's project has an id_field, set the same here",
            file,
        )
    known = {
        (each["query"], doc): row
        for each in theirs
        for doc, row in zip(each["docs"], each["values"], strict=True)
    }
    then = np.array([known[each["query"], doc] for each in here for doc in each["docs"]], np.float32)
    if scales := scales_of(model, then, _matrix(here)):
        model, factors = rescaled(model, scales), [scales.get(name, 1) for name in model.features.names]
        theirs = [each | {"values": np.multiply(each["values"], factors).tolist()} for each in theirs]
        told = ", ".join(f"{name} by {factor:.3g}" for name, factor in scales.items())
        progress.note(
            f"This engine scores on another scale, so the model's thresholds are multiplied: {told}"
        )
    rows = _added(project, model, file, records | {"sample": {"searches": theirs}})
    return ImportResult(model.name, project.scorer.name, model.features.names, "zero", rows, scales)


def _added(project: Context, model: Model, file: File, records: Mapping[str, Json]) -> int:
    """Add the model to the project if the cluster scores it rightly. Gives the number of rows checked."""
    project.install(model)
    checked = verify(model, records["sample"]["searches"], project.scorer, project.site, project.searches)
    if problem := checked.fault or checked.drift:
        raise EsltrError(f"{file} was not imported: {problem}")
    project.models.add(model, **records)
    return checked.rows


def _likely_searches(project: Context) -> list[Json]:
    """BM25's results for some likely queries."""
    texts = likely_queries(SAMPLE_QUERIES, project.searches)
    pages = rank(Ranker(), list(map(project.site.params, texts)), SAMPLE_DOCS, project.site, project.searches)
    if not any(pages):
        raise InputError(
            "the query finds nothing for the index's own titles. Run `esltr check`", project.file
        )
    found = zip(texts, pages, strict=True)
    return [
        {"query": text, "params": {}, "docs": [hit["_id"] for hit in hits]} for text, hits in found if hits
    ]


def _logged(project: Context, features: FeatureSet, searches: Sequence[Json]) -> list[Json]:
    """The searches with those of their documents that the index has, and their feature values now."""
    for error in features.undeclared(project.site):
        raise error
    sample = []
    with project.scorer.logger(features) as logger:
        for search in searches:
            pairs = project.site.params(search["query"], search["params"]), search["docs"]
            ((docs, values),) = project.searches.run(log_values(logger, [pairs], project.searches.layout))
            sample += [search | {"docs": docs, "values": values.tolist()}] * bool(docs)
    return sample


def _matrix(sample: Sequence[Json]) -> Matrix:
    return np.array([row for search in sample for row in search["values"]], np.float32)
