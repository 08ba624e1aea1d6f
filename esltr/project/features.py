"""`log`, and feature values for any pairs."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core.errors import InputError
from esltr.core.files import Json, digest
from esltr.core.workspace import is_current, stamps, write_manifest
from esltr.project.base import ProjectBase

if TYPE_CHECKING:
    import pyarrow as pa

    from esltr.features.fetching import Source
    from esltr.features.logging import Logged
    from esltr.scoring.featureset import FeatureSet

QUERIES_A_TASK = 500


@dataclass(frozen=True)
class LogResult:
    output: Path
    queries: int
    rows: int
    deep_rows: int
    """Of the rows, those sampled from deep in BM25's ranking."""
    features: list[str]
    fetched: list[str]
    """The features that the cluster had to be asked for. The others were in the cache."""
    missing_docs: int
    """Pairs left out because the index lacks the document."""
    too_long: int
    """Pairs left out because the query has more words than the cluster takes."""


class Features(ProjectBase):
    def features(self) -> FeatureSet:
        """The project's feature set, with each feature after those that it reads."""
        from esltr.features.files import read_featureset

        written = read_featureset(self.root / self.config.featureset)
        for error in written.undeclared(self.site):
            raise error
        return written.only(written.names)

    def feature_values(self, pairs: pa.Table) -> Logged:
        """The features of each `query` and `doc`, and `params` if the table has them.

        The result's `table` has the pairs whose documents the index holds, with all of their columns.
        """
        import pyarrow as pa

        from esltr.features.logging import log_features

        if "params" not in pairs.column_names:
            pairs = pairs.append_column("params", pa.repeat("{}", len(pairs)))
        return log_features(pairs, self.features(), self._source())

    def log(self, scheduler: str | None = None) -> LogResult:
        """Log feature values for the labels, and for documents from deep in BM25's ranking.

        `scheduler` is the address of a Dask scheduler whose workers see this project at the same path.
        """
        import pyarrow.compute as pc

        from esltr.core.tables import write_table
        from esltr.training.examples import sampled

        features, source = self.features(), self._source()
        inputs = self._log_inputs(features, source)
        examples = sampled(self._examples(), self.config.training)
        # One machine can reach any rate that is worth limiting, and many could not share the limit.
        if scheduler and not self.config.logging.rate:
            self._fill_cache(examples, source, scheduler)
        logged = self._log(examples, source)
        table = logged.table
        deep = pc.sum(pc.equal(table["source"], "deep")).as_py() or 0
        if len(table) == deep:
            raise InputError(
                f"the index '{self.config.index}' has none of the labelled documents, such as "
                f"'{examples['doc'][0]}'. The log's ids must be the values of _id"
            )
        result = LogResult(
            self.workspace.features,
            pc.count_distinct(table["query"]).as_py(),
            len(table),
            deep,
            features.names,
            list(logged.fetched),
            logged.missing_docs,
            logged.too_long,
        )
        write_table(self.workspace.features, table)
        write_manifest(self.workspace.features, inputs, self._log_settings(), result)
        return result

    def features_are_current(self) -> bool:
        """Whether `log` would give what it gave last."""
        inputs = self._log_inputs(self.features(), self._source())
        return is_current(self.workspace.features, inputs, self._log_settings())

    def _examples(self) -> pa.Table:
        """Labels from clicks, with the judgments that `calibrate` has put on their scale; else judgments."""
        from esltr.core.tables import read_table
        from esltr.training.examples import from_clicks, from_judgments, merged

        workspace, settings = self.workspace, self.config.training
        if judgments := self._judgments_alone():
            from esltr.logs.judgments import read_judgments

            return from_judgments(read_judgments(judgments))
        examples = from_clicks(read_table(workspace.labels, "label"), settings)
        if self.config.judgments and workspace.graded.exists():
            examples = merged(from_judgments(read_table(workspace.graded, "calibrate")), examples)
        if not len(examples):
            raise InputError(
                f"no query was searched {settings.min_searches} times or more, so there is nothing to learn "
                "from. Collect more of the log, or lower training.min_searches",
                workspace.labels,
            )
        return examples

    def _judgments_alone(self) -> Path | None:
        """The judgments of a project that has no clicks."""
        has_clicks = self.config.clicks or self.workspace.labels.exists()
        return None if has_clicks or not self.config.judgments else self.root / self.config.judgments

    def _source(self, fingerprint: str | None = None) -> Source:
        from esltr.features import index
        from esltr.features.cache import Cache
        from esltr.features.fetching import Source

        fingerprint = fingerprint or index.fingerprint(self.cluster, self.config.index)
        cache = Cache.open(self.workspace.feature_cache, fingerprint)
        return Source(self.searches, self.scorer, self.site, cache)

    def _log(self, examples: pa.Table, source: Source) -> Logged:
        from esltr.features.deep import sample_deep
        from esltr.features.logging import log_features
        from esltr.training.examples import searches_of, with_deep

        searches, settings = searches_of(examples), self.config.training
        deep = sample_deep(searches, settings.deep_samples, settings.seed, source)
        return log_features(with_deep(examples, searches, deep), self.features(), source)

    def _fill_cache(self, examples: pa.Table, source: Source, scheduler: str) -> None:
        import pyarrow.compute as pc

        from esltr.core import progress
        from esltr.core.workers import map_tasks

        numbers = pc.dictionary_encode(examples["query"].combine_chunks()).indices.to_numpy()
        shard = numbers // QUERIES_A_TASK
        file, fingerprint = self.file.resolve(), source.cache.fingerprint
        tasks = [(file, fingerprint, examples.filter(shard == each)) for each in range(shard.max() + 1)]
        with progress.task("Logging features on the workers", len(tasks)) as advance:
            for _ in map_tasks(_log_shard, tasks, scheduler):
                advance(1)

    def _log_inputs(self, features: FeatureSet, source: Source) -> Json:
        from esltr.features.logging import day_of

        graded = [self.workspace.graded] if self.config.judgments else []
        files = [self._judgments_alone() or self.workspace.labels, *graded]
        return {
            "labels": stamps(file for file in files if file.exists()),
            "features": digest(features.to_plugin()),
            "day": day_of(features),
            "index": source.cache.fingerprint,
            "query": digest(self.config.query, self.config.params),
        }

    def _log_settings(self) -> Json:
        return self.config.training.model_dump(
            include={"seed", "min_searches", "max_queries", "deep_samples"}
        )


def _log_shard(task: tuple[Path, str, pa.Table]) -> None:
    file, fingerprint, examples = task
    project = Features(file)
    project._log(examples, replace(project._source(fingerprint), tag=examples["query"][0].as_py()))
