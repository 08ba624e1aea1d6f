"""When simulated searchers used a gateway. Its log cannot tell, so a record lies beside it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from esltr.core.workspace import read_record, write_record

RECORD = ".simulated.json"


@contextmanager
def simulating(log_folder: Path) -> Iterator[None]:
    """Record that the searches made inside this block are simulated."""
    start = datetime.now(UTC)
    try:
        yield
    finally:
        if log_folder.is_dir():
            earlier = (read_record(log_folder / RECORD) or {}).get("spans", [])
            write_record(log_folder / RECORD, {"spans": [*earlier, (start, datetime.now(UTC))]})


def simulated_spans(logs: Iterable[Path]) -> list[tuple[datetime, datetime]]:
    """The start and end of each simulation recorded beside these files, in UTC without a zone."""
    records = (read_record(folder / RECORD) or {} for folder in {log.parent for log in logs})
    return [(_time(start), _time(end)) for record in records for start, end in record.get("spans", ())]


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=None)
