"""The guess at a log's format makes it readable, and `init` and `check` offer it."""

import pytest
import requests

import esltr
from esltr.core.errors import InputError
from esltr.core.settings.labels import LogFormat
from esltr.logs.proposals import proposed_format
from tests.logs import exports, files
from tests.logs.files import as_csv, as_lines, read, save

VISITS = exports.visits()
OWN = {"search_id": "req_id", "session": "visit_id", "time": "created_at", "query": "kw", "doc": "article_no"}
OWN |= {"rank": "slot", "order_id": "invoice_no", "price": "net_price", "quantity": "units", "type": "kind"}
EVENTS = {
    "search": "site_search",
    "impression": "resultsShown",
    "click": "Result opened",
    "purchase": "order_placed",
}
FILES = {"search_impressions.csv": "pages_2025.csv", "search_clicks.csv": "taps-03.csv"}


def renamed(text):
    header, rows = text.split("\n", 1)
    return ",".join(OWN.get(name, name) for name in header.split(",")) + "\n" + rows


def nested(row):
    inner = {
        "searchTerm": row["query"],
        "productId": row["doc"],
        "position": row["rank"],
        "unitPrice": row["price"],
    }
    return {
        "name": 1,
        "event": EVENTS[row["type"]],
        "ts": row["time"],
        "ctx": {"sessionId": row["session"]},
    } | {"payload": inner | {"qty": 2}}


SHOP = {FILES.get(name, name): renamed(text) for name, text in exports.separate(VISITS).items()}
UNKNOWN = {
    "separate files": SHOP,
    "a stream": {
        "a.csv": renamed(as_csv([row | {"type": EVENTS[row["type"]]} for row in exports.flat(VISITS)]))
    },
    "a nested stream": {"a.jsonl": [nested(row) for row in exports.flat(VISITS)]},
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_the_guess_reads_the_searches_of_the_plain_log(name, tmp_path):
    logs = [save(tmp_path / "log" / file, content) for file, content in UNKNOWN[name].items()]
    guess, columns = (
        proposed_format(logs, LogFormat()),
        "time, session, query, hits, clicks, list_sort(conversions)",
    )
    assert sorted(read(logs, columns, **guess)) == sorted(
        read(save(tmp_path / "plain.jsonl", VISITS), columns)
    )
    assert proposed_format(logs, LogFormat(**guess)) == {}


def test_a_table_of_results(tmp_path):
    log = save(tmp_path / "a.csv", "Visit,Search Term,Article,Slot,Opened,Colour\ns,lamp,7,1,1,red\n")
    columns = {"session": "Visit", "doc": "Article", "rank": "Slot", "clicked": "Opened"}
    assert proposed_format([log], LogFormat()) == {"columns": columns}


def test_known_layouts_need_no_guess(tmp_path):
    known = [
        VISITS,
        files.results(VISITS),
        files.gateway(VISITS),
        files.ubi(VISITS)[1],
        list(exports.ga4(VISITS)),
    ]
    logs = [
        save(tmp_path / f"{at}.jsonl", rows)
        for at, rows in enumerate([*known, list(exports.segment(VISITS))])
    ]
    assert proposed_format(logs, LogFormat()) == {}


@pytest.fixture
def shop(engine):
    """An index whose documents have the log's ids as `sku`, and match the queries that showed them."""
    url, titles = f"{engine}/test-shop-exports", {doc: row["query"] for row in VISITS for doc in row["hits"]}
    fields = {"title": {"type": "text"}, "sku": {"type": "keyword"}, "colour": {"type": "keyword"}}
    requests.delete(url)
    requests.put(url, json={"settings": {"number_of_replicas": 0}, "mappings": {"properties": fields}})
    docs = [
        ({"index": {"_id": f"id-{doc}"}}, {"title": title, "sku": doc, "colour": "red"})
        for doc, title in titles.items()
    ]
    body = as_lines(line for pair in docs for line in pair)
    requests.post(
        f"{url}/_bulk?refresh", body, headers={"Content-Type": "application/x-ndjson"}
    ).raise_for_status()
    yield lambda folder: esltr.init(engine, "test-shop-exports", folder, "exports", scorer="local")
    requests.delete(url)


def test_init_writes_the_guess_and_check_offers_it(shop, tmp_path):
    for name, text in SHOP.items():
        save(tmp_path / "exports" / name, text)
    started = shop(tmp_path)
    assert started.proposed["id_field"] == "sku"
    checked = esltr.Project(tmp_path).check()
    assert (checked.ok, checked.clicks.searches, checked.clicks.missing_ids) == (True, len(VISITS), [])

    config = started.config.read_text()
    started.config.write_text(config[: config.index("# Guessed")])
    checked = esltr.Project(tmp_path).check()
    assert checked.proposed == started.proposed
    assert "id_field: sku" in checked.problems[1]


def test_a_project_rebuilds_the_pages_of_a_log_of_clicks(shop, tmp_path):
    rows = [row for row in files.results(VISITS) if row["clicked"] and row["query"].startswith("film")]
    save(tmp_path / "exports" / "a.csv", as_csv(rows))
    shop(tmp_path)
    project = esltr.Project(tmp_path)
    result = project.label()
    assert (result.rebuilt, result.clicks_used) == (len({row["search"] for row in rows}), len(rows))
    assert result.labels >= 10 * result.queries
    with pytest.raises(InputError, match="not the results that were shown"):
        project.report(tmp_path / "exports")
