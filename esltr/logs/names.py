"""What logs call their columns and events."""

from esltr.core.settings.labels import Column, LogFormat, listed_names
from esltr.logs.paths import root_of, values_at
from esltr.logs.sources import Source, plain

SPELLINGS: dict[str, tuple[str, ...]] = {
    "query": ("query", "query_text", "keywords", "user_query", "search_query", "search_term"),
    "hits": ("hits",),
    "clicks": ("clicks",),
    "conversions": ("conversions",),
    "teams": ("teams",),
    "dwell": ("dwell", "dwell_time", "dwell_seconds"),
    "session": ("session", "session_id", "sess_id", "domain_sessionid"),
    "time": ("time", "timestamp", "event_timestamp", "derived_tstamp", "datetime", "date"),
    "group": ("group",),
    "source": ("source",),
    "search": ("search", "search_id"),
    "doc": ("doc", "doc_id", "document", "document_id", "product_id", "item_id", "sku", "ti_sku"),
    "rank": ("rank", "position"),
    "clicked": ("clicked", "click", "is_clicked", "clicks"),
    "team": ("team",),
    "add_to_cart": ("add_to_cart", "added_to_cart"),
    "purchase": ("purchase", "purchased", "bought"),
    "conversion": ("conversion",),
    "type": ("se_action", "event_name", "event", "event_type", "action", "type"),
    "order": ("order", "order_id", "transaction_id", "ti_orderid"),
    "value": ("value", "revenue", "amount"),
    "price": ("price", "unit_price", "ti_price"),
    "quantity": ("quantity", "qty", "ti_quantity"),
}

PATHS: dict[str, tuple[str, ...]] = {
    "query": ("event_params[search_term]", "properties.query"),
    "session": ("user_pseudo_id + event_params[ga_session_id]", "anonymousId"),
    "search": ("event_params[search_id]", "properties.search_id"),
    "doc": ("items[].item_id", "properties.products[].product_id", "properties.product_id"),
    "rank": ("items[].item_list_index", "properties.products[].position", "properties.position"),
    "order": ("ecommerce.transaction_id", "event_params[transaction_id]", "properties.order_id"),
    "value": ("items[].item_revenue",),
    "price": ("items[].price", "properties.products[].price", "properties.price"),
    "quantity": ("items[].quantity", "properties.products[].quantity", "properties.quantity"),
}
"""Where Google Analytics 4 and Segment keep them."""

EVENTS = {
    "search": ("search", "view_search_results", "Products Searched"),
    "impression": ("impression", "view_item_list", "Product List Viewed"),
    "click": ("select_item", "Product Clicked"),
    "add_to_cart": ("add_to_cart", "Product Added"),
    "purchase": ("purchase", "order", "transaction_item", "Order Completed"),
}


def own_name(source: Source, format: LogFormat, column: Column) -> str | None:
    """The file's name for a column. A name in the config takes the place of the usual ones."""
    return source.find(*format.names_of(column) or SPELLINGS[column])


def own_paths(source: Source, format: LogFormat, column: str) -> list[str]:
    """Where a file has a column or a parameter: at the config's paths, or else at the usual ones."""
    for paths in format.names_of(column), (*SPELLINGS.get(column, (column,)), *PATHS.get(column, ())):
        found = [(path, root_of(path), source.find(root_of(path))) for path in paths]
        if own := [name + path.removeprefix(root) for path, root, name in found if name]:
            return list(dict.fromkeys(own))
    return []


def event_types(format: LogFormat) -> dict[str, str]:
    """What each name of an event means. The names are `plain`."""
    usual = {**EVENTS, "click": (*EVENTS["click"], *format.click_actions)}
    return {
        plain(name): type
        for table in (usual, format.events)
        for type, names in table.items()
        for name in listed_names(names)
    }


def sampled_events(source: Source, format: LogFormat) -> list[str]:
    """The names of the events among the file's first rows."""
    paths = own_paths(source, format, "type")
    names = (next((name for path in paths for name in values_at(row, path)), None) for row in source.sample)
    return list(dict.fromkeys(name for name in names if isinstance(name, str)))
