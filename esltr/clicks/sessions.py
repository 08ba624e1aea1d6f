"""What is known of a search only from the rest of its session."""

import math
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from esltr.clicks.arrays import Flags, encoded, lengths_of, owners_of, repeats, sums

REPEATED, ROBOT, ENDS_SESSION = 1, 2, 4
SEARCHES_A_PART = 2_000_000

VISITS = pa.schema(
    {
        "row": pa.int64(),
        "session": pa.uint64(),
        "time": pa.int64(),
        "line": pa.int64(),
        "event": pa.uint64(),
        "clicked": pa.bool_(),
        "stay": pa.float64(),
    }
)
"""The searches that have a session, in the log's order. Equal events are one search, if it has a time."""


def visits_in(searches: pa.RecordBatch) -> pa.RecordBatch:
    dwell, session = searches["dwell"], searches["session"]
    stay = sums(owners_of(lengths_of(dwell)), dwell.flatten().fill_null(0).to_numpy(), len(searches))
    visits = searches.append_column("stay", pa.array(stay)).select(VISITS.names)
    return visits.filter(session.is_valid()) if session.null_count else visits


def marks_of(visits: Path, searches: int, most: int) -> NDArray[np.uint8]:
    """The marks of each row of a log. They are found for some whole sessions at a time, in bounded memory."""
    marks, parts = np.full(searches, ENDS_SESSION, np.uint8), math.ceil(searches / SEARCHES_A_PART)
    if not parts:
        return marks
    for part in _split(visits, parts) if parts > 1 else [visits]:
        with pa.OSFile(str(part)) as file:
            whole = pa.concat_batches(list(pa.ipc.open_stream(file)))
        marks[whole["row"].to_numpy()] = _marks(whole, most)
    return marks


def _split(visits: Path, parts: int) -> list[Path]:
    """Files that each have whole sessions, in the log's order."""
    files = [visits.with_suffix(f".{number}.arrow") for number in range(parts)]
    with ExitStack() as opened:
        writers = [opened.enter_context(pa.ipc.new_stream(file, VISITS)) for file in files]
        for batch in pa.ipc.open_stream(opened.enter_context(pa.OSFile(str(visits)))):
            part = (batch["session"].to_numpy() % parts).astype(np.uint16)
            ordered, sizes = batch.take(np.argsort(part, kind="stable")), np.bincount(part, minlength=parts)
            for writer, end, size in zip(writers, sizes.cumsum(), sizes, strict=True):
                writer.write_batch(ordered[end - size : end])
    visits.unlink()
    return files


def _marks(visits: pa.RecordBatch, most: int) -> NDArray[np.uint8]:
    """A session ends with its latest search that has a click."""
    (session, sessions), row = encoded(visits["session"]), visits["row"]
    repeated = _repeated(visits)
    robot = (np.bincount(session[~repeated], minlength=len(sessions)) > most)[session]
    marks: NDArray[np.uint8] = repeated * np.uint8(REPEATED) | robot * np.uint8(ROBOT)
    ends = np.flatnonzero(visits["clicked"].to_numpy(zero_copy_only=False) & ~repeated)
    for column in visits["time"].fill_null(0), visits["line"].fill_null(row), row:
        moment, latest = column.to_numpy()[ends], np.full(len(sessions), np.iinfo(np.int64).min)
        np.maximum.at(latest, session[ends], moment)
        ends = ends[moment == latest[session[ends]]]
    marks[ends] |= ENDS_SESSION
    return marks


def _repeated(visits: pa.RecordBatch) -> Flags:
    """Of an event's copies, the one with the longest stay counts: a tracker sends it again as dwell grows."""
    event = visits["event"].to_numpy()
    if (repeated := repeats(event)).any():
        longest_first = np.argsort(-visits["stay"].to_numpy(), kind="stable")
        repeated[longest_first] = repeats(event[longest_first])
    repeated &= visits["time"].is_valid().to_numpy(zero_copy_only=False)
    return repeated
