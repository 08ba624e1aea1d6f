"""A model's click memory: how what searchers did for a query moves the scores of its documents.

A remembered document scores `keep * trees + add`. That is a line, so the cluster can apply it as it rescores.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray

from esltr.cluster.layout import Layout
from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.core.words import key_of

FORMAT = 1

type Scores = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Recalled:
    """What is remembered of one query."""

    lift: float
    """What every other document's score rises by, so that no `add` is below 0."""
    docs: list[str]
    keep: list[float]
    add: list[float]

    def functions(self, layout: Layout) -> tuple[Json, Json]:
        """Two `function_score` queries, without their inner query: a document's `keep`, and its `add`."""
        filters = [layout.among([doc]) for doc in self.docs]
        keep, add = (
            [{"filter": filter, "weight": weight} for filter, weight in zip(filters, weights, strict=True)]
            for weights in (self.keep, self.add)
        )
        first = {"score_mode": "first"}
        return {"functions": keep, **first}, {"functions": [*add, {"weight": self.lift}], **first}

    def places(self, layout: Layout) -> Json:
        """A query that scores a document its place in `docs`, counted from 2, and any other document 1."""
        places = [{"filter": layout.among([doc]), "weight": place} for place, doc in enumerate(self.docs, 2)]
        return {"function_score": {"functions": places, "score_mode": "first"}}

    def at_places(self, scores: Scores, places: Sequence[int] | NDArray[np.int64]) -> Scores:
        """The scores of the documents at these `places`, given the trees'."""
        keep, add = np.array([[1, 1, *self.keep], [self.lift, self.lift, *self.add]], np.float32)[:, places]
        moved: Scores = scores * keep + add
        return moved

    def applied(self, scores: Scores, docs: Sequence[str]) -> Scores:
        """The scores of these documents, given the trees'."""
        places = {doc: place for place, doc in enumerate(self.docs, 2)}
        return self.at_places(scores, [places.get(doc, 1) for doc in docs])


@dataclass(frozen=True)
class Memory:
    """An SQLite file, which processes share through the system's cache. It has hashes in place of queries."""

    name: str
    """Made from the content."""
    language: str
    queries: int
    source: Path | bytes

    @classmethod
    def of(cls, rows: Iterable[tuple[str, Recalled]], language: str) -> Memory | None:
        """The memory of these query keys. None if there are none."""
        stored = sorted((_hashed(key), orjson.dumps(recalled)) for key, recalled in rows)
        name = hashlib.sha256(language.encode() + b"".join(b"%d%b" % row for row in stored)).hexdigest()[:12]
        with closing(sqlite3.connect(":memory:")) as db, db:
            db.execute(f"PRAGMA user_version = {FORMAT}")
            db.execute("CREATE TABLE memory (query INTEGER PRIMARY KEY, recalled BLOB)")
            db.executemany("INSERT OR IGNORE INTO memory VALUES (?, ?)", stored)
            db.commit()
            return cls(name, language, len(stored), db.serialize()) if stored else None

    def __getstate__(self) -> Json:
        """Each process opens the file for itself."""
        return {key: value for key, value in vars(self).items() if key != "_db"}

    def to_record(self) -> Json:
        return {"name": self.name, "language": self.language, "queries": self.queries}

    @property
    def content(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else self.source.read_bytes()

    def recall(self, keywords: str) -> Recalled | None:
        key = _hashed(key_of(keywords, self.language))
        found = self._db.execute("SELECT recalled FROM memory WHERE query = ?", (key,)).fetchall()
        return Recalled(**orjson.loads(found[0][0])) if found else None

    @cached_property
    def _db(self) -> sqlite3.Connection:
        where = (
            ":memory:"
            if isinstance(self.source, bytes)
            else f"{self.source.resolve().as_uri()}?mode=ro&immutable=1"
        )
        try:
            # Threads would share a cached statement, and with it each other's results.
            db = sqlite3.connect(where, uri=True, check_same_thread=False, cached_statements=0)
            if isinstance(self.source, bytes):
                db.deserialize(self.source)
            if db.execute("PRAGMA user_version").fetchone() == (FORMAT,):
                return db
        except sqlite3.Error:
            pass
        file = self.source if isinstance(self.source, Path) else None
        raise InputError("the model's click memory is missing or damaged. Train or import it again", file)


def _hashed(key: str) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest(), signed=True)
