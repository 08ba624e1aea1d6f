"""One shop's visits, as each kind of analytics exports them."""

from datetime import UTC, datetime, timedelta
from random import Random

from tests.logs import files
from tests.logs.files import as_csv


def visits():
    """The search log. Each fourth click ends in a purchase."""
    chance, rows = Random(0), files.searches(dwell=False)
    for row in rows:
        bought = [doc for doc in row["clicks"] if chance.random() < 0.25]
        row["conversions"] = [{"doc": doc, "type": "purchase", "value": 2.0 * int(doc) + 2} for doc in bought]
    return rows


def events(rows):
    """Each is its type, its search's number and row, its time, and its documents with their ranks."""
    for number, row in enumerate(rows):
        time, ranks = datetime.fromisoformat(row["time"]), {doc: at for at, doc in enumerate(row["hits"], 1)}
        yield "search", number, row, time, {}
        yield "impression", number, row, time + timedelta(seconds=0.3), ranks
        for at, doc in enumerate(row["clicks"]):
            yield "click", number, row, time + timedelta(seconds=5 + at), {doc: ranks[doc]}
        if bought := {each["doc"]: None for each in row["conversions"]}:
            yield "purchase", number, row, time + timedelta(seconds=40), bought


def flat(rows, ids=True):
    """A row for each event and document."""
    return [
        {"type": type, "search_id": f"q{number}" if ids and type != "purchase" else None}
        | {"session": row["session"], "time": time.isoformat(), "query": row["query"] * (type == "search")}
        | {"doc": doc, "rank": rank, "order_id": f"o{number}" if type == "purchase" else None}
        | {"price": int(doc) + 1 if doc else None, "quantity": 2}
        for type, number, row, time, docs in events(rows)
        for doc, rank in docs.items() or [(None, None)]
    ]


def separate(rows, ids=True):
    """The text of four CSV files."""
    key, every = ["search_id"] * ids, flat(rows, ids)
    columns = {
        ("search", "searches.csv"): [*key, "session", "time", "query"],
        ("impression", "search_impressions.csv"): [*(key or ["session", "time"]), "doc", "rank"],
        ("click", "search_clicks.csv"): [*(key or ["session"]), "time", "doc"],
        ("purchase", "sales.csv"): ["order_id", "session", "time", "doc", "price", "quantity"],
    }
    return {
        file: as_csv([{name: row[name] for name in names} for row in every if row["type"] == type])
        for (type, file), names in columns.items()
    }


def ga4(rows):
    names = {"search": "view_search_results", "impression": "view_item_list", "click": "select_item"}
    for type, number, row, time, docs in events(rows):
        params = [{"key": "ga_session_id", "value": {"string_value": None, "int_value": "1741858200"}}]
        params += [{"key": "search_term", "value": {"string_value": row["query"], "int_value": None}}] * (
            type == "search"
        )
        items = [
            {
                "item_id": doc,
                "item_list_index": str(rank or "(not set)"),
                "price": int(doc) + 1.0,
                "quantity": 2,
            }
            for doc, rank in docs.items()
        ]
        shared = {"event_timestamp": str(int(time.replace(tzinfo=UTC).timestamp() * 1e6))}
        shared |= {"user_pseudo_id": row["session"], "event_params": params}
        order = {"transaction_id": f"o{number}" if type == "purchase" else "(not set)"}
        yield {"event_name": "page_view", **shared, "items": [], "ecommerce": {"transaction_id": None}}
        yield {"event_name": names.get(type, type), **shared, "items": items, "ecommerce": order}


def segment(rows):
    names = {"search": "Products Searched", "impression": "Product List Viewed", "click": "Product Clicked"}
    for type, number, row, time, docs in events(rows):
        products = [{"product_id": doc, "price": int(doc) + 1, "quantity": 2} for doc in docs]
        properties = {
            "search": {"query": row["query"]},
            "click": products and products[0],
            "purchase": {"order_id": f"o{number}", "revenue": 999, "products": products},
        }.get(type, {"products": products})
        shared = {"anonymousId": row["session"], "timestamp": f"{time.isoformat()}Z"}
        yield {"type": "page", **shared, "properties": {"path": "/"}}
        yield {
            "type": "track",
            "event": names.get(type, "Order Completed"),
            **shared,
            "properties": properties,
        }


def snowplow(rows):
    """Structured events, whose words are the site's own, and the items of transactions."""
    for row in flat(rows, ids=False):
        sold, action = row["type"] == "purchase", {"search": "typed", "impression": "seen", "click": "opened"}
        yield (
            {"event": "transaction_item" if sold else "struct", "se_action": action.get(row["type"])}
            | {"domain_sessionid": row["session"], "derived_tstamp": row["time"].replace("T", " ")}
            | {"se_label": row["query"], "se_property": None if sold else row["doc"], "se_value": row["rank"]}
            | {"ti_orderid": row["order_id"], "ti_sku": row["doc"] if sold else None}
            | {"ti_price": row["price"] if sold else None, "ti_quantity": 2 if sold else None}
        )


SNOWPLOW = {
    "columns": {"query": "se_label", "doc": ["se_property", "ti_sku"], "rank": "se_value"},
    "events": {"search": "typed", "impression": "seen", "click": "opened"},
}
