"""A query's key, which its spellings share."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc
import Stemmer

from esltr.core.errors import InputError


def check_language(language: str) -> None:
    if language != "none" and language not in Stemmer.algorithms():
        known = ", ".join(Stemmer.algorithms())
        raise InputError(f"there is no stemmer for the language '{language}'. Choose none, or one of {known}")


def keys_of(queries: pa.Array, language: str) -> pa.Array:
    """Each query without its case, spacing, Unicode form and word endings. Symbols stay: c++ is not c#."""
    words = pc.utf8_split_whitespace(queries)
    distinct = words.flatten().dictionary_encode()
    stems = _folded(distinct.dictionary)
    if language != "none":
        stems = pa.array(Stemmer.Stemmer(language, 0).stemWords(stems.to_pylist()), pa.string())
    return pc.binary_join(pa.ListArray.from_arrays(words.offsets, stems.take(distinct.indices)), "")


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
