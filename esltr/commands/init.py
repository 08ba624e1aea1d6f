"""`init`: start a project for an index."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.core.config import CONFIG_FILE, Config
from esltr.core.errors import InputError
from esltr.core.files import Json, write_text
from esltr.core.yamlfile import read_document, to_yaml
from esltr.features.files import locate, read_featureset, write_featureset
from esltr.features.starter import starter
from esltr.scoring.scorers import choose_scorer
from esltr.scoring.templates import KEYWORDS, Template

_CONFIG = """\
# An esltr project. Credentials come from ESLTR_USER and ESLTR_PASSWORD, or ESLTR_API_KEY.
{head}
# The query that your site sends today; {{{{keywords}}}} is the searcher's text.
{query}
{tail}
# The fields that the gateway's /search and /ui show.
{gateway}"""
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

    `query` is the site's own, or a file that holds it. `featureset` is a file or the name of a ready set,
    to start from in place of a set made from the mapping.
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
    scorer = choose_scorer(client, wished, {}).name
    drafted = starter(
        client, index, query if query is None or isinstance(query, dict) else _read_query(query)
    )
    features = read_featureset(locate(featureset)) if featureset else drafted.features
    # In a set from elsewhere, a lone parameter is its name for the searcher's text.
    named = [name for name in (*Template(drafted.query).params, *features.params) if name != KEYWORDS]
    alias = len(set(named)) == 1 and KEYWORDS not in features.params
    tail = {"featureset": relative.as_posix(), "clicks": clicks, "scorer": scorer}
    tail |= {"ca_file": str(authority)} if authority else {}
    params = {"params": dict.fromkeys(named, "{{keywords}}" if alias else "")} if named else {}
    write_featureset(Path(folder) / relative, features, "" if featureset else _FEATURES)
    write_text(
        config,
        _CONFIG.format(
            head=to_yaml(head, inline=False),
            query=to_yaml({"query": drafted.query, **params}),
            tail=to_yaml(tail, inline=False),
            gateway=to_yaml({"gateway": {"fields": [drafted.title]}}),
        ),
        private=False,
    )
    return InitResult(config, Path(folder) / relative, features.names, str(client.server), scorer, clicks)


def _read_query(file: str | PathLike[str]) -> Json:
    document = read_document(Path(file))
    query = document.data.get("query", document.data) if isinstance(document.data, dict) else None
    if not isinstance(query, dict) or "{{" not in str(query):
        raise document.error('this should be a query, with "{{keywords}}" where the searcher\'s text goes')
    return query
