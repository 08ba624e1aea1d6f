"""A gateway log of format 1 has no `source`. A record beside it says when its searches were simulated."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from esltr.core.workspace import read_record
from esltr.logs.searchlog import REHEARSAL

RECORD = ".simulated.json"


def simulated_sql(logs: Iterable[Path]) -> str:
    """SQL for whether a row's `time` is in a span that is on record for these files."""
    records = (read_record(folder / RECORD) or {} for folder in {log.parent for log in logs})
    spans = [span for record in records for span in record.get("spans", ())]
    during = " OR ".join(f"time BETWEEN '{_time(start)}' AND '{_time(end)}'" for start, end in spans)
    return f"({during or 'false'}) IS true"


def marked(select: str, logs: Iterable[Path]) -> str:
    """The same searches, with the `source` of a rehearsal where they are on record as simulated."""
    source = f"if({simulated_sql(logs)}, '{REHEARSAL}simulation', source)"
    return f"SELECT * REPLACE ({source} AS source) FROM ({select})"


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=None)
