"""Whether a click log is sound, and whether there is enough of it to train on."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from esltr.clicks.arrays import encoded, sums
from esltr.clicks.cleaning import Ledger, Rules
from esltr.clicks.patterns import Patterns, read_patterns
from esltr.core.progress import task
from esltr.logs.searchlog import Removal, SearchLog

RANKS, IDS, USUAL = 10, 1000, 100
FEWEST_QUERIES, ENOUGH_QUERIES = 10, 300

type Lookup = Callable[[list[str]], Collection[str] | None]
"""Gives those of these ids that the index has, or None if it cannot be asked."""


@dataclass(frozen=True)
class ClickAudit:
    searches: int
    searches_used: int
    clicks: int
    queries: int
    repeating_queries: dict[int, int]
    """How many query groups were searched at least so many times."""
    trainable_queries: int
    """Those that repeat enough for `train`, and have a click."""
    click_rates: list[float]
    """For each of the first ranks."""
    checked_ids: int
    """How many of the most shown documents were looked up in the index."""
    missing_ids: list[str]
    usual_searches: list[tuple[str, str]]
    """The commonest: each a query, and its other parameters as JSON."""
    removed: list[Removal]
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _Tally:
    def __init__(self, min_searches: int):
        self.min_searches = min_searches
        self.counts, self.docs = Counter[str](), Counter[str]()
        self.searches = Counter[tuple[str, str]]()
        self.repeating = dict.fromkeys((2, 3, 10, 100), 0)
        self.views, self.clicks = np.zeros(RANKS), np.zeros(RANKS)

    def add(self, patterns: Patterns) -> None:
        pages, searches = patterns.pages, patterns.groups["searches"].to_numpy()
        clicked = sums(patterns.pair_group, pages.clicks, len(searches)) > 0
        self.counts.update(
            searches_used=patterns.searches,
            clicks=int(pages.clicks.sum()),
            queries=len(searches),
            trainable_queries=int((clicked & (searches >= self.min_searches)).sum()),
        )
        self.repeating = {n: had + int((searches >= n).sum()) for n, had in self.repeating.items()}
        clicks, views = pages.by_rank(RANKS)
        self.clicks, self.views = self.clicks + clicks, self.views + views
        for group in patterns.groups.take(np.argsort(-searches, kind="stable")[:USUAL]).to_pylist():
            self.searches[group["query"], group["params"]] = group["searches"]
        doc, ids = encoded(patterns.docs)
        views = sums(doc, pages.views)
        most = np.argsort(-views, kind="stable")[:IDS]
        self.docs.update(dict(zip(ids.take(most).to_pylist(), views[most].astype(int).tolist(), strict=True)))


def audit(log: SearchLog, rules: Rules, min_searches: int, lookup: Lookup | None = None) -> ClickAudit:
    spool, tally, ledger = rules.spool(log), _Tally(min_searches), Ledger()
    with task("Auditing the log", len(spool.shards())) as advance:
        for shard in spool.shards():
            tally.add(read_patterns(shard, rules, ledger))
            advance(1)
    log.enter(ledger)
    ids = [doc for doc, _ in tally.docs.most_common(IDS)]
    answer = lookup(sorted(ids)) if lookup and ids else None
    ids, held = ([], set()) if answer is None else (ids, set(answer))
    counts = tally.counts
    found = ClickAudit(
        spool.searches,
        counts["searches_used"],
        counts["clicks"],
        counts["queries"],
        tally.repeating,
        counts["trainable_queries"],
        (tally.clicks[tally.views > 0] / tally.views[tally.views > 0]).tolist(),
        len(ids),
        [doc for doc in ids if doc not in held],
        [search for search, _ in tally.searches.most_common(USUAL)],
        log.ledger,
    )
    _judge_volume(found, min_searches)
    _judge_soundness(found, log)
    return found


def _judge_volume(found: ClickAudit, min_searches: int) -> None:
    supply = f"{found.trainable_queries:,} queries have a click" + f" and {min_searches} searches or more" * (
        min_searches > 1
    )
    if not found.searches_used:
        found.problems.append("The click log has no search with a query and results")
    elif not found.clicks:
        found.problems.append(
            "The click log has no click on a result that was shown. Check log_format, and that clicks "
            "and hits use the same ids"
        )
    elif found.trainable_queries < FEWEST_QUERIES:
        found.problems.append(f"Only {supply}: too few to train on. Collect more of the log")
    elif found.trainable_queries < ENOUGH_QUERIES:
        found.warnings.append(f"Only {supply}. With fewer than {ENOUGH_QUERIES}, expect a weak model")


def _judge_soundness(found: ClickAudit, log: SearchLog) -> None:
    missing, rates = found.missing_ids, found.click_rates
    lacking = (
        f"The index lacks {len(missing):,} of the {found.checked_ids:,} most shown documents, such as "
        + ", ".join(f"'{doc}'" for doc in missing[:3])
    )
    if len(missing) > found.checked_ids / 2:
        found.problems.append(f"{lacking}. The log's ids must be the values of _id, or of `id_field`")
    elif len(missing) > found.checked_ids / 20:
        found.warnings.append(
            f"{lacking}. Their labels cannot be used. If they are not deleted, see whether the log's ids "
            "have lost their leading zeros, as in a spreadsheet"
        )
    stray = log.count("clicks on documents not shown") + log.count("orphan clicks")
    if found.clicks and stray > found.clicks / 10:
        found.warnings.append(
            f"{stray:,} clicks match no result that was shown. Log every page, with the ids that clicks use"
        )
    if 0 < found.searches_used < 0.75 * found.searches:
        found.warnings.append(
            f"Cleaning removed {1 - found.searches_used / found.searches:.0%} of the searches. If `session` "
            "names a visitor and not a visit, raise labels.max_session_searches"
        )
    if found.clicks >= 200 and len(rates) > 2 and rates[0] < np.mean(rates[1:]):
        found.warnings.append(
            "The first result is clicked less than those below it. Check that hits are in the order shown"
        )
