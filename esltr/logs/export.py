"""Labels as files. Each batch holds whole queries, and each file is written whole or not at all."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as pq

from esltr.core.errors import InputError
from esltr.core.files import replacing
from esltr.core.tables import LABELS

type Batches = Iterable[pa.RecordBatch]

FORMULA = r"'*\s*[=+\-@\t\r]"
"""A cell that starts so gets one more apostrophe, which a spreadsheet takes to mean text."""


def writer_for(path: Path) -> Callable[[Path, Batches], None]:
    for ending, writer in _WRITERS.items():
        if path.name.lower().endswith(ending):
            return writer
    raise InputError(f"the ending names the format, and should be one of {', '.join(_WRITERS)}", path)


def topics_of(qrels: Path) -> Path:
    """The file that gives the text of each topic of these qrels."""
    return qrels.with_name(Path(qrels.name.removesuffix(".gz")).stem + ".topics.tsv")


def _parquet(path: Path, batches: Batches) -> None:
    options = {"use_dictionary": ["query", "group", "params"], "write_statistics": False}
    with replacing(path) as draft, pq.ParquetWriter(draft, LABELS, **options) as written:
        for batch in batches:
            written.write_batch(batch)


def _json_lines(path: Path, batches: Batches) -> None:
    with replacing(path) as draft, draft.open("wb") as written:
        for batch in batches:
            written.writelines(
                orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in batch.to_pylist()
            )


def _table(separator: str, path: Path, batches: Batches) -> None:
    with replacing(path) as draft, draft.open("wb") as written:
        for number, batch in enumerate(batches):
            if not number:
                written.write(f"{separator.join(batch.column_names)}\n".encode())
            safe = pa.record_batch([_as_text(column) for column in batch.columns], batch.column_names)
            csv.write_csv(safe, written, csv.WriteOptions(include_header=False, delimiter=separator))


def _as_text(column: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(column, f"^{FORMULA}", r"'\0") if column.type == pa.string() else column


def _quepid(path: Path, batches: Batches) -> None:
    names = {"query": "query", "doc": "docid", "grade": "rating"}
    _table(",", path, (batch.select(list(names)).rename_columns(names) for batch in batches))


def _qrels(path: Path, batches: Batches) -> None:
    with (
        replacing(path) as draft,
        replacing(topics_of(path)) as topics_draft,
        draft.open("w", encoding="utf-8") as qrels,
        topics_draft.open("w", encoding="utf-8") as topics,
    ):
        for number, query, graded in _numbered(batches, path):
            topics.write(f"{number}\t{query}\n")
            qrels.writelines(f"{number} 0 {doc} {grade}\n" for doc, grade in graded)


def _ranklib(path: Path, batches: Batches) -> None:
    """The plugin's tools want all the queries above the first row."""
    queries = [
        (
            f"# qid:{number}: {query}*1\n",
            "".join(f"{grade}\tqid:{number}\t# {doc}\t{query}\n" for doc, grade in graded),
        )
        for number, query, graded in _numbered(batches, path)
    ]
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as written:
        written.writelines([*(header for header, _ in queries), "\n", *(rows for _, rows in queries)])


def _numbered(batches: Batches, path: Path) -> Iterator[tuple[int, str, list[tuple[str, int]]]]:
    names = ("query", "params", "doc", "grade")
    rows = (
        row for batch in batches for row in zip(*(batch[name].to_pylist() for name in names), strict=True)
    )
    for number, ((query, _), same) in enumerate(groupby(rows, lambda row: row[:2]), 1):
        graded = [row[2:] for row in same]
        if spaced := next((doc for doc, _ in graded if re.search(r"\s", doc)), None):
            raise InputError(
                f"this format cannot hold the id '{spaced}', which has a space. Write .csv", path
            )
        yield number, " ".join(query.split()), graded


_WRITERS: dict[str, Callable[[Path, Batches], None]] = {
    ".parquet": _parquet,
    ".quepid.csv": _quepid,
    ".csv": partial(_table, ","),
    ".tsv": partial(_table, "\t"),
    ".jsonl": _json_lines,
    ".qrels": _qrels,
    ".ranklib": _ranklib,
    ".txt": _ranklib,
}
