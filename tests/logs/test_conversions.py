"""Which search a conversion is credited to, and that it counts once."""

from datetime import timedelta

import pytest

from tests.logs import files
from tests.logs.files import START, as_csv, labelled, ledger, read, save
from tests.logs.test_layouts import parquet

BOUGHT = [("purchase", "b", 59.9)]


def at(minutes):
    return (START + timedelta(minutes=minutes)).isoformat()


def search(query, minutes, clicks="b", session="s", **more):
    return {
        "query": query,
        "hits": list("abc"),
        "clicks": list(clicks),
        "session": session,
        "time": at(minutes),
        **more,
    }


def order(minutes, doc="b", session="s", **more):
    return {"session": session, "time": at(minutes), "doc": doc, "value": 59.9, "order": None, **more}


@pytest.fixture(params=["gateway", "file of orders"])
def credited(request, tmp_path):
    """Gives the conversions of each query that has any, and the ledger's lines on conversions."""

    def credit(searches, orders, **format):
        if request.param == "gateway":
            lines = files.gateway(searches) + [{"esltr": 2, "type": "purchase", **each} for each in orders]
            logs = [save(tmp_path / "log.jsonl", lines)]
        else:
            rows = [row | {"search": f"q{number}"} for number, row in enumerate(searches)]
            logs = [save(tmp_path / "log.jsonl", rows), save(tmp_path / "orders.csv", as_csv(orders))]
        found = {query: each for query, each in read(logs, "query, conversions", **format) if each}
        removed = ledger(labelled(tmp_path, logs, format)[0])
        return found, {rule: count for (rule, unit), count in removed.items() if unit == "conversions"}

    return credit


def test_a_purchase_goes_to_its_session_s_last_click_on_the_document(credited):
    searches = [search("first", 0), search("last", 5), search("other", 7, "a"), search("later", 20)]
    assert credited([*searches, search("stranger", 8, session="t")], [order(10)]) == ({"last": BOUGHT}, {})


def test_a_search_s_id_names_the_session(credited):
    searches = [search("clicked", 0), search("latest", 5, "a")]
    assert credited(searches, [order(10, session=None, search="q1")]) == ({"clicked": BOUGHT}, {})


def test_a_result_can_be_bought_straight_from_the_page(credited):
    orders = [order(1, search="q0"), order(2, "z", search="q0"), order(3, "c", search=None)]
    assert credited([search("lamp", 0, "a")], orders) == (
        {"lamp": BOUGHT},
        {"conversions that follow no click": 2},
    )


@pytest.mark.parametrize(
    ("minutes", "hours", "counts"), [(-1, 24, 0), (1400, 24, 1), (1500, 24, 0), (1500, 48, 1)]
)
def test_it_must_come_within_the_stated_time(credited, minutes, hours, counts):
    assert len(credited([search("lamp", 0)], [order(minutes)], conversion_hours=hours)[0]) == counts


def test_an_order_with_only_a_date_follows_that_day_s_clicks(credited):
    assert credited([search("lamp", 0)], [order(0) | {"time": "2025-03-13"}])[0] == {"lamp": BOUGHT}


def test_an_order_that_is_sent_twice_counts_once(credited):
    orders = [order(2, order="o1", value=None), order(9, order="o1"), order(2, "c", order="o1")]
    orders += [order(30, order="o2"), order(40), order(40)]
    found, removed = credited([search("lamp", 0, "bc"), search("again", 5)], orders)
    assert found == {"lamp": [*BOUGHT, ("purchase", "c", 59.9)], "again": BOUGHT * 2}
    assert removed == {"conversions sent again": 2}


def test_searches_that_are_numbered_anew_in_each_session(tmp_path):
    rows = [search(session, 0, session=session, search=1) for session in "st"]
    logs = [
        save(tmp_path / "a.jsonl", rows),
        save(tmp_path / "orders.csv", as_csv([order(5, session="t", search=1)])),
    ]
    assert sorted(read(logs, "query, conversions")) == [("s", []), ("t", BOUGHT)]


def test_the_column_of_a_search_log(tmp_path):
    bought = {"doc": "b", "type": "purchase", "value": 59.9, "order": "o1"}
    listed = [{"doc": "a", "type": "wish", "value": None, "order": None}, bought, bought]
    rows = [
        search("lamp", 0, conversions=listed),
        search("rug", 1, conversions=[]),
        search("mat", 2, conversions=None),
    ]
    for name, content in {"a.jsonl": rows, "a.csv": as_csv(rows), "a.parquet": parquet(rows)}.items():
        assert read(save(tmp_path / name, content), "conversions") == [
            ([("wish", "a", None), *BOUGHT],),
            ([],),
            ([],),
        ]


@pytest.mark.parametrize(
    ("header", "unbought", "bought", "expected"),
    [
        ("purchased,price", "0,12", "1,59.9", BOUGHT),
        ("revenue", "0", "59.9", BOUGHT),
        ("conversion,value", ",", "purchase,59.9", BOUGHT),
        ("conversion", "0", "1", [("purchase", "b", None)]),
        ("Added to cart,Purchase", "no,no", "yes,yes", [("add_to_cart", "b", None), ("purchase", "b", None)]),
        ("price", "on request", "59.9", []),
    ],
)
def test_the_columns_of_a_row_for_each_result(tmp_path, header, unbought, bought, expected):
    text = f"query,doc,rank,clicked,{header}\nlamp,a,1,1,{unbought}\nlamp,b,2,0,{bought}\n"
    assert read(save(tmp_path / "a.csv", text), "clicks, conversions") == [(["a"], expected)]
