"""The keys of many queries at once."""

import pyarrow as pa
import pyarrow.compute as pc

from esltr.core.words import stems_of


def keys_of(queries: pa.Array, language: str) -> pa.Array:
    """`words.key_of` for each query. Each distinct word is stemmed once."""
    words = pc.utf8_split_whitespace(queries)
    distinct = words.flatten().dictionary_encode()
    stems = pa.array(stems_of(distinct.dictionary.to_pylist(), language), pa.string())
    return pc.binary_join(pa.ListArray.from_arrays(words.offsets, stems.take(distinct.indices)), "")
