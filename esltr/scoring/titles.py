"""A few words to know a document by, whatever its fields are called."""

from collections.abc import Sequence

from esltr.cluster.batches import Searches
from esltr.core.files import Json
from esltr.scoring.loggers import among
from esltr.scoring.rankers import hits_of

LENGTH = 80
WORDS_A_QUERY = 3


def titles_of(docs: Sequence[str], searches: Searches) -> dict[str, str]:
    reply = searches.one({"query": among(docs), "size": len(docs)}, {}) if docs else None
    return {hit["_id"]: _title(hit) for hit in hits_of(reply or {})}


def likely_queries(count: int, searches: Searches) -> list[str]:
    """The first words of some titles, to try features on where there is no log."""
    by_lot = {"function_score": {"random_score": {"seed": 0, "field": "_seq_no"}}}
    hits = hits_of(searches.one({"query": by_lot, "size": count}, {}) or {})
    return sorted({" ".join(_title(hit).split()[:WORDS_A_QUERY]) for hit in hits})


def _title(hit: Json) -> str:
    texts = {key.lower(): value for key, value in hit.get("_source", {}).items() if isinstance(value, str)}
    named = (value for word in ("title", "name") for key, value in texts.items() if word in key)
    title = texts.get("title") or next(named, None) or max(texts.values(), key=len, default="")
    return " ".join(title[: 2 * LENGTH].split())[:LENGTH]
