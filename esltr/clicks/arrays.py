"""Between Arrow's strings and lists and numpy's numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]

_BETWEEN = b"\xff"
"""No UTF-8 text has this byte."""


def packed(lists: pa.Array) -> pa.Array:
    """Each list of texts as one value, which saves `label` a tenth of its time. A null becomes empty text."""
    texts = pa.ListArray.from_arrays(lists.offsets, lists.values.fill_null("").cast(pa.binary()))
    return pc.binary_join(texts, _BETWEEN)


def unpacked(values: pa.Array) -> pa.Array:
    """The texts of packed lists, end to end. No list may be empty."""
    return pc.split_pattern(values, _BETWEEN).flatten().view(pa.string())


def encoded(values: pa.Array | Ints) -> tuple[Ints, pa.Array]:
    """A number for each value, in the order of first appearance, and the value of each number."""
    found = pc.dictionary_encode(values)
    return found.indices.to_numpy().astype(np.int64), found.dictionary


def lengths_of(lists: pa.Array) -> Ints:
    lengths: Ints = pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
    return lengths


def starts_of(lengths: Ints) -> Ints:
    return np.cumsum(lengths) - lengths


def owners_of(lengths: Ints) -> Ints:
    """For each element of lists with these lengths, the number of its list."""
    return np.repeat(np.arange(len(lengths)), lengths)


def places_of(lengths: Ints) -> Ints:
    """For each element of lists with these lengths, its place in its list, from 0."""
    return np.arange(lengths.sum()) - np.repeat(starts_of(lengths), lengths)


def sums(group: Ints, values: Floats | Flags, groups: int | None = None) -> Floats:
    totals = np.zeros(int(group.max(initial=-1)) + 1 if groups is None else groups)
    np.add.at(totals, group, values.astype(np.float64, copy=False))
    return totals


def paired(first: Ints, second: Ints) -> Ints:
    """One number for each pair of numbers below 2**31. They sort as the pairs do."""
    pairs = first << 32
    pairs |= second
    return pairs


def unpaired(pairs: pa.Array | Ints) -> tuple[Ints, Ints]:
    return np.asarray(pairs) >> 32, np.asarray(pairs) & 0xFFFFFFFF
