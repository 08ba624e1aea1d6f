"""Logs as analytics tools export them give the labels of the plain log."""

from datetime import UTC, date, datetime, timedelta

import pytest

import esltr
from esltr.core.errors import InputError
from esltr.core.settings.labels import Days
from esltr.logs import database, records
from esltr.logs.read import open_log
from tests.logs import exports
from tests.logs.files import START, as_csv, labelled, ledger, read, save, with_clicks
from tests.logs.test_layouts import mixed, parquet, without

VISITS = exports.visits()
SEPARATE = exports.separate(VISITS)
LISTED = [row | {"search_id": f"q{at}"} for at, row in enumerate(without(VISITS, "clicks", "conversions"))]
EXPORTS = {
    "separate files": SEPARATE,
    "separate files without search ids": exports.separate(VISITS, ids=False),
    "separate files exported twice": SEPARATE | {f"again-{name}": text for name, text in SEPARATE.items()},
    "folders": {f"{name.removesuffix('.csv')}/part-0.csv": text for name, text in SEPARATE.items()},
    "searches that list their hits": {"a.jsonl": LISTED} | dict([*SEPARATE.items()][2:]),
    "a search log and orders": {
        "a.jsonl": without(VISITS, "conversions"),
        "sales.csv": SEPARATE["sales.csv"],
    },
    "one table": {"a.csv": as_csv(exports.flat(VISITS))},
    "one table in any order": {"a.csv": as_csv(mixed(exports.flat(VISITS)))},
    "JSON without search ids": {
        "a.jsonl": [{k: v for k, v in r.items() if v} for r in exports.flat(VISITS, False)]
    },
    "GA4": {"a.json": list(exports.ga4(VISITS))},
    "GA4 in Parquet": {"a.parquet": parquet(list(exports.ga4(VISITS)))},
    "Segment": {"a.json": list(exports.segment(VISITS))},
    "Snowplow": {"a.tsv": as_csv(list(exports.snowplow(VISITS)), "\t")},
    "Snowplow with spaces in its empty cells": {
        "a.csv": as_csv(list(exports.snowplow(VISITS))).replace(",,", ", ,").replace(",,", ",   ,")
    },
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return save(tmp_path_factory.mktemp("plain") / "log.jsonl", VISITS)


@pytest.fixture(scope="module")
def expected(plain):
    result, labels = labelled(plain.parent, plain)
    assert result.conversions_used > 15
    return labels


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_searches_and_labels_of_the_plain_log(name, plain, expected, tmp_path):
    logs = [save(tmp_path / file, content) for file, content in EXPORTS[name].items()]
    format, columns = (
        exports.SNOWPLOW if "Snowplow" in name else {},
        "time, query, hits, clicks, list_sort(conversions)",
    )
    assert sorted(read(logs, columns, **format)) == sorted(read(plain, columns))
    assert labelled(tmp_path, logs, format)[1] == expected


@pytest.mark.parametrize("name", ["GA4", "separate files", "separate files without search ids"])
def test_events_that_are_read_and_joined_in_parts(name, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "ROWS_A_PART", 50)
    monkeypatch.setattr(records, "ROWS_A_BATCH", 77)
    logs = [save(tmp_path / file, content) for file, content in EXPORTS[name].items()]
    assert labelled(tmp_path, logs)[1] == expected


def did(type, second, **fields):
    return {"event": type, "session": "s", "time": (START + timedelta(seconds=second)).isoformat(), **fields}


def listed(second, docs, first=1):
    return [did("impression", second, doc=doc, rank=rank) for rank, doc in enumerate(docs, first)]


def test_what_follows_a_search_in_its_session_is_not_all_its_own(tmp_path):
    lamp = [did("search", 10, query="lamp"), *listed(11, "ab"), *listed(30, "cd", 3)]
    category, rug = listed(40, "vwxyz"), [did("search", 50, query="rug"), *listed(51, "be")]
    clicks = [did("click", second, doc=doc) for second, doc in [(45, "x"), (55, "b"), (60, "c"), (9000, "e")]]
    log = save(tmp_path / "a.jsonl", [*listed(0, "q"), *lamp, *category, *rug, *clicks, did("scroll", 70)])
    assert read(log) == [("lamp", list("abcd"), ["c"]), ("rug", list("be"), ["b"])]
    assert ledger(labelled(tmp_path, log)[0]) == {
        ("events of other types", "rows"): 1,
        ("impressions outside a search", "rows"): 1,
        ("clicks outside a search", "clicks"): 2,
    }


def test_an_event_of_another_type_in_mid_page_does_not_cut_it(tmp_path):
    page = [*listed(1, "ab"), did("scroll", 1), *listed(1, "cd", 3)]
    log = save(tmp_path / "a.jsonl", [did("search", 0, query="lamp"), *page, did("click", 5, doc="d")])
    assert read(log) == [("lamp", list("abcd"), ["d"])]


@pytest.mark.parametrize(
    ("ranks", "page"), [((2, 0, 1), "bca"), ((0, 0, 0), "abc"), ((0, 1, 0), "abc"), ((None,) * 3, "abc")]
)
def test_a_list_of_items_is_in_the_order_of_its_ranks_where_each_has_its_own(ranks, page, tmp_path):
    items = [{"item_id": doc, "item_list_index": rank} for doc, rank in zip("abc", ranks, strict=True)]
    rows = [did("search", 0, query="lamp"), did("impression", 1, items=items), did("click", 5, doc="a")]
    assert read(save(tmp_path / "a.jsonl", rows)) == [("lamp", list(page), ["a"])]


def test_impressions_that_have_the_query_need_no_search_events(tmp_path):
    rows = [row | {"query": "lamp"} for row in listed(0, "ab")] + [did("click", 5, doc="b")]
    assert read(save(tmp_path / "a.jsonl", rows)) == [("lamp", ["a", "b"], ["b"])]


def test_paths_parameters_and_conversions_of_the_site_s_own(tmp_path):
    rows = [
        did("found", 0, data={"q": "lamp", "land": "de", "results": [{"id": 1}, {"id": 2}]}),
        did("click", 5, data={"id": 2}),
        did("Newsletter Signup", 9, data={"id": 2}),
    ]
    columns = {"query": "data.q", "hits": "data.results[].id", "doc": "data.id", "country": "data.land"}
    format = {"columns": columns, "events": {"search": "found", "signup": ["newsletter_signup"]}}
    for log in save(tmp_path / "a.jsonl", rows), save(tmp_path / "a.parquet", parquet(rows)):
        assert read(log, "hits, params, conversions", {"country": "us"}, **format) == [
            (["1", "2"], '{"country":"de"}', [("signup", "2", None)])
        ]


def test_separate_files_give_a_report_its_groups_and_teams(tmp_path):
    searches = [{"search": n, "session": n, "query": f"q{n}", "group": "test"} for n in range(40)]
    shown = [
        {"search": n, "doc": doc, "rank": at, "team": doc} for n in range(40) for at, doc in enumerate("ab")
    ]
    tables = {
        "searches": searches,
        "impressions": shown,
        "clicks": [{"search": n, "doc": "b"} for n in range(50)],
    }
    logs = [save(tmp_path / f"{name}.csv", as_csv(rows)) for name, rows in tables.items()]
    found = esltr.report(logs, tmp_path / "report.html")
    assert (found.comparisons[0].per_search.wins_b, ledger(found)["orphan clicks", "clicks"]) == (40, 10)


CLICKS_ALONE = {
    "with ranks": ({"a.csv": "query,doc,rank,clicked\nlamp,c,2,1\nlamp,z,4,1\n"}, "acbzdefghi"),
    "from rank 0": ({"clicks.csv": "session,query,doc,rank\ns,lamp,c,0\ns,lamp,z,11\n"}, "cabdefghijkz"),
    "without ranks": ({"clicks.csv": "session,query,doc\ns,lamp,c\ns,lamp,l\n"}, "abcdefghijkl"),
    "beside the searches": (
        {"a.csv": "search,query\n1,lamp\n", "clicks.csv": "search,doc\n1,c\n"},
        "abcdefghij",
    ),
}


@pytest.mark.parametrize("name", CLICKS_ALONE)
def test_a_log_of_clicks_alone_gets_today_s_pages(name, tmp_path):
    saved, page = CLICKS_ALONE[name]
    logs = [save(tmp_path / file, text) for file, text in saved.items()]
    with open_log(logs, rebuild=lambda searches, depth: [list("abcdefghijklmn")] * len(searches)) as log:
        ((hits, clicks),) = log.db.sql(f"SELECT hits, clicks FROM {with_clicks(log)}").fetchall()
        assert (hits, clicks[0], log.rebuilt) == (list(page), "c", 1)
    with pytest.raises(InputError, match="rebuilds the pages from its cluster"):
        labelled(tmp_path, logs)


def test_only_the_days_from_since_to_until_count(tmp_path):
    times = ["2025-03-01T23:59:59Z", "2025-03-02T00:00:00Z", "2025-03-03T23:59:59Z", "2025-03-04T00:00:00Z"]
    rows = [{"query": time, "hits": ["a"], "clicks": ["a"], "time": time} for time in times]
    log = save(tmp_path / "a.jsonl", rows)
    result = esltr.label(log, tmp_path / "a.csv", since="2025-03-02", until=date(2025, 3, 3))
    assert (result.searches_used, ledger(result)) == (2, {("days outside since and until", "searches"): 2})
    assert Days.of("90d") == Days(datetime.now(UTC).date() - timedelta(90))
    for days in ({"since": "last week"}, {"since": "1d", "until": "2d"}, {"since": "30d"}):
        with pytest.raises(InputError, match=r"such as 90d|is after until|days outside since"):
            esltr.label(log, tmp_path / "a.csv", **days)
