"""A word or a query without its case, Unicode form and ending. Symbols stay: c++ is not c#."""

import unicodedata
from collections.abc import Iterable

import Stemmer

from esltr.core.errors import InputError


def check_language(language: str) -> None:
    if language != "none" and language not in Stemmer.algorithms():
        known = ", ".join(Stemmer.algorithms())
        raise InputError(f"there is no stemmer for the language '{language}'. Choose none, or one of {known}")


def key_of(query: str, language: str) -> str:
    """What all spellings of a query have in common: their stems, run together."""
    return "".join(stems_of(query.split(), language))


def stems_of(words: Iterable[str], language: str) -> list[str]:
    plain = (word.lower() if word.isascii() else _normal(word) for word in words)
    trimmed = [word.rstrip(".,;!?。") or word for word in plain]
    return trimmed if language == "none" else Stemmer.Stemmer(language, 0).stemWords(trimmed)


def _normal(word: str) -> str:
    """The form can make a space, as it does of a lone accent. A key has none."""
    word = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", word).casefold())
    word = "".join(letter for letter in word if unicodedata.category(letter) not in ("Cf", "Zs"))
    return word.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").lower()
