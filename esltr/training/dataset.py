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


@dataclass(frozen=True)
class Dataset:
    """Rows in the order of their searches. A search is a query with one set of parameters."""

    features: tuple[str, ...]
    values: NDArray[np.float32]
    relevance: Floats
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
        weights = np.add.reduceat(table["confidence"].to_numpy(), starts) / np.maximum(
            np.add.reduceat(labelled, starts, dtype=int), 1
        )
        return cls(
            features,
            matrix_of(table, features),
            table["relevance"].to_numpy(),
            np.diff(starts, append=len(table)),
            weights**2,
            _folds(table, codes[0], settings)[codes[0, starts]],
        )

    def part(self, searches: NDArray[np.bool_], features: tuple[str, ...]) -> Dataset:
        rows, columns = np.repeat(searches, self.sizes), [self.features.index(name) for name in features]
        per_search = (each[searches] for each in (self.sizes, self.weights, self.folds))
        return Dataset(features, self.values[np.ix_(rows, columns)], self.relevance[rows], *per_search)  # type: ignore[arg-type]

    def ndcg(self, scores: NDArray[np.floating]) -> Floats:
        """The nDCG of each search, with its rows in the order of `scores`."""
        ndcg: Floats = self._dcg(scores) / np.where(self._ideal > 0, self._ideal, np.inf)
        return ndcg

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
    def _ideal(self) -> Floats:
        return self._dcg(self.relevance)

    @cached_property
    def _search(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def _discount(self) -> Floats:
        return discounts(
            np.arange(len(self.relevance)) - np.repeat(self.sizes.cumsum() - self.sizes, self.sizes)
        )

    def _dcg(self, scores: NDArray[np.floating]) -> Floats:
        gains = self.relevance[np.lexsort((-scores, self._search))]
        return np.bincount(self._search, gains * self._discount, len(self.sizes)).astype(np.float64)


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

    def table(self) -> pa.Table:
        table = read_table(self.file, "log")
        unseen = held_out(table, self.settings, self.language)
        return table.filter(~pc.field("query").isin(pa.array(unseen, pa.string())))

    def load(self) -> Dataset:
        return _loaded(self)


@lru_cache(maxsize=1)
def _loaded(data: TrainingData) -> Dataset:
    return Dataset.of(data.table(), data.settings)
