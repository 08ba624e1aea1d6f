"""What makes a page of hits readable: each document's title, and where its score comes from."""

from collections.abc import Sequence
from dataclasses import dataclass

from esltr.cluster.batches import Searches
from esltr.core.files import Json
from esltr.scoring.loggers import among, logged
from esltr.scoring.model import Model
from esltr.scoring.rankers import hits_of
from esltr.scoring.scorers import Scorer
from esltr.scoring.templates import Params

TITLE_LENGTH = 80


@dataclass(frozen=True)
class Explanation:
    """The score is `base` plus the sum of the contributions (TreeSHAP)."""

    doc: str
    base: float
    values: dict[str, float]
    contributions: dict[str, float]


def explain_hits(
    model: Model, params: Params, docs: Sequence[str], scorer: Scorer, searches: Searches
) -> list[Explanation]:
    with scorer.logger(model.features) as logger:
        found, values = logged(logger, params, docs, searches)
    if not found:
        return []
    names = model.features.names
    return [
        Explanation(
            doc, shares[-1], dict(zip(names, row, strict=True)), dict(zip(names, shares, strict=False))
        )
        for doc, row, shares in zip(found, values.tolist(), model.contributions(values).tolist(), strict=True)
    ]


def titles_of(docs: Sequence[str], searches: Searches) -> dict[str, str]:
    if not docs:
        return {}
    reply = searches.one({"query": among(docs), "size": len(docs)}, {})
    return {hit["_id"]: _title(hit.get("_source", {})) for hit in hits_of(reply or {})}


def _title(source: Json) -> str:
    texts = {key.lower(): value for key, value in source.items() if isinstance(value, str)}
    named = (value for word in ("title", "name") for key, value in texts.items() if word in key)
    return " ".join(
        (texts.get("title") or next(named, None) or max(texts.values(), key=len, default="")).split()
    )[:TITLE_LENGTH]
