"""The rules that remove searches and clicks, each with its line in the ledger."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from esltr.clicks.arrays import Ints, lengths_of, owners_of, paired, unpaired
from esltr.clicks.sessions import ENDS_SESSION, REMOVED, SEARCHED_AGAIN
from esltr.clicks.spool import Shard, Spool, write_spool
from esltr.core.settings.labels import LabelSettings
from esltr.logs.searchlog import SearchLog

Ledger = Counter[tuple[str, str]]
"""How much was removed, for each rule and unit."""

NEVER = np.iinfo(np.int64).max
SHORT, KEPT = 1, 2
"""A click's level is 1, plus 1 for each dwell threshold that it reaches. A last click is above them all."""
CONVERTED, PURCHASED = 14, 15
"""The levels of a click that led to a conversion, and to one that is a purchase."""
LEVELS = 16

_LEVEL_OF_KIND = np.array([0, CONVERTED, PURCHASED])


@dataclass(frozen=True)
class Rules:
    settings: LabelSettings
    language: str
    textbook: bool = False
    """No cleaning and no grouping."""
    thresholds: tuple[float, ...] = ()
    """Seconds of dwell, rising, to tell apart in place of the settings' one."""

    def spool(self, log: SearchLog) -> Spool:
        """Read the log, with the cleaning that it shares with the report."""
        return write_spool(log, self.language, None if self.textbook else self.settings.max_session_searches)


def cleaned(shard: Shard, rules: Rules, ledger: Ledger) -> pa.RecordBatch:
    """A row for each distinct page and set of clicks, with its number of searches as `weight`.

    Each of its `clicks` is a place on the page times LEVELS, plus the click's level. The searches of a
    session that searched a query again come last, each in a row of its own, in the order made. Only they
    have a `session` other than 0.
    """
    single, again = [], []
    for chunk, marks in shard.chunks():
        searches = _with_clicks(*_searches(chunk, marks, rules, ledger), rules, ledger)
        searches = _with_ages(searches, shard.late, rules.settings.half_life_days)
        repeated = searches["session"].to_numpy() != 0
        again.append(searches.filter(repeated))
        single.append(_collapsed(searches, np.flatnonzero(~repeated)))
    if len(single) > 1:
        single = [_collapsed(whole := pa.concat_batches(single), np.arange(len(whole)))]
    order = [(name, "ascending") for name in ("session", "time", "row")]
    return pa.concat_batches([*single, pa.concat_batches(again).sort_by(order)])


def _searches(
    chunk: pa.RecordBatch, marks: NDArray[np.uint8], rules: Rules, ledger: Ledger
) -> tuple[pa.RecordBatch, NDArray[np.uint8]]:
    blank = pc.equal(pc.utf8_trim_whitespace(chunk["query"]), "").to_numpy(zero_copy_only=False)
    empty = chunk["length"].to_numpy() == 0
    faults = {"searches without a query": blank, "searches without results": empty}
    kept = marks & REMOVED == 0
    for rule, faulty in faults.items():
        ledger[rule, "searches"] += int((faulty & kept).sum())
        kept &= ~faulty
    return (chunk, marks) if kept.all() else (chunk.filter(kept), marks[kept])


def _with_clicks(
    chunk: pa.RecordBatch, marks: NDArray[np.uint8], rules: Rules, ledger: Ledger
) -> pa.RecordBatch:
    """A document clicked twice counts once, at the higher level. An unknown dwell reaches every threshold.

    A conversion counts as a click, since a result can go into the cart without one.
    """
    events, search = chunk["events"].flatten(), owners_of(lengths_of(chunk["events"]))
    rank, level = (
        events.field("rank").to_numpy().astype(np.int64),
        _LEVEL_OF_KIND[events.field("kind").to_numpy()],
    )
    ledger["clicks on documents not shown", "clicks"] += int(((rank == 0) & (level == 0)).sum())
    ledger["conversions of documents not shown", "conversions"] += int(((rank == 0) & (level > 0)).sum())

    clicked = np.flatnonzero((rank > 0) & (level == 0))
    thresholds = (0,) if rules.textbook else rules.thresholds or (rules.settings.min_dwell,)
    dwell = events.field("value").fill_null(np.inf).to_numpy()[clicked]
    level *= not (rules.textbook or rules.thresholds)
    level[clicked] = SHORT + np.searchsorted(thresholds, dwell, side="right")
    last = clicked[np.diff(search[clicked], append=-1) != 0]
    level[last[marks[search[last]] & ENDS_SESSION > 0]] = KEPT + len(thresholds)

    clicks = paired(search, (rank - 1) * LEVELS + level)
    ledger["repeated clicks", "clicks"] += int((np.diff(np.sort(clicks[clicked] // LEVELS)) == 0).sum())
    clicks = np.sort(clicks[(rank > 0) & (level > 0)])
    clicks = clicks[np.diff(clicks // LEVELS, append=-1) != 0]

    search, clicks = unpaired(clicks)
    offsets = np.searchsorted(search, np.arange(len(chunk) + 1)).astype(np.int32)
    codes = np.random.default_rng(0).integers(2**64, size=clicks.max(initial=0) + 1, dtype=np.uint64)
    pattern = chunk["page"].to_numpy().copy()
    np.add.at(pattern, search, codes[clicks])
    return pa.record_batch(
        {
            **{name: chunk[name] for name in ("query", "params", "hits", "length", "shuffled", "row")},
            "session": chunk["session"].fill_null(0).to_numpy()
            * (marks & SEARCHED_AGAIN > 0)
            * (not rules.textbook),
            "clicks": pa.ListArray.from_arrays(offsets, clicks),
            "pattern": pattern,
            "time": chunk["time"].cast(pa.int64()).fill_null(NEVER),
            "weight": np.ones(len(chunk)),
        }
    )


def _with_ages(searches: pa.RecordBatch, late: tuple[float, float], half_life_days: float) -> pa.RecordBatch:
    """With each search's `faded` weight, which is also `late` if it is. One without a time does not fade."""
    time = searches["time"].to_numpy()
    faded = np.exp2(np.clip((time - late[1]) / (half_life_days * 86_400e6), -30, 0))
    faded = np.rint(faded * 2**30) / 2**30  # so that sums are exact, and the same in any order of the log
    is_late = (time > late[0]) & (time != NEVER)
    return searches.append_column("faded", pa.array(faded)).append_column("late", pa.array(faded * is_late))


def _collapsed(searches: pa.RecordBatch, rows: Ints) -> pa.RecordBatch:
    """One of these rows for each `pattern`, in an order that does not depend on the log's."""
    pattern = searches["pattern"].to_numpy()
    order = rows[np.argsort(pattern[rows])]
    first = np.flatnonzero(np.diff(pattern[order], prepend=~pattern[order[:1]]))
    kept = searches.drop_columns(["time", "weight", "faded", "late"]).take(order[first])
    for name, merge in ("time", np.minimum), ("weight", np.add), ("faded", np.add), ("late", np.add):
        kept = kept.append_column(name, pa.array(merge.reduceat(searches[name].to_numpy()[order], first)))
    return kept
