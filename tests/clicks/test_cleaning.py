"""Each cleaning rule removes what it should, and says how much."""

import pytest

from esltr.clicks import spool
from tests.logs import files
from tests.logs.files import as_csv, labelled, ledger, save

SHORT = ("clicks with a dwell under 5 s", "clicks")


def search(clicks="a", hits="abc", second=None, **more):
    time = None if second is None else f"2025-03-13T09:30:{second:02}"
    return {"query": "lamp", "hits": list(hits), "clicks": list(clicks), "time": time, **more}


@pytest.fixture
def cleaned(tmp_path):
    """Gives the views and clicks of each document, and the ledger."""

    def clean(*rows, **options):
        result, labels = labelled(tmp_path, save(tmp_path / "log.jsonl", list(rows)), **options)
        assert result.searches == len(rows)
        counts = {row["doc"]: (row["views"], row["clicks"]) for row in labels.to_pylist()}
        assert result.clicks_used == sum(labels["clicks"].to_pylist())
        return counts, ledger(result)

    return clean


def test_searches_without_a_click_stay(cleaned):
    assert cleaned(search(), search("")) == ({"a": (2, 1), "b": (2, 0), "c": (2, 0)}, {})


def test_an_event_logged_twice_counts_once(cleaned):
    once = search(hits="a", session="s", second=1)
    assert cleaned(once, once, once) == ({"a": (1, 1)}, {("repeated events", "searches"): 2})


@pytest.mark.parametrize("dwells", [(1, 60), (60, 1), (None, 60, 1)])
def test_of_an_event_s_copies_the_one_with_the_longest_dwell_counts(cleaned, dwells):
    copies = [search("a", dwell=[dwell], session="s", second=1) for dwell in dwells]
    counts, removed = cleaned(*copies, search("d", "d", session="s", second=2))
    assert (counts["a"], removed) == ((1, 1), {("repeated events", "searches"): len(dwells) - 1})


@pytest.mark.parametrize("alike", [{}, {"second": 1}, {"session": "", "second": 1}])
def test_two_people_may_do_the_same_in_one_second(cleaned, alike):
    assert cleaned(*[search(hits="a", **alike)] * 2) == ({"a": (2, 2)}, {})


def test_a_session_counts_once_for_a_query_and_document(cleaned):
    visit = [search("", "ab"), search("b", "ba", query="Lamps"), search("bc", "abc"), search("b", "ab")]
    counts, removed = cleaned(*(row | {"session": "s"} for row in visit), search("", "ab", session="t"))
    assert counts == {"a": (2, 0), "b": (2, 1), "c": (1, 1)}
    assert removed == {("repeated hits", "results"): 6, ("repeated clicks", "clicks"): 2}


@pytest.mark.parametrize(("junk_sessions", "repeats"), [(1, 49), (5, 12)])
def test_sessions_that_search_again_and_again_do_not_decide(tmp_path, junk_sessions, repeats):
    people = [search("a" if number % 2 else "", session=f"p{number}") for number in range(30)]
    junk = [search("c", session=f"j{n}", second=at) for n in range(junk_sessions) for at in range(repeats)]
    labels = labelled(tmp_path, save(tmp_path / "log.jsonl", people + junk))[1].to_pydict()
    assert (labels["clicks"], labels["searches"]) == ([15, 0, junk_sessions], [30 + junk_sessions] * 3)
    assert labels["relevance"][0] > labels["relevance"][2]


def test_rows_logged_twice_or_without_a_document(tmp_path):
    rows = files.results([search("b")])
    log = as_csv([*rows, rows[0], rows[1], rows[2] | {"doc": ""}, rows[2] | {"rank": ""}])
    result, labels = labelled(tmp_path, save(tmp_path / "log.csv", log))
    assert (labels["views"].to_pylist(), labels["clicks"].to_pylist()) == ([1, 1, 1], [0, 1, 0])
    assert ledger(result) == {
        ("repeated events", "rows"): 2,
        ("results without a document or a rank", "rows"): 2,
    }


def test_lines_of_the_gateway_that_are_torn_or_of_no_known_type(tmp_path):
    lines = files.gateway([search(session="s", second=1)])
    log = files.as_lines([*lines, lines[0] | {"type": "serach"}]) + '{"esltr": 1, "type": "cl'
    assert ledger(labelled(tmp_path, save(tmp_path / "log.jsonl", log))[0]) == {("torn lines", "rows"): 2}


def test_a_session_of_more_than_50_searches_is_a_robot(cleaned):
    rows = [search("a", "a", session="keen", query=str(n)) for n in range(50)]
    rows += [search("b", "b", session="robot")] * 51
    assert cleaned(*rows) == ({"a": (1, 1)}, {("sessions of more than 50 searches", "searches"): 51})
    assert cleaned(*rows, max_session_searches=51)[0] == {"a": (1, 1), "b": (1, 1)}


def test_searches_without_a_query_or_results(cleaned):
    rows = [search(query=" \u3000"), search(query=None), search("", ""), {"query": "lamp"}]
    assert cleaned(search(hits="a"), *rows) == (
        {"a": (1, 1)},
        {("searches without a query", "searches"): 2, ("searches without results", "searches"): 2},
    )


def test_clicks_on_documents_not_shown_and_repeated_clicks(cleaned):
    assert cleaned(search("azaa", "ab")) == (
        {"a": (1, 1), "b": (1, 0)},
        {("clicks on documents not shown", "clicks"): 1, ("repeated clicks", "clicks"): 2},
    )


def test_a_repeated_hit_keeps_its_first_place_and_its_click(cleaned):
    assert cleaned(search("a", "aba")) == ({"a": (1, 1), "b": (1, 0)}, {("repeated hits", "results"): 1})


def test_results_without_an_id_or_too_deep(cleaned):
    assert cleaned(search("ac", ["a", None, "", "b", "c"]), max_rank=4) == (
        {"a": (1, 1), "b": (1, 0)},
        {
            ("results without an id", "results"): 2,
            ("results below rank 4", "results"): 1,
            ("results below rank 4", "clicks"): 1,
        },
    )


@pytest.mark.parametrize(("dwell", "kept"), [(0, 0), (4.9, 0), (5, 1), (None, 1), (-1, 1)])
def test_a_click_needs_five_seconds_unless_its_dwell_is_unknown(cleaned, dwell, kept):
    counts, removed = cleaned(search("ab", dwell=[dwell, 60]))
    assert (counts["a"][1], removed.get(SHORT, 0)) == (kept, 1 - kept)


def test_the_last_click_of_a_session_stays_however_short(cleaned):
    rows = [("", [], 9), ("cb", [1, 1], 5), ("a", [1], 1)]
    counts, removed = cleaned(
        *(search(docs, docs or "d", dwell=dwell, session="s", second=at) for docs, dwell, at in rows)
    )
    assert (counts, removed) == ({"a": (1, 0), "b": (1, 1), "c": (1, 0), "d": (1, 0)}, {SHORT: 2})


def test_without_times_the_order_of_the_file_tells_the_last_click(cleaned):
    assert cleaned(*(search(doc, doc, dwell=[1], session="s") for doc in "cab"))[0]["b"] == (1, 1)


def test_sessions_that_span_files_and_scans_stay_whole(cleaned, monkeypatch):
    rows = [
        search(doc, dwell=[1], session=f"s{session}", second=second)
        for second, doc in [(2, "b"), (1, "a"), (2, "b")]
        for session in range(20)
    ]
    rows += [search("c", dwell=[1])] * 3 + [search("a", session="robot")] * 51
    monkeypatch.setattr(spool, "SEARCHES_A_BATCH", 7)
    monkeypatch.setattr(spool, "BYTES_A_FILE", 1)
    counts, removed = cleaned(*rows)
    assert counts == {"a": (23, 0), "b": (23, 20), "c": (23, 3)}
    assert sorted(removed.values()) == [20, 20, 51, 60]


def test_a_second_visit_that_is_long_keeps_the_click(cleaned):
    assert cleaned(search("aab", dwell=[1, 30, 30]))[0]["a"] == (1, 1)


def test_rare_queries_can_be_left_out(cleaned):
    rows = [search(hits="a"), search(hits="a"), search("b", "b", query="rug")]
    assert cleaned(*rows, min_searches=2) == (
        {"a": (2, 2)},
        {("queries searched fewer than 2 times", "searches"): 1},
    )


def test_the_textbook_cleans_nothing(cleaned):
    rows = [search("ab", "aba", dwell=[1, 1], session="s", second=1)] * 60
    assert cleaned(*rows, textbook=True) == ({"a": (120, 60), "b": (60, 60)}, {})


def test_a_conversion_keeps_a_short_click_and_needs_none(cleaned):
    bought = [{"doc": doc, "type": "purchase", "value": 1e300} for doc in "acz"]
    assert cleaned(search("ab", dwell=[1, 60], conversions=bought)) == (
        {"a": (1, 1), "b": (1, 1), "c": (1, 1)},
        {("conversions of documents not shown", "conversions"): 1},
    )
