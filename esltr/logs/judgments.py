"""Graded judgments as people have them: RankLib, TREC qrels, the Workbench's lists, and tables."""

import re
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import orjson
import pyarrow as pa

from esltr.core.errors import InputError
from esltr.core.progress import note
from esltr.core.settings.labels import LogFormat
from esltr.core.tables import JUDGMENTS
from esltr.logs.cells import MACROS, place
from esltr.logs.database import Database, Table, database, identifier, literal, stored
from esltr.logs.export import FORMULA, topics_of
from esltr.logs.faults import located
from esltr.logs.lines import lines_of, opened, readable
from esltr.logs.names import SPELLINGS
from esltr.logs.sources import Source, inspect

_GRADE = ("grade", "rating", "final_rating", "judgment", "judgement", "label", "relevance")
_NUMBER = r"[-+]?\d+(?:\.\d*)?"
_COMMENT = r"#\s*(?:docid\s*=\s*(?P<letor>\S+).*|(?P<doc>\S+)\s*(?P<text>.*))"
_RANKLIB = re.compile(rf"(?P<grade>{_NUMBER})\s+qid:(?P<topic>[^\s#]+)[^#]*(?:{_COMMENT})?")
_RANKLIB_QUERY = re.compile(r"#\s*qid:\s*([^\s:]+)\s*:\s*(.*?)(?:\*\d+)?")
_QRELS = re.compile(rf"(?P<topic>\S+)\s+(?:Q?\d+(?:\.\d+)?)\s+(?P<doc>\S+)\s+(?P<grade>{_NUMBER})")


def read_judgments(
    path: str | PathLike[str], texts: bool = True, format: LogFormat | None = None
) -> pa.Table:
    """The file's JUDGMENTS, sorted. A pair graded twice gets the mean; one without a grade is left out.

    The format is told from the content. Without `texts`, a topic's number may stand in for its query.
    A table may have the names for `query` and `doc` that `format` gives.
    """
    path, format = Path(path), format or LogFormat()
    if not path.is_file():
        raise InputError("no judgments there. Check the name, or `judgments` in esltr.yaml", path)
    listed = _workbench(path)
    source = None if listed else inspect(path, lambda row: bool(_columns(row, format)))
    with database() as (db, scratch), located({path: source} if source else {}):
        db.execute(MACROS)
        if source and (columns := _columns(source, format)):
            rows = _without_total(db, stored(db, _table(path, source, columns, scratch)), path)
        else:
            db.register(rows := "lines", pa.Table.from_pylist(listed or list(_lines(path, texts)), JUDGMENTS))
        query = r"trim(regexp_replace(query, '\p{Zs}', ' ', 'g'))"
        found = db.sql(f"""SELECT {query} AS query, without_point(doc) AS doc, avg(grade) AS grade FROM {rows}
            WHERE {query} <> '' AND doc IS NOT NULL AND grade IS NOT NULL GROUP BY ALL ORDER BY ALL""")
        table = found.to_arrow_table().cast(JUDGMENTS)
    if not len(table):
        raise InputError("there are no grades in this file", path)
    return table


def _columns(source: Source, format: LogFormat) -> list[str]:
    """The file's names for the query, the document and the grades. A Quepid book has each judge's."""
    query, doc = (source.find(*format.names_of(name), *SPELLINGS[name]) for name in ("query", "doc"))
    grades = [name] if (name := source.find(*_GRADE)) else []
    usual = (spelling for spellings in SPELLINGS.values() for spelling in spellings)
    if not grades and source.names[:2] == ("query", "docid"):
        judges = replace(source, names=source.names[2:])
        grades = [] if judges.find("score", *usual) else list(judges.names)
    return [query, doc, *grades] if query and doc and grades else []


def _table(path: Path, source: Source, names: list[str], scratch: Path) -> str:
    query, doc, *_ = map(identifier, names)
    if source.kind == "csv":
        unmarked = literal(f"^'({FORMULA})")
        query, doc = (rf"regexp_replace({cell}, {unmarked}, '\1')" for cell in (query, doc))
    grades = ", ".join(f"as_number({identifier(name)}, {place(path, name)})" for name in names[2:])
    file = readable(path, scratch) if source.kind == "json" else path
    return f"""SELECT {query} AS query, as_id({doc}, {place(path, names[1])}) AS doc,
            list_avg([{grades}]) AS grade
        FROM {source.scan([file], dict.fromkeys(names, "VARCHAR"), scratch, pad=True)}"""


def _without_total(db: Database, rows: Table, path: Path) -> Table:
    """A spreadsheet's last row may be the sum of the grades above it. Its query comes nowhere else."""
    graded = f"(SELECT rowid AS row, * FROM {rows} WHERE grade IS NOT NULL)"
    totals = db.execute(f"""SELECT last.row, last.query
        FROM (FROM {graded} ORDER BY row DESC LIMIT 1) AS last, {graded} AS every
        GROUP BY last.row, last.query, last.grade
        HAVING count_if(every.query = last.query) = 1 AND count_if(every.grade > 0) > 3
            AND abs(2 * last.grade - sum(every.grade)) < 1e-6""").fetchall()
    for row, query in totals:
        note(f"{path}: the last row, '{query}', is the sum of the others, and is left out")
        return f"(FROM {graded} WHERE row < {row})"
    return rows


def _workbench(path: Path) -> list[dict[str, object]]:
    """The grades in a judgment list of OpenSearch's Search Relevance Workbench, or in a search for such."""
    with opened(path) as file:
        start = file.read(2**16)
        if not start.lstrip().startswith(b"{") or b'"judgmentRatings"' not in start:
            return []
        text = start + file.read()
    try:
        whole = orjson.loads(text)
        lists = [hit["_source"] for hit in whole["hits"]["hits"]] if "hits" in whole else [whole]
        return [
            {"query": str(each["query"]), "doc": str(rating["docId"]), "grade": float(rating["rating"])}
            for listed in lists
            for each in listed["judgmentRatings"]
            for rating in each["ratings"]
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"this is not a whole judgment list of the Workbench: {error!r}", path) from None


def _lines(path: Path, texts: bool) -> Iterator[dict[str, object]]:
    lines = [line.strip() for line in lines_of(path)]
    queries = _queries(path, lines)
    for number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        row = _RANKLIB.fullmatch(line) or _QRELS.fullmatch(line)
        if not row:
            raise InputError(
                "this is not a line of RankLib (grade qid:1 # doc) or of TREC qrels (topic 0 doc grade), nor "
                f"under a header with the columns query, doc and grade: {line[:60]}", path, number,
            )  # fmt: skip
        if not (doc := row["doc"] or row["letor"]):
            raise InputError("this line names no document. End it with `# ID`", path, number)
        if texts and (topic := row["topic"]) not in queries:
            advice = (
                f"Add the line `# qid:{topic}: TEXT`"
                if row.re is _RANKLIB
                else f"Put a line with its number, a tab and its text in {topics_of(path).name}"
            )
            raise InputError(f"the text of query {topic} is not given. {advice}", path, number)
        yield {"query": queries.get(row["topic"], row["topic"]), "doc": doc, "grade": float(row["grade"])}


def _queries(path: Path, lines: list[str]) -> dict[str, str]:
    """The text of each topic. Quepid writes it after the id on each line, where others write a title."""
    after = {(row["topic"], row["text"]) for line in lines if (row := _RANKLIB.fullmatch(line))}
    queries = dict(after) if len(after) == len(dict(after)) and all(text for _, text in after) else {}
    queries |= {found[1]: found[2] for line in lines if (found := _RANKLIB_QUERY.fullmatch(line))}
    if topics_of(path).is_file():
        listed = (line.strip().split(None, 1) for line in lines_of(topics_of(path)))
        queries |= {words[0]: words[1] for words in listed if words[1:]}
    return queries
