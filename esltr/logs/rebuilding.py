"""Pages for a log that has only clicks. They are what the site's query finds today, and so only a guess."""

import pyarrow as pa

from esltr.core.errors import InputError
from esltr.core.progress import note
from esltr.logs.database import Table, count, row, stored
from esltr.logs.searchlog import SearchLog

PAGE, DEPTH = 10, 50
"""A page has at least PAGE results. A clicked document is looked for among the first DEPTH."""


def with_rebuilt_pages(log: SearchLog, searches: Table, where: str) -> Table:
    """The searches with whole pages as `hits`, where they have only the clicked documents and their `ranks`.

    A click keeps the rank that the log gives it, and today's results fill the other places, down to the
    deepest click.
    """
    others = log.count("events of other types")
    hint = f". If its {others:,} events of other types hold them, name those in log_format.events" * bool(
        others
    )
    if not log.rebuild:
        raise InputError(
            "this log has clicks, but not the results that were shown. Log a row for each result shown, or "
            "run `label` in a project, which rebuilds the pages from its cluster" + hint,
            where,
        )
    db = log.db
    asked = db.execute(
        f"SELECT DISTINCT query, params FROM {searches} WHERE query <> '' ORDER BY ALL"
    ).fetchall()
    columns = {"query": [query for query, _ in asked], "params": [params for _, params in asked]}
    found = pa.table({name: pa.array(texts, pa.string()) for name, texts in columns.items()})
    db.register(
        "found", found.append_column("today", pa.array(log.rebuild(asked, DEPTH), pa.list_(pa.string())))
    )
    pages = stored(db, "FROM found")
    db.unregister("found")
    (first,) = row(db, f"SELECT least(1, min(list_min(ranks))) FROM {searches}")
    log.rebuilt += (rebuilt := count(db, searches))
    note(
        f"{where} has only clicks, so the pages of {rebuilt:,} searches are rebuilt from today's results"
        + hint
    )
    return f"""(
        WITH logged AS (
            SELECT *, [(rank - {first} + 1)::INTEGER FOR rank IN coalesce(ranks, [])] AS places,
                list_filter(hits, lambda doc, click: places[click] IS NOT NULL) AS placed,
                [doc FOR doc IN today IF list_contains(placed, doc) IS NOT true] AS others,
                greatest({PAGE}, least(coalesce(list_max(places), 0), 200),
                    list_max([list_position(others, doc) FOR doc IN hits]) + len(placed)) AS depth
            FROM {searches} LEFT JOIN {pages} USING (query, params))
        SELECT * EXCLUDE (today, places, placed, others, depth) REPLACE ([
            coalesce(hits[list_position(places, place)],
                others[place - list_unique([p FOR p IN places IF p < place])::INTEGER])
            FOR place IN range(1, depth + 1)
            IF place <= len(others) + len(coalesce(placed, [])) OR place <= list_max(places)] AS hits)
        FROM logged)"""
