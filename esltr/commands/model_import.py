"""`model import`: take in an XGBoost model that was trained elsewhere."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from esltr.commands.context import Context, File
from esltr.core.errors import EsltrError, InputError
from esltr.core.files import Json
from esltr.features.files import locate, read_featureset
from esltr.scoring.importing import Absent, absent_in, convert, read_dump
from esltr.scoring.loggers import log_values
from esltr.scoring.model import Model
from esltr.scoring.rankers import Ranker
from esltr.scoring.ranking import rank
from esltr.scoring.titles import likely_queries
from esltr.scoring.verify import verify

SAMPLE_QUERIES, SAMPLE_DOCS = 40, 20


@dataclass(frozen=True)
class ImportResult:
    model: str
    scorer: str
    features: list[str]
    absent: str
    verified_rows: int


def model_import(
    project: Context,
    file: File,
    featureset: File | None = None,
    rename: Mapping[str, str] | None = None,
    absent: Absent | None = None,
) -> ImportResult:
    dump = read_dump(Path(file))
    features = read_featureset(locate(featureset) if featureset else project.root / project.config.featureset)
    try:
        absent = absent or absent_in(dump)
        model = convert(dump, features, absent, rename or {})
    except InputError as error:
        raise InputError(str(error), file) from None
    project.install(model)
    sample = _fresh_sample(project, model)
    checked = verify(model, sample, project.scorer, project.site, project.searches)
    if checked.fault:
        raise EsltrError(f"{file} was not imported: {checked.fault}")
    project.models.add(model, sample={"searches": sample})
    return ImportResult(model.name, project.scorer.name, model.features.names, absent, checked.rows)


def _fresh_sample(project: Context, model: Model) -> list[Json]:
    """BM25's results for some likely queries, with the model's feature values as they are now."""
    texts, sample = likely_queries(SAMPLE_QUERIES, project.searches), []
    queries = [project.site.params(text) for text in texts]
    pages = rank(Ranker(), queries, SAMPLE_DOCS, project.site, project.searches)
    with project.scorer.logger(model.features) as logger:
        for text, params, hits in zip(texts, queries, pages, strict=True):
            pairs = params, [hit["_id"] for hit in hits or ()]
            ((docs, values),) = project.searches.run(log_values(logger, [pairs], project.searches.layout))
            if docs:
                sample.append({"query": text, "params": {}, "docs": docs, "values": values.tolist()})
    if not sample:
        raise InputError(
            "the query finds nothing for the index's own titles. Run `esltr check`", project.file
        )
    return sample
