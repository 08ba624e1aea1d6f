"""Judgments in and out."""

import csv
import json

import ir_measures
import pyarrow.parquet as pq
import pytest

import esltr
from esltr.core.errors import InputError
from esltr.core.settings.labels import LogFormat
from tests.logs import files
from tests.logs.files import save

FORMULAS = ["=1+1", "+49 30", "-x", "@home", "'=quoted", "\t=tab"]
RATINGS = [{"docId": "007", "rating": "3.000"}, {"docId": "8", "rating": 1.5}]
WORKBENCH = {"name": "Lamps", "judgmentRatings": [{"query": "lamp", "ratings": RATINGS}]}


def graded(path, **options):
    return {
        (row["query"], row["doc"]): row["grade"] for row in esltr.read_judgments(path, **options).to_pylist()
    }


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    texts = [*FORMULAS, "c#", "5*3", "# qid:9: x"]
    rows = files.searches() + [{"query": text, "hits": ["=A1", "a#b"], "clicks": ["=A1"]} for text in texts]
    return save(tmp_path_factory.mktemp("log") / "log.jsonl", rows)


@pytest.fixture(scope="module")
def labels(log):
    return pq.read_table(esltr.label(log, log.with_name("labels.parquet")).output).to_pylist()


@pytest.mark.parametrize(
    "ending", ["parquet", "csv", "tsv", "jsonl", "quepid.csv", "qrels", "ranklib", "TXT"]
)
def test_what_is_written_is_read_back(ending, log, labels, tmp_path):
    def spaced(grades):
        return {(" ".join(query.split()), doc): grade for (query, doc), grade in grades.items()}

    found = graded(esltr.label(log, tmp_path / f"labels.{ending}").output)
    assert spaced(found) == spaced({(row["query"], row["doc"]): row["grade"] for row in labels})


@pytest.mark.parametrize("ending", ["csv", "quepid.csv"])
def test_no_cell_of_text_is_a_formula(ending, log, tmp_path):
    with esltr.label(log, tmp_path / f"labels.{ending}").output.open(newline="", encoding="utf-8") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {f"'{text}" for text in FORMULAS} <= cells
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@\t\r"))]


def test_ir_measures_reads_the_qrels(log, labels, tmp_path):
    qrels = ir_measures.read_trec_qrels(str(esltr.label(log, tmp_path / "a.qrels").output))
    assert [(line.doc_id, line.relevance) for line in qrels] == [(row["doc"], row["grade"]) for row in labels]


def test_formats_that_cannot_be_written(log, tmp_path):
    with pytest.raises(InputError, match=r"should be one of \.parquet"):
        esltr.label(log, tmp_path / "a.xlsx")
    spaced = save(tmp_path / "log.jsonl", [{"query": "a", "hits": ["b c"], "clicks": ["b c"]}])
    with pytest.raises(InputError, match="cannot hold the id 'b c'"):
        esltr.label(spaced, tmp_path / "a.qrels")
    assert list(tmp_path.iterdir()) == [spaced]


@pytest.mark.parametrize(
    "text",
    [
        "query,docid,rating\nlamp,007,3\nlamp,8,1\nlamp,8,2\nlamp,9,\n",
        "\ufeffRatings\r\n\r\nCase;Query Text;Doc ID;Rating\r\n1;lamp;007;3\r\n;;;\r\n1; lamp ;8;1,5\r\n",
        "query,docid,rating\rlamp,007,3\rlamp,8,1.5\r",
        "query,docid,rating\nlamp,007,3\nlamp,8,1.5\nnot yet rated\n",
        "\ufeff# qid:1: lamp*1\r\n\r\n3\tqid:1\t# 007\tLamp\r\n1.5 qid:1 1:0.5 2:7 #8\r\n",
        "query,docid,rating\r\nlamp\u00a0,007,3\n  \nlamp,8.0,1.5\r\n",
        "query,docid,Ann,Bo,Cy\nlamp,007,3,,3\nlamp,8,1,2,\nlamp,9,,,\n",
        "3.0 qid:40 # 007 lamp\n1.5 qid:40 # 8 lamp\n",
        "# qid:1: lamp\n3 qid:1 1:0.5 #docid = 007 inc = 1 prob = 0.2\n1.5 qid:1 1:0.1 #docid=8\n",
        json.dumps(WORKBENCH, indent=2),
        json.dumps({"hits": {"hits": [{"_source": WORKBENCH}]}}),
        "# qid:1: lamp\r3 qid:1 # 007\r1.5 qid:1 # 8\r",
        '{"query": "lamp", "doc": "007", "grade": 3}\n{"query": "lamp", "doc": 8, "grade": "1.5"}\n',
    ],
)
def test_judgments_as_people_save_them(text, tmp_path):
    assert graded(save(tmp_path / "grades", text)) == {("lamp", "007"): 3, ("lamp", "8"): 1.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 qid:1 # 7\n", "grades:1: the text of query 1 is not given. Add the line"),
        ("3 qid:1 # 7 Rambo\n1 qid:1 # 8 Rocky\n", "the text of query 1 is not given"),
        ("query,docid,position\nlamp,7,3\n", "columns query, doc and grade"),
        (json.dumps(WORKBENCH)[:-3], "not a whole judgment list"),
        ("1 0 7 3\n", "grades.topics.tsv"),
        ("# qid:1: lamp\n3 qid:1 1:0.5\n", "grades:2: this line names no document"),
        ("query,doc,grade\nlamp,7,good\n", 'grades:2: the column grade has "good"'),
        ("query,doc,stars\nlamp,7,3\n", "columns query, doc and grade"),
        ("query,doc,grade,grade\nlamp,7,3,1\n", "two columns are named `grade`"),
        ("", "no grades"),
    ],
)
def test_judgments_that_are_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        graded(save(tmp_path / "grades", text))


@pytest.mark.parametrize(("last", "kept"), [("Summe,34,9", False), ("sofa,34,3", True), ("rug,34,9", True)])
def test_a_spreadsheet_s_sum_is_no_judgment(tmp_path, last, kept):
    text = f"query,doc,grade\nlamp,7,3\nlamp,8,1\nrug,9,2\nrug,10,3\n{last}\n"
    assert len(graded(save(tmp_path / "grades.csv", text))) == 4 + kept


def test_judgments_may_have_the_log_s_own_names(tmp_path):
    format = LogFormat(columns={"query": "term", "doc": "article"})
    for header in ("term,article,grade", "query,doc,grade"):
        assert graded(save(tmp_path / "a.csv", f"{header}\nlamp,7,3\n"), format=format) == {("lamp", "7"): 3}


def test_the_workbench_s_public_list(data):
    grades = graded(data / "ubi" / "esci_us_judgments.json")
    assert (len({query for query, _ in grades}), grades["t towels kitchen", "B07QLRTGVQ"]) == (150, 10)


def test_public_ranklib_files_agree_with_their_tables(data):
    titles = graded(data / "ranklib" / "title_judgments.txt")
    assert titles == graded(data / "ranklib" / "title_features.csv")
    assert (len({query for query, _ in titles}), titles["rambo", "7555"]) == (40, 4)
    assert len(graded(data / "ranklib" / "sample_judgments.txt")) == 25
    assert len(graded(data / "ranklib" / "rocky_wfeatures.txt", texts=False)) == 39
    movies = graded(data / "ranklib" / "ltr_movies_judgements_max.txt")
    assert movies == graded(data / "quepid" / "quepid_movies_judgements_max.csv")


@pytest.mark.parametrize(
    "name", ["Broad_Query_Set_rated", "Broad_Query_Set_individual_ratings", "Chorus_Electronics_basic"]
)
def test_public_quepid_files(name, data):
    path, grades = data / "quepid" / f"{name}.csv", {}
    with path.open(newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            if grade := row.get("rating") or row.get("final_rating"):
                grades.setdefault((row["query"].strip(), row["docid"]), []).append(float(grade))
    assert graded(path) == pytest.approx({pair: sum(given) / len(given) for pair, given in grades.items()})


def test_public_qrels(data):
    path = data / "trec-session-2013" / "qrels.txt"
    expected = {
        (line.query_id, line.doc_id): line.relevance for line in ir_measures.read_trec_qrels(str(path))
    }
    assert graded(path, texts=False) == expected
