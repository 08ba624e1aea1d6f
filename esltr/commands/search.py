"""`search`: rank for a text, or for many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from esltr.commands.context import Context, File
from esltr.commands.rankers import ranker_named
from esltr.core.errors import InputError
from esltr.core.files import write_text
from esltr.scoring.explain import Explanation, explain_hits
from esltr.scoring.ranking import rank
from esltr.scoring.templates import KEYWORDS, Params
from esltr.scoring.titles import titles_of


@dataclass(frozen=True)
class Found:
    query: str
    hits: list[str]
    scores: list[float]
    vs_hits: list[str] | None = None
    """The other ranker's hits, if two were asked for."""
    explanations: list[Explanation] | None = None
    """For each hit within the model's window, or for the documents that were named, if asked for."""
    ranks: dict[str, int] | None = None
    """Of the documents that were named, those within the window."""


@dataclass(frozen=True)
class SearchResult:
    ranker: str
    vs: str | None
    results: list[Found]
    titles: dict[str, str]
    """Something to know each document by, when one text was searched."""
    batch: bool
    output: Path | None

    def trec_run(self) -> str:
        """Queries are numbered from 1. The scores count down, since trec_eval orders by score alone."""
        lines = []
        for number, found in enumerate(self.results, 1):
            for place, doc in enumerate(found.hits, 1):
                if len(doc.split()) != 1:
                    raise InputError(f"a TREC run cannot hold the id '{doc}', which has a space. Use --json")
                lines.append(f"{number} Q0 {doc} {place} {len(found.hits) + 1 - place} {self.ranker}\n")
        return "".join(lines)


def search(
    project: Context,
    text: str | Sequence[str] | Path,
    ranker: str | None = None,
    size: int = 10,
    vs: str | None = None,
    explain: bool = False,
    params: Mapping[str, object] | None = None,
    output: File | None = None,
    docs: Sequence[str] = (),
) -> SearchResult:
    if unknown := set(params or ()) - set(project.config.params):
        raise InputError(f"there is no parameter '{min(unknown)}' under `params`", project.file)
    name = ranker or (f"ltr{project.windows[-1]}" if project.models.promoted else "bm25")
    texts = [text] if isinstance(text, str) else _lines_of(text) if isinstance(text, Path) else text
    queries = [project.site.params(each, params) for each in texts]
    results = _found(project, name, queries, size, explain or bool(docs), docs)
    if vs:
        others = _found(project, vs, queries, size, explain=False)
        results = [replace(one, vs_hits=other.hits) for one, other in zip(results, others, strict=True)]
    shown = [*results[0].hits, *(results[0].vs_hits or ()), *docs] if isinstance(text, str) else []
    file = Path(output) if output else None
    result = SearchResult(
        name, vs, results, titles_of(shown, project.searches), not isinstance(text, str), file
    )
    if file:
        write_text(file, result.trec_run())
    return result


def _found(
    project: Context, name: str, queries: Sequence[Params], size: int, explain: bool, docs: Sequence[str] = ()
) -> list[Found]:
    ranker = ranker_named(project, name)
    if explain and not ranker.model:
        raise InputError(f"{name} has no model of esltr's to explain. Try --ranker ltr{project.windows[-1]}")
    depth = max(size, ranker.window if docs else 0)
    ranked = rank(ranker, queries, depth, project.site, project.searches)
    results = []
    for params, hits in zip(queries, ranked, strict=True):
        if hits is None:
            raise InputError(
                f"the query '{str(params[KEYWORDS])[:40]}...' has more words than the cluster takes. "
                "Its limit is indices.query.bool.max_clause_count"
            )
        ids = [hit["_id"] for hit in hits]
        found = Found(str(params[KEYWORDS]), ids[:size], [hit["_score"] for hit in hits[:size]])
        if explain and ranker.model:
            explained = explain_hits(
                ranker.model, params, docs or found.hits[: ranker.window], project.scorer, project.searches
            )
            for doc in set(docs) - {each.doc for each in explained}:
                raise InputError(
                    f"the index has no document whose {project.config.id_field or '_id'} is '{doc}'"
                )
            found = replace(found, explanations=explained)
        if docs:
            found = replace(
                found, ranks={doc: n for n, doc in enumerate(ids[: ranker.window], 1) if doc in docs}
            )
        results.append(found)
    return results


def _lines_of(file: Path) -> list[str]:
    try:
        return [line for line in file.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8", file) from None
