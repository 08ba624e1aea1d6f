"""A few words to know a document by, whatever its fields are called."""

from collections.abc import Sequence

from esltr.cluster.batches import Searches
from esltr.cluster.steps import hits_for
from esltr.core.files import Json

LENGTH = 80
WORDS_A_QUERY = 3


def titles_of(docs: Sequence[str], searches: Searches) -> dict[str, str]:
    layout = searches.layout
    body = {"query": layout.among(docs), "size": min(len(docs), layout.deepest), **layout.asking_for_ids}
    return {str(layout.doc_of(hit)): _title(hit) for hit in (searches.run(hits_for(body)) if docs else ())}


def likely_queries(count: int, searches: Searches) -> list[str]:
    """The first words of some titles, to try features on where there is no log."""
    at_random = {"function_score": {"random_score": {"seed": 0, "field": "_seq_no"}}}
    hits = searches.run(hits_for({"query": at_random, "size": count}))
    return sorted({" ".join(_title(hit).split()[:WORDS_A_QUERY]) for hit in hits})


def _title(hit: Json) -> str:
    texts = {key.lower(): value for key, value in hit.get("_source", {}).items() if isinstance(value, str)}
    named = (value for word in ("title", "name") for key, value in texts.items() if word in key)
    title = texts.get("title") or next(named, None) or max(texts.values(), key=len, default="")
    return " ".join(title[: 2 * LENGTH].encode(errors="replace").decode().split())[:LENGTH]
