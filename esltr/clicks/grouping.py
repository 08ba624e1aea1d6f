"""Query groups: spellings that mean the same, and whose results confirm it."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer

from esltr.clicks.arrays import Floats, Ints, encoded
from esltr.core.errors import InputError

MEANINGS = 8
"""The most groups that spellings with one key can form. Any spelling left over stands alone."""


def check_language(language: str) -> None:
    if language != "none" and language not in Stemmer.algorithms():
        known = ", ".join(Stemmer.algorithms())
        raise InputError(f"there is no stemmer for the language '{language}'. Choose none, or one of {known}")


def keys_of(queries: pa.Array, language: str) -> pa.Array:
    """Each query without its case, spacing, Unicode form and word endings. Symbols stay: c++ is not c#."""
    words = pc.utf8_split_whitespace(queries)
    number, distinct = encoded(words.flatten())
    stems = _folded(distinct)
    if language != "none":
        stems = pa.array(Stemmer.Stemmer(language, 0).stemWords(stems.to_pylist()), pa.string())
    return pc.binary_join(pa.ListArray.from_arrays(words.offsets, stems.take(number)), "")


def leaders_of(key: Ints, searches: Floats, spelling: Ints, doc: Ints, views: Floats, overlap: float) -> Ints:
    """For each spelling, the commonest of its group. Of two equally common, the first leads.

    `key` and `searches` describe the spellings; `spelling`, `doc` and `views` what each has shown.
    A spelling joins a leader that has shown at least the share `overlap` of its results.
    """
    leader = np.arange(len(key))
    shown = np.bincount(spelling, views, len(key))
    waiting = np.lexsort((-searches, key))
    for _ in range(MEANINGS):
        _, first, same = np.unique(key[waiting], return_index=True, return_inverse=True)
        if len(first) == len(waiting):
            break
        candidate = np.full(len(key), -1)
        candidate[waiting] = waiting[first][same]
        pair = candidate[spelling] << 32 | doc
        shared = pc.is_in(pair, pa.array(pair[candidate[spelling] == spelling])).to_numpy(
            zero_copy_only=False
        )
        joins = (np.bincount(spelling, views * shared, len(key)) >= overlap * shown)[waiting]
        leader[waiting[joins]] = candidate[waiting[joins]]
        waiting = waiting[~joins]
    return leader


def _folded(words: pa.Array) -> pa.Array:
    wide = pc.invert(pc.string_is_ascii(words))
    normal = pa.array(map(_normal, words.filter(wide).to_pylist()), pa.string())
    words = pc.ascii_lower(pc.replace_with_mask(words, wide, normal))
    trimmed = pc.utf8_rtrim(words, ".,;!?。")
    return pc.if_else(pc.equal(trimmed, ""), words, trimmed)


def _normal(word: str) -> str:
    """The form can make a space, as it does of a lone accent. A key has none."""
    word = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", word).casefold())
    word = "".join(letter for letter in word if unicodedata.category(letter) not in ("Cf", "Zs"))
    return word.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").lower()
