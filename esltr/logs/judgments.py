"""Graded judgments as people have them: RankLib, TREC qrels, and tables such as Quepid's or `label`'s."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import pyarrow as pa

from esltr.core.errors import InputError
from esltr.core.tables import JUDGMENTS
from esltr.logs.cells import MACROS
from esltr.logs.database import database, identifier, literal
from esltr.logs.export import FORMULA, topics_of
from esltr.logs.faults import located
from esltr.logs.lines import lines_of
from esltr.logs.sources import Source, inspect
from esltr.logs.tabular import SPELLINGS

_COLUMNS = {
    "query": SPELLINGS["query"],
    "doc": SPELLINGS["doc"],
    "grade": ("grade", "rating", "final_rating", "judgment", "judgement", "label", "relevance"),
}
_NUMBER = r"[-+]?\d+(?:\.\d*)?"
_RANKLIB = re.compile(rf"(?P<grade>{_NUMBER})\s+qid:(?P<topic>[^\s#]+)[^#]*(?:#\s*(?P<doc>\S+).*)?")
_RANKLIB_QUERY = re.compile(r"#\s*qid:\s*([^\s:]+)\s*:\s*(.*?)(?:\*\d+)?")
_QRELS = re.compile(rf"(?P<topic>\S+)\s+(?:Q?\d+(?:\.\d+)?)\s+(?P<doc>\S+)\s+(?P<grade>{_NUMBER})")


def read_judgments(path: str | PathLike[str], texts: bool = True) -> pa.Table:
    """The file's JUDGMENTS, sorted. A pair graded twice gets the mean; one without a grade is left out.

    The format is told from the content. Without `texts`, a topic's number may stand in for its query.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError("no judgments there. Check the name, or `judgments` in esltr.yaml", path)
    source = inspect(path, _is_header)
    with database() as (db, scratch), located({path: source} if source else {}):
        db.execute(MACROS)
        if source and _is_header(source):
            rows = _table(path, source, scratch)
        else:
            db.register("lines", pa.Table.from_pylist(list(_lines(path, texts)), JUDGMENTS))
            rows = "lines"
        found = db.sql(f"""SELECT query, doc, avg(grade) AS grade FROM {rows}
            WHERE trim(query) <> '' AND doc IS NOT NULL AND grade IS NOT NULL GROUP BY ALL ORDER BY ALL""")
        table = found.to_arrow_table().cast(JUDGMENTS)
    if not len(table):
        raise InputError("there are no grades in this file", path)
    return table


def _is_header(source: Source) -> bool:
    return all(source.find(*spellings) for spellings in _COLUMNS.values())


def _table(path: Path, source: Source, scratch: Path) -> str:
    names = [source.find(*spellings) or "" for spellings in _COLUMNS.values()]
    query, doc, grade = map(identifier, names)
    if source.kind == "csv":
        unmarked = literal(f"^'({FORMULA})")
        query, doc = (rf"regexp_replace({cell}, {unmarked}, '\1')" for cell in (query, doc))
    places = [literal(f"{path}: the column {name}") for name in names]
    return f"""(SELECT trim({query}) AS query, as_id({doc}, {places[1]}) AS doc,
        as_number({grade}, {places[2]}) AS grade
        FROM {source.scan([path], dict.fromkeys(names, "VARCHAR"), scratch, pad=True)})"""


def _lines(path: Path, texts: bool) -> Iterator[dict[str, object]]:
    lines = [line.strip() for line in lines_of(path)]
    queries = {found[1]: found[2] for line in lines if (found := _RANKLIB_QUERY.fullmatch(line))}
    if topics_of(path).is_file():
        listed = (line.strip().split(None, 1) for line in lines_of(topics_of(path)))
        queries |= {words[0]: words[1] for words in listed if words[1:]}
    for number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        row = _RANKLIB.fullmatch(line) or _QRELS.fullmatch(line)
        if not row:
            raise InputError(
                "this is not a line of RankLib (grade qid:1 # doc) or of TREC qrels (topic 0 doc grade), nor "
                f"under a header with the columns query, doc and grade: {line[:60]}", path, number,
            )  # fmt: skip
        if not row["doc"]:
            raise InputError("this line names no document. End it with `# ID`", path, number)
        if texts and (topic := row["topic"]) not in queries:
            advice = (
                f"Add the line `# qid:{topic}: TEXT`"
                if row.re is _RANKLIB
                else f"Put a line with its number, a tab and its text in {topics_of(path).name}"
            )
            raise InputError(f"the text of query {topic} is not given. {advice}", path, number)
        yield {
            "query": queries.get(row["topic"], row["topic"]),
            "doc": row["doc"],
            "grade": float(row["grade"]),
        }
