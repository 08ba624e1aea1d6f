"""The tables through which stages meet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from esltr.core.errors import InputError
from esltr.core.files import replacing

LABELS = pa.schema(
    {
        "query": pa.string(),  # the commonest spelling in its query group, as typed
        "doc": pa.string(),
        "relevance": pa.float64(),
        "grade": pa.int32(),
        "views": pa.int64(),
        "clicks": pa.int64(),
        "examinations": pa.float64(),
        "confidence": pa.float64(),  # in [0, 1]: how much of the label is evidence and not prior
        "faded_views": pa.float64(),  # each counts half for each half-life of its age
        "faded_clicks": pa.float64(),
        "late_views": pa.float64(),  # those of the faded ones that came in the last fifth of the log
        "late_clicks": pa.float64(),
        "searches": pa.int64(),  # of the query group, with these parameters
        "first_seen": pa.timestamp("us", "UTC"),  # the query group's first search; null without times
        "params": pa.string(),  # the other template parameters as a JSON object, keys sorted; "{}" for none
        "group": pa.string(),  # what the group's spellings have in common: their stems, run together
        "rank": pa.float64(),  # the mean position at which the document was shown, from 1
    }
)
"""One row for each query group, set of parameters and document."""

JUDGMENTS = pa.schema({"query": pa.string(), "doc": pa.string(), "grade": pa.float64()})
"""Grades from outside: RankLib, TREC qrels or Quepid."""

EXAMPLES = pa.schema(
    {
        "query": pa.string(),
        "params": pa.string(),
        "doc": pa.string(),
        "relevance": pa.float64(),
        "confidence": pa.float64(),
        "searches": pa.int64(),
        "first_seen": pa.timestamp("us", "UTC"),
        "source": pa.string(),  # "clicks", "judgments", or "deep" for a sample from far down BM25's ranking
        "rank": pa.float64(),  # as in the labels; null for the other sources
    }
)
"""What a model learns from, in the order of `query`, `params` and `doc`."""

FEATURE_PREFIX = "feature:"
"""A feature table is a table of pairs, with a float32 column for each feature, named with this prefix."""


def matrix_of(table: pa.Table, features: Sequence[str]) -> NDArray[np.float32]:
    """A feature table's values, with a column for each of these features."""
    return np.column_stack([table[FEATURE_PREFIX + name].to_numpy() for name in features])


def write_table(path: Path, table: pa.Table) -> None:
    with replacing(path) as draft:
        pq.write_table(table, draft, write_page_checksum=True)


def read_table(path: Path, made_by: str) -> pa.Table:
    """A table of the workspace, which the command `made_by` writes."""
    try:
        return pq.ParquetFile(path, page_checksum_verification=True).read()
    except FileNotFoundError:
        raise InputError(f"not there yet. Run `esltr {made_by}` first, or `esltr run`", path) from None
    except pa.ArrowInvalid, OSError:
        raise InputError(f"damaged. Run `esltr {made_by}` again", path) from None
