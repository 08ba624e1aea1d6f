"""`init`: start a project for an index."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.cluster.layout import Layout
from esltr.commands.proposals import proposed_keys
from esltr.core.config import CONFIG_FILE, Config
from esltr.core.errors import ClusterError, InputError
from esltr.core.files import Json, write_text
from esltr.core.settings.labels import LogFormat
from esltr.core.yamlfile import read_document, to_yaml
from esltr.features.boosts import proposed_rules
from esltr.features.files import locate, read_featureset, write_featureset
from esltr.features.starter import starter
from esltr.scoring.scorers import choose_scorer
from esltr.scoring.search import without_details
from esltr.scoring.site import Site
from esltr.scoring.templates import KEYWORDS, Template, checked_template

_CONFIG = """\
# An esltr project. Credentials come from ESLTR_USER and ESLTR_PASSWORD, or ESLTR_API_KEY.
{head}
# The query that your site sends today; {{{{keywords}}}} is the searcher's text.
{query}
{tail}
# The fields that the gateway's /search and /ui show.
{gateway}"""
_RULES = (
    "\n# Your query boosts these strongly, so the model may not overrule them. Delete those that it may.\n"
)
_GUESSED = "\n# Guessed from the first rows of the click log. See that it fits.\n"
_FEATURES = """\
# A starter set, from the index's mapping. Each feature is a query, whose score is its value.
# Add what you know matters; `esltr train` drops the features that add nothing.
"""


@dataclass(frozen=True)
class InitResult:
    config: Path
    featureset: Path
    features: list[str]
    server: str
    scorer: str
    clicks: str
    rules: Json
    """What the query's large boosts pin and bury."""
    proposed: Json
    """The `log_format` and `id_field` that were guessed from the click log."""
    models: list[str]
    """Those that the plugin's store already has."""


def init(
    cluster: str | Sequence[str],
    index: str,
    folder: str | PathLike[str] = ".",
    clicks: str = "logs/*.jsonl",
    query: Json | str | PathLike[str] | None = None,
    featureset: str | PathLike[str] | None = None,
    scorer: str | None = None,
    ca_file: str | PathLike[str] | None = None,
) -> InitResult:
    """Write `esltr.yaml` and a feature set into `folder`. No file that is there is changed.

    `query` is the site's query or whole request body, or a file that holds it. `featureset` is a file or
    the name of a ready set, to use in place of a set made from the mapping.
    """
    config = Path(folder) / CONFIG_FILE
    relative = Path("featuresets") / (re.sub(r"[^\w.-]+|^\.", "_", index) + ".yaml")
    for file in (config, Path(folder) / relative):
        if file.exists():
            raise InputError("this file exists. Edit it, or run `esltr init` in another folder", file)
    authority = Path(ca_file).resolve() if ca_file else None
    client = Cluster(
        Endpoint.from_environment(cluster if isinstance(cluster, str) else tuple(cluster), authority)
    )
    head = {"version": 1, "cluster": client.endpoint.address, "index": index}
    wished = Config.model_construct(index=index, scorer=scorer)  # type: ignore[call-arg, arg-type]
    chosen = choose_scorer(client, wished, {})
    scorer, found = chosen.name, chosen.others()
    request = _request(query)
    own = request.pop("query", None)
    # A hybrid query cannot stand inside another, as a feature has to.
    drafted = starter(client, index, None if own and "hybrid" in own else own)
    site = {"query": own or drafted.query} if own or not request else {}
    body = site | request
    features = read_featureset(locate(featureset)) if featureset else drafted.features
    # In a set from elsewhere, a lone parameter is its name for the searcher's text.
    named = [name for name in (*Template(body).params, *features.params) if name != KEYWORDS]
    lists = {name for each in (Template(body), *(one.query for one in features)) for name in each.lists}
    alias = len(set(named)) == 1 and KEYWORDS not in features.params
    defaults: Json = {name: [] if name in lists else "{{keywords}}" if alias else "" for name in named}
    rules = _tried(body, defaults, client, index) if query else {}
    proposed = proposed_keys([clicks], Path(folder), LogFormat(), client, index)
    tail = {"featureset": relative.as_posix(), "clicks": clicks, "scorer": scorer}
    tail |= {"ca_file": str(authority)} if authority else {}
    site |= {key: value for key, value in (("request", request), ("params", defaults)) if value}
    write_featureset(Path(folder) / relative, features, "" if featureset else _FEATURES)
    write_text(
        config,
        _CONFIG.format(
            head=to_yaml(head, inline=False),
            query=to_yaml(site) + (_RULES + to_yaml({"rules": rules})) * bool(rules),
            tail=to_yaml(tail, inline=False) + (_GUESSED + to_yaml(proposed, inline=False)) * bool(proposed),
            gateway=to_yaml({"gateway": {"fields": [drafted.title]}}),
        ),
        private=False,
    )
    server = str(client.server)
    return InitResult(
        config, Path(folder) / relative, features.names, server, scorer, clicks, rules, proposed, found
    )


def _request(given: Json | str | PathLike[str] | None) -> Json:
    """The keys of the site's request that decide its hits and their order."""
    if given is not None and not isinstance(given, dict):
        document = read_document(Path(given))
        if not isinstance(given := document.data, dict) or "{{" not in str(given):
            raise document.error(
                'this should be a query, with "{{keywords}}" where the searcher\'s text goes'
            )
    if not given:
        return {}
    # A query has one key, which is its kind. Only `knn` is also a key of a request.
    body = without_details(
        given if given.keys() & {"query", "retriever"} or len(given) > 1 else {"query": given}
    )
    left = ("_source", "track_total_hits", "from", "size", "search_after", "pit", "timeout")
    return {key: value for key, value in body.items() if key not in left and value != {}}


def _tried(body: Json, defaults: Json, cluster: Cluster, index: str) -> Json:
    """The rules that the request's boosts suggest, once the cluster has taken the request."""
    site = Site(checked_template(body, defaults), defaults)
    params = site.params("1", {name: "2" for name, default in defaults.items() if default == ""})
    try:
        cluster.search(index, site.search(params, Layout()).body)
        return proposed_rules(body, params, cluster, index)
    except ClusterError as error:
        # Made-up values may not suit the fields. `check` tries the request again, with the real defaults.
        if "" in defaults.values():
            return {}
        keys = ", ".join(body)
        raise InputError(f"the cluster refuses the site's request, which has {keys}: {error}") from None
