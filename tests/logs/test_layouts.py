"""The same searches give the same labels, however they were saved."""

import codecs
import gzip
from datetime import UTC, datetime
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from esltr.logs import database
from tests.logs import files
from tests.logs.files import as_csv, as_lines, labelled, ledger, read, save

SEARCHES, UNTIMED = files.searches(), files.searches(dwell=False)
RESULTS = files.results(SEARCHES)


def changed(rows, **changes):
    return [row | {name: change(row[name]) for name, change in changes.items()} for row in rows]


def without(rows, *names):
    return [{name: cell for name, cell in row.items() if name not in names} for row in rows]


def renamed(rows, **names):
    return [{names.get(name, name): cell for name, cell in row.items()} for row in rows]


def parquet(rows):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue().to_pybytes()


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def timed(pattern):
    return as_csv(changed(RESULTS, time=lambda text: moment(text).strftime(pattern)))


def mixed(rows):
    return Random(0).sample(rows, len(rows))


SAME = {
    "searches.csv": as_csv(SEARCHES),
    "searches.parquet": parquet(changed(SEARCHES, time=moment)),
    "searches.jsonl.gz": gzip.compress(as_lines(SEARCHES).encode()),
    "searches-in-any-order.jsonl": mixed(SEARCHES),
    "searches-marked.jsonl": codecs.BOM_UTF8 + as_lines(SEARCHES).encode(),
    "searches-from-windows.jsonl": as_lines(SEARCHES).replace("\n", "\r\n\r\n"),
    "searches-without-an-ending": SEARCHES,
    "results.csv": as_csv(RESULTS),
    "results.tsv": as_csv(RESULTS, "\t"),
    "results.jsonl": changed(RESULTS, clicked=bool),
    "results.parquet": parquet(changed(RESULTS, clicked=bool, time=datetime.fromisoformat)),
    "RESULTS.CSV.GZ": gzip.compress(as_csv(RESULTS).encode()),
    "results [1] it's.csv": as_csv(RESULTS, "|"),
    "results-in-any-order.csv": as_csv(mixed(RESULTS)),
    "results-without-search.csv": as_csv(without(RESULTS, "search")),
    "results-from-rank-0.csv": as_csv(files.results(SEARCHES, first_rank=0)),
    "results-from-a-spreadsheet.csv": "\ufeffClicks in March\r\n\r\n"
    + as_csv(
        changed(RESULTS, dwell=lambda s: s and str(s).replace(".", ","), clicked=["No", "YES"].__getitem__),
        ";",
        "\r\n",
    )
    + ";;;;;;;\r\n\r\n",
    "results-with-mixed-line-ends.csv": as_csv(RESULTS[:500], newline="\r\n") + as_csv(RESULTS[500:]),
    "results-with-lines-of-spaces.csv": as_csv(RESULTS[:500]) + " \t \n" + as_csv(RESULTS[500:]) + "  ",
    "results-joined-with-cat.csv": as_csv(RESULTS[:500]) + as_csv(RESULTS[500:]),
    "results-other-names.csv": as_csv(renamed(RESULTS, doc="Product ID", rank="POSITION", query="Keywords")),
    "results-in-seconds.csv": as_csv(changed(RESULTS, time=lambda text: int(moment(text).timestamp()))),
    "results-in-milliseconds.jsonl": changed(RESULTS, time=lambda text: int(moment(text).timestamp() * 1e3)),
    "results-day-first.csv": timed("%d/%m/%Y %H:%M"),
    "results-month-first.csv": timed("%m/%d/%y %I:%M %p"),
    "results-from-kibana.csv": timed("%b %d, %Y @ %H:%M:%S.000"),
}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    result, labels = labelled(folder, save(folder / "log.jsonl", SEARCHES))
    assert result.searches_used == len(SEARCHES)
    assert ledger(result).keys() == {("clicks with a dwell under 5 s", "clicks")}
    assert set(files.AWKWARD) <= set(labels["query"].to_pylist())
    assert "007" in labels["doc"].to_pylist()
    return labels


@pytest.fixture(scope="module")
def expected_without_dwell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    return labelled(folder, save(folder / "log.jsonl", UNTIMED))[1]


@pytest.mark.parametrize("name", SAME)
def test_a_table_in_any_format(name, expected, tmp_path):
    assert labelled(tmp_path, save(tmp_path / name, SAME[name]))[1] == expected


def test_mapped_columns_and_units(expected, tmp_path):
    names = {"query": "term", "doc": "sku", "rank": "slot", "clicked": "opened", "dwell": "stay"}
    rows = changed(RESULTS, dwell=lambda s: s and s * 1000, time=lambda t: f"{moment(t):%Hh%M %d-%m-%Y}")
    format = {"columns": names, "dwell_unit": "ms", "time_format": "%Hh%M %d-%m-%Y"}
    assert labelled(tmp_path, save(tmp_path / "a.csv", as_csv(renamed(rows, **names))), format)[1] == expected


@pytest.mark.parametrize("patterns", [["logs"], ["logs/*"], ["**/?.*", "logs/a.jsonl"]])
def test_folders_and_globs_of_mixed_layouts(patterns, expected, tmp_path):
    save(tmp_path / "logs" / "a.jsonl", SEARCHES[:100])
    save(tmp_path / "logs" / "b.csv", as_csv(RESULTS[500:702]))
    save(tmp_path / "logs" / "c.csv.gz", gzip.compress(as_csv(RESULTS[702:1000]).encode()))
    save(tmp_path / "logs" / "d.parquet", parquet(RESULTS[1000:]))
    save(tmp_path / "logs" / "e.jsonl", "")
    assert labelled(tmp_path, [tmp_path / pattern for pattern in patterns])[1] == expected


@pytest.mark.parametrize("impressions", [False, True])
@pytest.mark.parametrize("form", ["documents", "hits", "bulk"])
def test_user_behavior_insights(form, impressions, expected_without_dwell, tmp_path):
    for name, records in zip(("queries", "events"), files.ubi(UNTIMED, impressions), strict=True):
        forms = {
            "documents": records,
            "hits": [{"_index": name, "_source": record} for record in records],
            "bulk": [line for record in records for line in ({"index": {"_index": name}}, record)],
        }
        save(tmp_path / "logs" / f"{name}.jsonl", forms[form])
    assert labelled(tmp_path, tmp_path / "logs")[1] == expected_without_dwell


def test_the_gateway_s_log(expected_without_dwell, tmp_path):
    log = save(tmp_path / "log.jsonl", mixed(files.gateway(UNTIMED)))
    assert labelled(tmp_path, log)[1] == expected_without_dwell


@pytest.mark.parametrize("layout", ["results", "ubi", "gateway"])
def test_a_log_that_is_joined_in_parts(layout, expected_without_dwell, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "ROWS_A_PART", 150)
    queries, events = files.ubi(UNTIMED)
    rows = {"results": files.results(UNTIMED), "ubi": queries + events, "gateway": files.gateway(UNTIMED)}
    assert labelled(tmp_path, save(tmp_path / "log.jsonl", mixed(rows[layout])))[1] == expected_without_dwell


@pytest.mark.parametrize("time", [None, "2025-03-13"])
def test_without_an_id_or_a_session_ranks_that_start_again_are_another_search(time, tmp_path):
    rows = [{"query": "a", "hits": ["1", "2"], "clicks": clicks, "time": time} for clicks in (["2"], [], [])]
    log = save(tmp_path / "log.csv", as_csv(without(files.results(rows), "search", "session")))
    assert read(log, "hits, clicks") == [(row["hits"], row["clicks"]) for row in rows]


def test_a_search_s_id_holds_its_rows_together_and_may_come_again_with_another_query(tmp_path):
    rows = "search, query, doc, rank, clicked\n1, a b, 7, 1, 0\n1, a\u00a0b , 8, 2, 1\n1, c, 7, 1, 0\n"
    assert read(save(tmp_path / "a.csv", rows)) == [("a b", ["7", "8"], ["8"]), ("c", ["7"], [])]


def test_numbers_are_ids_too(tmp_path):
    rows = [{"query": 1984, "hits": [1, 2**53 + 1], "clicks": [2**53 + 1]}]
    for log in (save(tmp_path / "a.jsonl", rows), save(tmp_path / "a.parquet", parquet(rows))):
        assert read(log) == [("1984", ["1", "9007199254740993"], ["9007199254740993"])]


def test_whole_numbers_that_a_data_frame_made_floats_are_the_same_ids(tmp_path):
    rows = files.results([{"query": "a", "hits": [17.0, 4.0, None], "clicks": [4.0]}])
    search = [{"query": "a", "hits": [17.0, 4.0], "clicks": [4.0]}]
    saved = {"a.parquet": parquet(rows), "a.csv": as_csv(rows), "b.jsonl": search, "b.csv": as_csv(search)}
    for name, content in saved.items():
        assert read(save(tmp_path / name, content)) == [("a", ["17", "4"], ["4"])], name


def test_a_folder_s_gzip_files_are_read_whatever_their_names(expected, tmp_path):
    save(tmp_path / "logs" / "phones.gz", gzip.compress(as_csv(RESULTS[:500]).encode()))
    save(tmp_path / "logs" / "DESKS.GZ", gzip.compress(as_lines(SEARCHES[100:]).encode()))
    assert labelled(tmp_path, tmp_path / "logs")[1] == expected


def test_times_with_a_zone_become_utc(tmp_path):
    times = ["2025-03-13T10:30:00+01:00", "2025-03-13 09:30", 1741858200 * 10**9, "13 Mar 2025 09:30"]
    log = save(tmp_path / "a.jsonl", [{"query": "a", "hits": ["1"], "time": time} for time in times])
    assert read(log, "time") == [(files.START,)] * 4


def test_columns_that_first_appear_far_down_are_read(tmp_path):
    rows = [{"query": "a", "hits": ["1"]}] * 500 + [{"query": "a", "hits": ["1"], "clicks": ["1"]}]
    assert [row for row in read(save(tmp_path / "a.jsonl", rows)) if row[2]] == [("a", ["1"], ["1"])]


def test_template_parameters_come_from_their_columns(tmp_path):
    rows = [
        {"query": "a", "hits": ["1"], "clicks": [], "Country": c, "n": n} for c, n in [("de", 2.0), ("", 0.5)]
    ]
    for log in (save(tmp_path / "a.jsonl", rows), save(tmp_path / "a.csv", as_csv(rows))):
        found = read(log, "params", {"n": 1, "country": "us"})
        assert sorted(found) == [('{"country":"de","n":2}',), ('{"country":"us","n":0.5}',)]
