"""The rescore clause with which any application can use a model, without esltr."""

from esltr.core.files import Json
from esltr.scoring.rankers import rescorer

PINNED, BURIED = 2.0**120, 2.0**-40
"""A pinned hit gets back a multiple of the site's score that no model reaches. A buried one keeps a
fraction of the model's, which is still above all that is outside the window."""


def clause_of(sltr: Json, window: int, own: list[Json], rules: dict[str, Json]) -> Json | list[Json]:
    """The model's rescorer, after the site's `own`, and then one for the filters in `rules`."""
    unpinned = {"bool": {"must": sltr, "must_not": rules["pin"]}} if "pin" in rules else sltr
    rescorers = [*own, rescorer(unpinned, window)]
    weights = {"pin": PINNED, "bury": BURIED}
    if functions := [{"filter": filter, "weight": weights[rule]} for rule, filter in rules.items()]:
        by_rule = {"function_score": {"functions": functions, "score_mode": "first"}}
        rescorers.append(
            {"window_size": window, "query": {"rescore_query": by_rule, "score_mode": "multiply"}}
        )
    return rescorers if rescorers[1:] else rescorers[0]
