"""Conversions that a table has in the row of their search or result."""

from collections.abc import Mapping

from esltr.core.settings.labels import Column
from esltr.logs.cells import place
from esltr.logs.searchlog import event

CONVERSION_COLUMNS: tuple[Column, ...] = ("add_to_cart", "purchase", "conversion", "value", "price")
"""Of a row for each result."""

_SHAPE = """'[{"type": "VARCHAR", "doc": "VARCHAR", "value": "VARCHAR", "order": "VARCHAR"}]'"""
_ADVICE = """', which is not a list like [{"doc": "17", "type": "purchase", "value": 59.9}]'"""


def conversions_in(cell: str, where: str) -> str:
    """SQL for the events in a cell of `conversions`. Those with one order, document and type are one."""
    here, parsed = place(where, "conversions"), f"from_json({cell}, {_SHAPE})"
    whole = f"[(c.doc IS NOT NULL AND c.type <> 'click') IS true FOR c IN {parsed}]"
    given = f"""CASE WHEN is_missing({cell}::VARCHAR) THEN []
        WHEN if(json_valid({cell}), NOT list_contains({whole}, false), false) THEN {parsed}
        ELSE refuse({cell}::VARCHAR, {here}, {_ADVICE}) END"""
    key = 'hash(c."order", c.doc, c.type)'
    once = f"""list_filter(given, lambda c, number:
        c."order" IS NULL OR list_position([{key} FOR c IN given], {key}) = number)"""
    conversion = event("c.type", "without_point(c.doc)", f"as_number(c.value, {here})")
    return f"flatten([[{conversion} FOR c IN {once}] FOR given IN [{given}]])"


def conversions_of_result(cells: Mapping[str, str], where: str) -> str:
    """SQL for the `type` and `value` of each conversion in a result's row, or null if it has none.

    `conversion` holds a type, or a flag that means a purchase. In a row that has neither that nor `purchase`,
    a `value` above 0 is a purchase.
    """
    cart, purchase, word, value, price = (cells.get(name, "NULL::VARCHAR") for name in CONVERSION_COLUMNS)
    amount = (
        f"coalesce(as_number({value}, {place(where, 'value')}), as_number({price}, {place(where, 'price')}))"
    )
    flag = f"lower(without_point(trim({word})))"
    found = {
        "'add_to_cart'": f"as_flag({cart}, {place(where, 'add_to_cart')})",
        "'purchase'": f"""if(coalesce({purchase}, {word}) IS NULL, try_cast({value} AS DOUBLE) > 0,
            as_flag({purchase}, {place(where, "purchase")}))""",
        f"if({flag} IN ('1', 'true', 'yes'), 'purchase', trim({word}))": (
            f"NOT is_missing({word}) AND {flag} NOT IN ('0', 'false', 'no')"
        ),
    }
    lists = ", ".join(f"if({test}, [{{type: {type}, value: {amount}}}], [])" for type, test in found.items())
    tests = " OR ".join(f"({test})" for test in found.values())
    filled = f"coalesce({cart}, {purchase}, {word}, {value}) IS NOT NULL"
    return f"if({filled} AND ({tests}), list_concat({lists}), NULL)"
