"""From a search log to labels: learn from a sample of the queries, then fit each shard by itself."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from esltr.clicks import dbn
from esltr.clicks.arrays import Floats
from esltr.clicks.cleaning import CONVERTED, Ledger, Rules
from esltr.clicks.heldout import HeldOut, held_out
from esltr.clicks.patterns import Pages, Patterns, read_patterns
from esltr.clicks.priors import ClickModel, learn
from esltr.clicks.spool import Shard
from esltr.core.errors import InputError
from esltr.core.progress import note, task
from esltr.core.tables import LABELS
from esltr.core.workers import map_tasks
from esltr.logs.database import THREADS
from esltr.logs.export import writer_for
from esltr.logs.searchlog import Removal, SearchLog

TOP_GRADE = 10


@dataclass(frozen=True)
class LabelResult:
    output: Path
    searches: int
    """As read, before cleaning."""
    searches_used: int
    clicks_used: int
    conversions_used: int
    """The clicks that led to a conversion."""
    spellings: int
    queries: int
    """Query groups, counted once for each set of parameters."""
    labels: int
    removed: list[Removal]
    """The ledger."""
    textbook: bool
    model: ClickModel
    steps: int
    """The most EM steps that any query needed."""
    held_out: HeldOut | None
    rebuilt: int
    """Searches whose pages were not logged, and are what the cluster finds today."""
    late: tuple[float, float]
    """When the log's last fifth begins and ends, in seconds since 1970."""


@dataclass(frozen=True)
class Method:
    """All that a worker needs besides its shard."""

    rules: Rules
    model: ClickModel
    top: float = 1.0
    """The relevance that earns the top grade."""

    def relevance(self, pages: Pages) -> Floats:
        return self.model.judged(pages, self.fit(pages))[0]

    def fit(self, pages: Pages) -> dbn.Fit:
        if self.rules.textbook:
            return dbn.fit_textbook(pages)
        return self.model.fit(pages, self.rules.settings.tolerance)


@dataclass(frozen=True)
class _Labelled:
    """What a worker makes of a shard."""

    labels: list[pa.RecordBatch]
    ledger: Ledger
    counts: dict[str, int]
    steps: int


def label_log(log: SearchLog, rules: Rules, output: Path, scheduler: str | None = None) -> LabelResult:
    """Write the log's labels to `output`, in the format that its ending names."""
    write = writer_for(output)
    spool = rules.spool(log)
    if not spool.searches:
        raise no_searches(log)
    with task("Learning the priors"):
        method, scores = learnt(spool.sample(), rules)
    shards, totals, steps = spool.shards(), Counter[str](), list[int]()

    def labels(advance: Callable[[int], None]) -> Iterator[pa.RecordBatch]:
        for done in map_tasks(partial(_label_shard, method), shards, scheduler, THREADS):
            log.enter(done.ledger)
            totals.update(done.counts)
            steps.append(done.steps)
            yield from done.labels
            advance(1)
        if not totals["clicks_used"]:
            raise nothing_left(log)

    with task("Fitting the click model", len(shards)) as advance:
        write(output, labels(advance))
    if max(steps) == dbn.MAX_STEPS:
        note(f"Some labels still moved by more than labels.tolerance after {max(steps)} steps of EM")
    return LabelResult(
        output, spool.searches, **totals, removed=log.ledger, textbook=rules.textbook, model=method.model,
        steps=max(steps), held_out=scores, rebuilt=log.rebuilt,
        late=(spool.late[0] / 1e6, spool.late[1] / 1e6),
    )  # fmt: skip


def no_searches(log: SearchLog) -> InputError:
    return InputError(f"the log has no searches. {_removed(log) or 'Check that it is the right file'}")


def nothing_left(log: SearchLog) -> InputError:
    return InputError(
        "the log has no click on a result that was shown, so there is nothing to learn from. "
        + (_removed(log) or "If its clicks have another name, give it in log_format")
    )


def _removed(log: SearchLog) -> str:
    removed = "; ".join(f"{line.rule}: {line.count:,} {line.unit}" for line in log.ledger)
    return removed and f"Removed were {removed}"


def learnt(sample: Shard, rules: Rules) -> tuple[Method, HeldOut | None]:
    pages = read_patterns(sample, rules, Ledger()).pages
    method = Method(rules, ClickModel() if rules.textbook else learn(pages))
    if not rules.textbook and pages.clicks.any():
        relevance = method.relevance(pages)[pages.clicks > 0]
        method = Method(rules, method.model, float(np.quantile(relevance, 0.99)))
    return method, held_out(pages, method.fit, method.model.perseverance, rules.settings.seed)


def _label_shard(method: Method, shard: Shard) -> _Labelled:
    patterns = read_patterns(shard, method.rules, ledger := Ledger())
    labels, first, steps = [], 0, 0
    for pages in patterns.blocks():
        fit = method.fit(pages)
        labels.append(_labels(patterns, first, pages, fit, method))
        first, steps = first + pages.pairs, max(steps, fit.steps)
    counts = {
        "searches_used": patterns.searches,
        "clicks_used": int(patterns.pages.clicks.sum()),
        "conversions_used": int(patterns.pages.clicks_from(CONVERTED).sum()),
        "spellings": len(patterns.spellings),
        "queries": int(np.count_nonzero(np.bincount(patterns.pair_group))),
        "labels": int(first),
    }
    return _Labelled(labels, ledger, counts, steps)


def _labels(patterns: Patterns, first: int, pages: Pages, fit: dbn.Fit, method: Method) -> pa.RecordBatch:
    group = patterns.pair_group[first : first + pages.pairs]
    relevance, examinations = method.model.judged(pages, fit)
    columns = {
        "doc": patterns.docs[first : first + pages.pairs],
        "relevance": relevance,
        "grade": np.rint(TOP_GRADE * np.minimum(relevance / method.top, 1)).astype(np.int32),
        "views": pages.views.astype(np.int64),
        "clicks": pages.clicks.astype(np.int64),
        "rank": 1 + pages.by_pair(pages.shown * pages.rank) / pages.views,
        "examinations": examinations,
        "confidence": method.model.confidence(examinations),
        **{name: counts[first : first + pages.pairs] for name, counts in patterns.aged_counts.items()},
    }
    # Complex numbers sort by one part and then the other, in a sixth of the time of np.lexsort.
    order = np.argsort(group - relevance * 1j, kind="stable")
    pairs, groups = pa.record_batch(columns).take(order), patterns.groups.take(group)
    return pa.record_batch(
        [(pairs if name in columns else groups)[name] for name in LABELS.names], schema=LABELS
    )
