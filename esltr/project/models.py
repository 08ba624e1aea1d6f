"""`model list / show / import / rollback / delete`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core import progress
from esltr.core.errors import EsltrError, InputError
from esltr.core.files import Json
from esltr.project.deploying import Deploying, Promotion
from esltr.project.serving import Serving

if TYPE_CHECKING:
    from esltr.scoring.importing import Absent
    from esltr.scoring.model import Model

SAMPLE_QUERIES, SAMPLE_DOCS = 40, 20


@dataclass(frozen=True)
class ModelSummary:
    name: str
    made: datetime
    promoted: bool
    trees: int
    features: list[str]
    gain: dict[str, float]
    """In held-out nDCG@10 over BM25 at each window, if it has been evaluated."""


@dataclass(frozen=True)
class ModelList:
    promoted: str | None
    models: list[ModelSummary]


@dataclass(frozen=True)
class ModelDetails:
    model: ModelSummary
    scorer: str
    importance: dict[str, float]
    rescore: Json
    """The clause for any application's search, with each parameter as a `{{tag}}`. It needs the plugin."""


@dataclass(frozen=True)
class ImportResult:
    model: str
    scorer: str
    features: list[str]
    absent: str
    verified_rows: int


@dataclass(frozen=True)
class Deletion:
    deleted: str


class Models(Deploying, Serving):
    def model_list(self) -> ModelList:
        """The workspace's models, oldest first."""
        return ModelList(
            self.models.promoted, [self._summary(self.models.load(name)) for name in self.models.names()]
        )

    def model_show(self, model: str | None = None, window: int = 1024) -> ModelDetails:
        """A model, by default the promoted one, with its rescore clause for this window."""
        from esltr.scoring.rankers import PluginRanker

        loaded = self.models.load(model or self.models.promoted or self.models.candidate())
        tags = {name: f"{{{{{name}}}}}" for name in loaded.features.params}
        training = self.models.read(loaded.name, "training")
        return ModelDetails(
            self._summary(loaded),
            self.config.scorer or self.scorer.name,
            training["result"]["importance"] if training else {},
            PluginRanker(loaded, window, self.config.store).rescore(tags),
        )

    def model_import(
        self,
        file: str | PathLike[str],
        featureset: str | PathLike[str] | None = None,
        rename: Mapping[str, str] | None = None,
        absent: Absent | None = None,
    ) -> ImportResult:
        """Take in an XGBoost model and check it on the cluster. `deploy` then promotes it.

        `featureset` is by default the project's, and `rename` maps the model's names for features to those
        in it. `absent` is what the model was trained with where a feature did not match; by default its
        trees tell.
        """
        from esltr.features.files import locate, read_featureset
        from esltr.scoring.importing import absent_in, convert, read_dump
        from esltr.scoring.verify import verify

        dump = read_dump(Path(file))
        features = read_featureset(locate(featureset) if featureset else self.root / self.config.featureset)
        try:
            absent = absent or absent_in(dump)
            model = convert(dump, features, absent, rename or {})
        except InputError as error:
            raise InputError(str(error), file) from None
        self._install(model)
        sample = self._fresh_sample(model)
        checked = verify(model, sample, self.scorer, self.site, self.searches)
        if checked.fault:
            raise EsltrError(f"{file} was not imported: {checked.fault}")
        self.models.add(model, sample={"searches": sample})
        return ImportResult(model.name, self.scorer.name, model.features.names, absent, checked.rows)

    def model_rollback(self) -> Promotion:
        """Return to the model that was promoted before. `run` will not promote the withdrawn one again."""
        history = self.models.state.promoted
        if len(history) < 2:
            raise InputError("no model was promoted before this one, so there is none to return to")
        self._ready(self.models.load(history[-2]))
        self.models.withdraw(history[-1])
        if history[-1] in self.pinned_models():
            progress.note(f"The live test keeps {history[-1]} until you restart it with `esltr serve --new`")
        return Promotion(history[-2], history[-1], self.scorer.name)

    def model_delete(self, model: str) -> Deletion:
        """Delete a model from the cluster and the workspace, unless it is promoted or in the experiment."""
        self.models.load(model)
        if model in self.pinned_models():
            raise InputError(
                f"the live experiment uses {model}, so it cannot be deleted. "
                "`esltr serve --new`, or another experiment.name, starts one without it"
            )
        self.models.delete(model, lambda: self.scorer.remove(model))
        return Deletion(model)

    def _summary(self, model: Model) -> ModelSummary:
        rankers = (self.models.read(model.name, "evaluation") or {}).get("rankers", ())
        return ModelSummary(
            model.name,
            self.models.made(model.name),
            model.name == self.models.promoted,
            len(model.trees) - 1,
            model.features.names,
            {
                each["ranker"]: each["over_bm25"]["ndcg"]["delta"]
                for each in rankers
                if each["ranker"].startswith("ltr")
            },
        )

    def _fresh_sample(self, model: Model) -> list[Json]:
        """BM25's results for some likely queries, with the model's feature values as they are now."""
        from esltr.scoring.loggers import logged
        from esltr.scoring.rankers import Ranker
        from esltr.scoring.ranking import rank
        from esltr.scoring.titles import likely_queries

        queries = likely_queries(SAMPLE_QUERIES, self.searches)
        asked, sample = [self.site.params(query) for query in queries], []
        pages = rank(Ranker(), asked, SAMPLE_DOCS, self.site, self.searches)
        with self.scorer.logger(model.features) as logger:
            for query, params, hits in zip(queries, asked, pages, strict=True):
                docs, values = logged(logger, params, [hit["_id"] for hit in hits or ()], self.searches)
                if docs:
                    sample.append({"query": query, "params": {}, "docs": docs, "values": values.tolist()})
        if not sample:
            raise InputError(
                "the query finds nothing for the index's own titles. Run `esltr check`", self.file
            )
        return sample
