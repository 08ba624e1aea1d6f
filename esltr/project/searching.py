"""`search`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core import progress
from esltr.core.errors import InputError
from esltr.core.files import write_text
from esltr.project.serving import Serving

if TYPE_CHECKING:
    from esltr.scoring.explain import Explanation
    from esltr.scoring.model import Model
    from esltr.scoring.rankers import Ranker
    from esltr.scoring.templates import Params


@dataclass(frozen=True)
class Found:
    query: str
    hits: list[str]
    scores: list[float]
    vs_hits: list[str] | None = None
    """The other ranker's hits, if two were asked for."""
    explanations: list[Explanation] | None = None
    """For each hit within the model's window, if asked for."""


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
            for rank, doc in enumerate(found.hits, 1):
                if len(doc.split()) != 1:
                    raise InputError(f"a TREC run cannot hold the id '{doc}', which has a space. Use --json")
                lines.append(f"{number} Q0 {doc} {rank} {len(found.hits) + 1 - rank} {self.ranker}\n")
        return "".join(lines)


class Searching(Serving):
    def search(
        self,
        text: str | Sequence[str] | Path,
        ranker: str | None = None,
        size: int = 10,
        vs: str | None = None,
        explain: bool = False,
        params: Mapping[str, object] | None = None,
        output: str | PathLike[str] | None = None,
    ) -> SearchResult:
        """Search for a text, for each of many, or for each line of a file. `output` gets a TREC run.

        A ranker is `bm25`; `ltr20`, the promoted model at any window; `MODEL:WINDOW`; or one that the
        experiment names. The default is `ltr1024` once a model is promoted.
        """
        from esltr.scoring.titles import titles_of

        if unknown := set(params or ()) - set(self.config.params):
            raise InputError(f"there is no parameter '{min(unknown)}' under `params`", self.file)
        name = ranker or ("ltr1024" if self.models.promoted else "bm25")
        texts = [text] if isinstance(text, str) else _lines_of(text) if isinstance(text, Path) else text
        asked = [self.site.params(each, params) for each in texts]
        results = self._found(name, asked, size, explain)
        if vs:
            others = self._found(vs, asked, size, explain=False)
            results = [replace(one, vs_hits=other.hits) for one, other in zip(results, others, strict=True)]
        shown = [*results[0].hits, *(results[0].vs_hits or ())] if isinstance(text, str) else []
        file = Path(output) if output else None
        result = SearchResult(
            name, vs, results, titles_of(shown, self.searches), not isinstance(text, str), file
        )
        if file:
            write_text(file, result.trec_run())
        return result

    def _found(self, name: str, asked: Sequence[Params], size: int, explain: bool) -> list[Found]:
        from esltr.scoring.explain import explain_hits
        from esltr.scoring.ranking import rank
        from esltr.scoring.templates import KEYWORDS

        ranker, model, window = self._ranker(name)
        if explain and not model:
            raise InputError(f"{name} has no model to explain. Try --ranker ltr20")
        with progress.task(f"Searching with {name}", len(asked)) as advance:
            ranked = rank(ranker, asked, size, self.site, self.searches, advance)
        results = []
        for params, hits in zip(asked, ranked, strict=True):
            if hits is None:
                raise InputError(
                    f"the query '{str(params[KEYWORDS])[:40]}...' has more words than the cluster takes. "
                    "Its limit is indices.query.bool.max_clause_count"
                )
            found = Found(
                str(params[KEYWORDS]), [hit["_id"] for hit in hits], [hit["_score"] for hit in hits]
            )
            if explain and model:
                explained = explain_hits(model, params, found.hits[:window], self.scorer, self.searches)
                found = replace(found, explanations=explained)
            results.append(found)
        return results

    def _ranker(self, name: str) -> tuple[Ranker, Model | None, int]:
        from esltr.scoring.model import PREFIX
        from esltr.scoring.rankers import WINDOWS, Ranker

        if name == "bm25":
            return Ranker(), None, 0
        if named := self.experiment_ranker(name):
            return named, getattr(named, "model", None), getattr(named, "window", 0)
        if not (parts := re.fullmatch(rf"ltr([1-9]\d*)|({PREFIX}\w+)(?::([1-9]\d*))?", name)):
            raise InputError(f"there is no ranker '{name}'. Use bm25, ltr20, ltr1024 or MODEL:WINDOW")
        model = self.models.load(parts[2]) if parts[2] else self.models.promoted_model()
        window = int(parts[1] or parts[3] or WINDOWS[-1])
        self._install(model)
        return self.scorer.ranker(model, window), model, window


def _lines_of(file: Path) -> list[str]:
    try:
        return [line for line in file.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8", file) from None
