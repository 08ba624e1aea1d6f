"""The demo's corpus, and what simulated searchers type when they each look for one of its films."""

import re
from collections import defaultdict
from pathlib import Path
from random import Random

from esltr.core.files import Json
from esltr.sandbox.collection import read_docs
from esltr.sandbox.simulate import Truth

FILMS = Path(__file__).parent / "data" / "films.jsonl.gz"
WISHES = 6000

_SMALL_WORDS = {"a", "an", "and", "at", "for", "in", "is", "it", "of", "on", "the", "to"}


def wishes(seed: int) -> Truth:
    """For each query, the films that its searchers want, as shares of the most wanted.

    Films that more critics reviewed are looked for more often, though not by that alone.
    """
    chance, films = Random(seed), list(read_docs(FILMS))
    fame = [film.get("reviews", 1) ** 2 * chance.lognormvariate(0, 1) for _, film in films]
    wanted = defaultdict[str, dict[str, float]](lambda: defaultdict(float))
    for doc, film in chance.choices(films, fame, k=WISHES):
        wanted[_typed(film, chance)][doc] += 1
    return {
        query: {doc: count / max(docs.values()) for doc, count in docs.items()}
        for query, docs in wanted.items()
    }


def _typed(film: Json, chance: Random) -> str:
    """People remember a title in part, and add what else they know."""
    title = re.findall(r"\w[\w']*", film["title"].lower()) or [film["title"]]
    words = [word for word in title if word not in _SMALL_WORDS] or title
    actor = chance.choice(film.get("actors", "").split(", ")[:3])
    director = film.get("director", "").split(", ")[0].rpartition(" ")[2]
    genre = chance.choice(film.get("genres", "").split(", "))
    word = max(words, key=len)
    forms = [
        title,
        words[:2],
        words[:2],
        [word],
        [word],
        [word, actor],
        [word, director],
        [word, genre],
        [actor, director],
    ]
    return " ".join(" ".join(chance.choice(forms)).lower().split()) or word
