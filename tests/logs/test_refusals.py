"""A log that cannot be read for certain gets one message, with the cause and the place."""

import gzip
import resource
import subprocess
import sys

import pytest

import esltr
from esltr.core.errors import InputError
from esltr.logs.lines import MAX_LINE_BYTES
from esltr.logs.searchlog import MAX_HITS
from tests.logs.files import as_lines, labelled, save

HEADER = "search,query,doc,rank,clicked,dwell,time\n1,a,1,1,1,9,2025-03-01\n"
SEARCH = {"query": "a", "hits": ["1", "2"], "clicks": ["1"]}
LINE = as_lines([SEARCH])


def flipped(text):
    """One byte has changed far down, so that only the checksum tells."""
    whole = gzip.compress(text.encode() * 500, compresslevel=0)
    at = whole.index(b"a", len(whole) - 200)
    return whole[:at] + b"b" + whole[at + 1 :]


REFUSED = {
    "comment.jsonl": ("# March\n" + LINE, r"comment.jsonl:1: .*not one whole JSON object: # March"),
    "old-mac.jsonl": (LINE.replace("\n", "\r") * 2, "lines end in a carriage return"),
    "unescaped.jsonl": (
        LINE * 300 + LINE.replace('"a"', '"a "b""') * 9,
        r"unescaped.jsonl:301: .*not one whole JSON object.*8 more lines",
    ),
    "latin.jsonl": (
        (LINE * 300 + LINE.replace('"a"', '"é"')).encode("latin-1"),
        r"latin.jsonl:301: .*not UTF-8",
    ),
    "torn-and-no-list.jsonl": (
        LINE[:20] + "\n" + as_lines([SEARCH] * 300 + [SEARCH | {"hits": "1 2"}]),
        r"list.jsonl:302: `hits` should be a list",
    ),
    "array.json": (f"[{LINE}]", "one JSON array"),
    "indented.json": (
        '{\n  "query": "a",\n  "hits": []\n}\n',
        r"indented.json:1: .*not one whole JSON object",
    ),
    "latin.csv": ((HEADER * 150 + "2,é,1,1,1,,\n").encode("latin-1"), r"latin.csv:301: .*not UTF-8"),
    "wide.csv": (HEADER.encode("utf-16"), "not UTF-8"),
    "cut.jsonl.gz": (gzip.compress(LINE.encode() * 5000)[:-30], "gzip file is damaged"),
    "cut.csv.gz": (gzip.compress(HEADER.encode() * 5000)[:-30], "gzip file is damaged"),
    "cut.parquet": ("PAR1", "not a whole Parquet file"),
    "objects.jsonl": ([SEARCH | {"hits": [{"id": "1"}]}], "ids, not of objects"),
    "no-list.jsonl": (
        [SEARCH] * 300 + [SEARCH | {"hits": "1 2"}],
        r"no-list.jsonl:301: `hits` should be a list",
    ),
    "no-list.csv": ("query,hits,clicks\na,1 2,1\n", r"no-list.csv:2: .*not a list"),
    "dwell.jsonl": ([SEARCH | {"dwell": [1, 2]}], "not one dwell for each click"),
    "flags.jsonl": ([SEARCH | {"hits": ["1", "2", "3"], "clicks": [0, 1, 0]}] * 9, "flags as its clicks"),
    "unknown.csv": ("term,sku\na,1\n", "This has term, sku.*log_format.columns"),
    "no-rank.csv": ("query,doc,clicked\na,1,1\n", "no column `rank`"),
    "twice.csv": ("query,doc,rank,clicked,doc\na,1,1,1,2\n", "two columns are named `doc`"),
    "ragged.csv": (HEADER + "1,a,b,2,2,0,,2025-03-01\n", r"ragged.csv:3: .*8 cells.* 7"),
    "open-quote.csv": (HEADER * 150 + '2,"a,1,1,1,,\n' + HEADER * 9, r"open-quote.csv:301: .*quote"),
    "inner-quote.csv": (HEADER + '2,"a" b,1,1,1,,\n', r"inner-quote.csv:3: .*quote"),
    "flipped.jsonl.gz": (flipped(LINE), "gzip file is damaged"),
    "flipped.csv.gz": (flipped(HEADER), "gzip file is damaged"),
    "long.jsonl": (
        LINE * 250 + as_lines([SEARCH | {"x": "x" * MAX_LINE_BYTES}]) + LINE,
        "long.jsonl:251: .*2 MiB",
    ),
    "conversions.jsonl": ([SEARCH | {"conversions": ["1"]}], 'not a list like .*"type": "purchase"'),
    "amount.jsonl": (
        [SEARCH | {"conversions": [{"doc": "1", "type": "x", "value": "€5"}]}],
        "not a plain number",
    ),
    "rows.csv": ("search,doc,rank\n1,7,1\n", "say which, as in log_format.events.click: rows"),
    "flag.csv": (HEADER + "1,a,2,2,maybe,,\n", r'flag.csv:3: the column clicked has "maybe"'),
    "rank.csv": (HEADER + "1,a,2,second,0,,\n", r'rank.csv:3: the column rank has "second"'),
    "comma.csv": (HEADER + '1,a,2,2,1,"1,234",\n', "comma.csv:3: .*decimals or thousands"),
    "rounded.csv": (HEADER + "1,a,1.23E+11,2,0,,\n", "rounded.csv:3: .*spreadsheet has rounded"),
    "day.csv": (HEADER + "2,a,1,1,0,,01/02/2025\n", "the day or the month may come first"),
    "time.csv": (HEADER + "2,a,1,1,0,,noon\n", r'time.csv:3: the column time has "noon"'),
    "clicks-only.csv": (
        "search,query,doc,rank,clicked\n1,a,7,3,1\n2,a,8,5,1\n",
        "a row for each result shown",
    ),
    "no-clicks.jsonl": ([SEARCH | {"clicks": ["9"]}], "nothing to learn from.*not shown: 1 clicks"),
    "empty.jsonl": ("", "no searches"),
    "header.csv": ("query,doc,rank,clicked\n", "no searches"),
    "newer.jsonl": ([{"esltr": 3, "type": "search"}], "newer esltr"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_message_names_the_cause_and_nothing_is_lost(name, tmp_path):
    content, message = REFUSED[name]
    log, output = save(tmp_path / name, content), save(tmp_path / "labels.csv", "earlier labels")
    with pytest.raises(InputError, match=message):
        esltr.label(log, output)
    assert output.read_text() == "earlier labels"
    assert set(tmp_path.iterdir()) == {log, output}


def test_a_pattern_that_names_nothing(tmp_path):
    with pytest.raises(InputError, match="no click log there"):
        labelled(tmp_path, [save(tmp_path / "a.jsonl", LINE), tmp_path / "*.csv"])


def test_a_mapped_column_that_the_log_lacks(tmp_path):
    with pytest.raises(InputError, match="no column `visit`"):
        labelled(tmp_path, save(tmp_path / "a.csv", HEADER), {"columns": {"session": "visit"}})


def test_the_labels_do_not_replace_a_log(tmp_path):
    with pytest.raises(InputError, match="one of the logs"):
        esltr.label(tmp_path, save(tmp_path / "a.jsonl", LINE))
    assert (tmp_path / "a.jsonl").read_text() == LINE


def test_a_log_at_the_limits_is_read(tmp_path):
    rows = [SEARCH | {"hits": list(range(MAX_HITS))}, SEARCH | {"note": "x" * (MAX_LINE_BYTES - 100)}]
    assert labelled(tmp_path, save(tmp_path / "a.jsonl", rows))[0].searches_used == 2


def endless(start):
    """A line of 2 GB, which is small once zipped."""
    return gzip.compress(start.encode()) + gzip.compress(b"x" * 2**24) * 128


PAST_A_LIMIT = {
    "first.jsonl.gz": (
        lambda: endless('{"query": "'),
        "first.jsonl.gz:1: this line is over the limit of 2 MiB",
    ),
    "later.jsonl.gz": (lambda: endless(LINE * 300 + '{"query": "'), "later.jsonl.gz:301: this line is over"),
    "later.csv.gz": (lambda: endless(HEADER * 150 + "2,"), "later.csv.gz:301: this line is over"),
    "hits.jsonl": (lambda: [SEARCH | {"hits": list(range(200_000))}], "200000 hits. The limit is 10,000"),
    "clicks.jsonl": (
        lambda: [SEARCH | {"clicks": list(range(200_000))}],
        "200000 clicks. The limit is 10,000",
    ),
    "hits.csv": (
        lambda: HEADER + "".join(f"2,a,{n},{n},0,,\n" for n in range(200_000)),
        "The limit is 10,000",
    ),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_refusal_past_a_limit_needs_little_memory_or_time(name, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    content, message = PAST_A_LIMIT[name]
    command = [sys.executable, "-m", "esltr", "label", save(tmp_path / name, content())]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=cap)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert message in done.stderr
