"""A gateway log of format 1 has no `source`. A record beside it says when its searches were simulated."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from esltr.core.workspace import read_record

RECORD = ".simulated.json"


def simulated_sql(logs: Iterable[Path]) -> str:
    """SQL for whether a row's `time` is in a span that is on record for these files."""
    records = (read_record(folder / RECORD) or {} for folder in {log.parent for log in logs})
    spans = [span for record in records for span in record.get("spans", ())]
    during = " OR ".join(f"time BETWEEN '{_time(start)}' AND '{_time(end)}'" for start, end in spans)
    return f"({during or 'false'}) IS true"


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=None)
