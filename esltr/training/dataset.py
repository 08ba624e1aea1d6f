"""A feature table as the arrays that LambdaMART takes."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from esltr.core.settings.training import TrainingSettings
from esltr.core.tables import FEATURE_PREFIX, matrix_of, read_table
from esltr.training.examples import chance, held_out
from esltr.training.metrics import discounts

type Floats = NDArray[np.float64]

TOPICS_A_FOLD = 10
CLEAR_DIRECTION = 3.0
"""In standard errors."""
BIAS = 0.5
"""Labels still fall down the page: in part by bias, and in part because the old ranker was right. A log of
fixed pages cannot tell the two apart. This share is taken for bias when models are compared."""


@dataclass(frozen=True)
class Dataset:
    """Rows in the order of their searches. A search is a query with one set of parameters."""

    features: tuple[str, ...]
    values: NDArray[np.float32]
    relevance: Floats
    confidence: Floats
    credit: Floats
    """The relevance less what its rank alone would give, so that copying the old order earns little."""
    sizes: NDArray[np.int64]
    """The rows of each search."""
    weights: Floats
    """For each search: the square of its labels' mean confidence.

    Thin labels are not only noisy: they also lean towards the order in which the old ranker showed them.
    """
    folds: NDArray[np.int64]
    """For each search. All searches of a query are in one fold."""

    @classmethod
    def of(cls, table: pa.Table, settings: TrainingSettings) -> Dataset:
        features = tuple(
            name.removeprefix(FEATURE_PREFIX)
            for name in table.column_names
            if name.startswith(FEATURE_PREFIX)
        )
        query, params = (pc.dictionary_encode(table[name].combine_chunks()) for name in ("query", "params"))
        codes = np.stack([query.indices.to_numpy(), params.indices.to_numpy()])
        starts = np.flatnonzero(np.diff(codes, prepend=-1).any(axis=0))
        labelled = pc.not_equal(table["source"], "deep").to_numpy()
        relevance, confidence = (table[name].to_numpy() for name in ("relevance", "confidence"))
        weights = np.add.reduceat(confidence, starts) / np.add.reduceat(labelled, starts, dtype=int).clip(1)
        return cls(
            features,
            matrix_of(table, features),
            relevance,
            confidence,
            relevance - BIAS * confidence * usual_at_rank(table),
            np.diff(starts, append=len(table)),
            weights**2,
            _folds(table, codes[0], settings)[codes[0, starts]],
        )

    def part(self, searches: NDArray[np.bool_], features: tuple[str, ...]) -> Dataset:
        rows, columns = np.repeat(searches, self.sizes), [self.features.index(name) for name in features]
        per_row = (each[rows] for each in (self.relevance, self.confidence, self.credit))
        per_search = (each[searches] for each in (self.sizes, self.weights, self.folds))
        return Dataset(features, self.values[np.ix_(rows, columns)], *per_row, *per_search)  # type: ignore[arg-type]

    def measured(self, scores: NDArray[np.floating]) -> tuple[Floats, Floats]:
        """For each search in the order of `scores`: its nDCG, and its merit, which is the DCG of `credit`."""
        order = np.lexsort((-scores, self._search))
        ndcg = self._dcg(self.relevance[order]) / np.where(self.ideal > 0, self.ideal, np.inf)
        return ndcg, self._dcg(self.credit[order]) / (self.ideal.mean() or 1)

    def directions(self) -> dict[str, int]:
        """For each feature: 1 if within searches it clearly rises with relevance, -1 if it falls, else 0."""
        mean = np.bincount(self._search, self.relevance) / self.sizes
        lead, directions = self.relevance - mean[self._search], {}
        for name, column in zip(self.features, self.values.T, strict=True):
            # Only each search's sign counts, so that no scale or outlier decides.
            centred = column - np.repeat(column[self.sizes.cumsum() - self.sizes], self.sizes)
            votes = np.sign(np.bincount(self._search, centred * lead))
            clear = abs(votes.sum()) > CLEAR_DIRECTION * np.sqrt(np.abs(votes).sum())
            directions[name] = int(np.sign(votes.sum())) if clear else 0
        return directions

    @cached_property
    def ideal(self) -> Floats:
        """The DCG of each search in its best order."""
        return self._dcg(self.relevance[np.lexsort((-self.relevance, self._search))])

    @cached_property
    def _search(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def _discount(self) -> Floats:
        return discounts(
            np.arange(len(self.relevance)) - np.repeat(self.sizes.cumsum() - self.sizes, self.sizes)
        )

    def _dcg(self, gains: Floats) -> Floats:
        return np.bincount(self._search, gains * self._discount, len(self.sizes)).astype(np.float64)


def usual_at_rank(table: pa.Table) -> Floats:
    """For each row: the mean relevance, for a confidence of 1, of the rows at its rank. 0 without a rank."""
    rank = np.rint(table["rank"].fill_null(0) if "rank" in table.column_names else np.zeros(len(table)))
    relevance, confidence = (
        np.bincount(rank.astype(int), table[name]) for name in ("relevance", "confidence")
    )
    usual: Floats = (relevance / confidence.clip(1e-9))[rank.astype(int)] * (rank > 0)
    return usual


def _folds(table: pa.Table, query: NDArray[np.int32], settings: TrainingSettings) -> NDArray[np.int64]:
    """Each query's fold. Queries with the same best document share one, where there are enough of those.

    Numbers such as price or votes give a document away. If "alien" trained the model and "alien film" tested
    it, the folds would reward a model for learning documents by heart.
    """
    best = np.lexsort((-table["relevance"].to_numpy(), query))[np.flatnonzero(np.diff(query, prepend=-1))]
    topics, topic = np.unique(table["doc"].take(best).to_pylist(), return_inverse=True)
    if len(topics) < TOPICS_A_FOLD * settings.folds:
        topics, topic = np.unique(table["query"].take(best).to_pylist(), return_inverse=True)
    shuffled = chance(topics.tolist(), "fold", settings.seed).argsort(kind="stable").argsort()
    return shuffled[topic] % settings.folds


@dataclass(frozen=True)
class TrainingData:
    """Names the training side of a feature table, so that any worker which sees the file can load it."""

    file: Path
    modified: int
    settings: TrainingSettings
    language: str = "none"
    site_score: str | None = None
    """The feature that is the site's own query, if there is one."""

    def table(self) -> pa.Table:
        table = read_table(self.file, "log")
        unseen = held_out(table, self.settings, self.language)
        return table.filter(~pc.field("query").isin(pa.array(unseen, pa.string())))

    def load(self) -> Dataset:
        return _loaded(self)


@lru_cache(maxsize=1)
def _loaded(data: TrainingData) -> Dataset:
    table = data.table()
    if data.site_score:
        # Judges also grade documents that the site's query does not find, and that no model will be given.
        unfound = (pc.field(FEATURE_PREFIX + data.site_score) == 0) & (pc.field("source") == "judgments")
        table = table.filter(~unfound) or table
    return Dataset.of(table, data.settings)
