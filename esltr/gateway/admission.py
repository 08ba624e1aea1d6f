"""Whether a searcher takes part, and in which group."""

from dataclasses import dataclass

import orjson

from esltr.core.errors import InputError
from esltr.experiment.experiment import Group
from esltr.gateway.request import MAX_KEYWORDS, SiteRequest
from esltr.gateway.setup import Serving
from esltr.scoring.search import UnrankableError
from esltr.scoring.site import Site
from esltr.scoring.templates import Params


@dataclass(slots=True)
class Admitted:
    serving: Serving
    group: Group
    session: str | None
    """Its name in the log. None for one who gets the shipped ranker and is not logged."""
    params: Params
    seed: bytes
    """For the draft's coins. The query is no part of it, so one with the time in it pages without repeats."""
    source: str | None


def admit(incoming: SiteRequest, serving: Serving, site: Site) -> Admitted:
    """Raises `UnrankableError` for a searcher who does not take part."""
    experiment, keywords = serving.experiment, incoming.keywords
    assigned = experiment.assign(incoming.session) if incoming.session and not incoming.opted_out else None
    if not (assigned or serving.shipped):
        raise UnrankableError(
            "opted_out" if incoming.opted_out else "not_sampled" if incoming.session else "no_session"
        )
    if not keywords or keywords.isspace():
        raise UnrankableError("no_keywords")
    if len(keywords) > MAX_KEYWORDS:
        raise UnrankableError("long_keywords")
    try:
        params = site.params(keywords, incoming.params)
        orjson.dumps(params)
    except InputError, orjson.JSONEncodeError:
        raise UnrankableError("bad_params") from None
    if any(len(str(value)) > MAX_KEYWORDS for value in params.values()):
        raise UnrankableError("bad_params")
    group, session = assigned or (experiment.groups[0], None)
    seed = experiment.keys.hash(b"coins", orjson.dumps([session, keywords]))
    return Admitted(serving, group, session, params, seed, incoming.source)
