"""Traffic from simulated searchers: sessions of queries, as a search log or through a gateway."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate, takewhile
from random import Random
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
import requests

from esltr.core import progress
from esltr.core.errors import ClusterError, InputError
from esltr.core.files import Json
from esltr.sandbox.searchers import Click, Kind, browse, purchase

PAGE = 10
ZIPF = 0.9
SEARCHES_AGAIN = 0.3
"""The chance that a session has another search."""
FIRST_DAY, DAYS = datetime(2026, 1, 5, tzinfo=UTC), 14
CONNECTIONS = 4

type Truth = Mapping[str, Mapping[str, float]]
"""For each query, the relevance in [0, 1] of its documents. Any other has 0."""


@dataclass(frozen=True)
class Traffic:
    truth: Truth
    kind: Kind
    seed: int
    sessions: Sequence[Sequence[str]]
    """The queries of each session."""

    @classmethod
    def drawn(cls, truth: Truth, searches: int, kind: Kind, seed: int, skew: float = ZIPF) -> Traffic:
        """The k-th most popular query comes with a chance in proportion to 1 / k ** skew."""
        chance, queries = Random(seed), sorted(truth)
        chance.shuffle(queries)
        weights = list(accumulate(rank**-skew for rank in range(1, len(queries) + 1)))
        sessions: list[list[str]] = []
        for query in chance.choices(queries, cum_weights=weights, k=searches):
            if not sessions or chance.random() >= SEARCHES_AGAIN:
                sessions.append([])
            sessions[-1].append(query)
        return cls(truth, kind, seed, sessions)

    @property
    def queries(self) -> list[str]:
        return sorted({query for session in self.sessions for query in session})

    def clicks(self, query: str, hits: Sequence[str], chance: Random) -> list[Click]:
        return browse(self.kind, [self.truth[query].get(doc, 0.0) for doc in hits], chance)

    def purchases(self, query: str, clicked: Sequence[str], chance: Random) -> list[Json]:
        made = (purchase(doc, self.truth[query].get(doc, 0.0), chance) for doc in clicked)
        return [each for each in made if each]

    def search_log(self, pages: Mapping[str, Sequence[str]]) -> Iterator[Json]:
        """A row for each search, had the site shown these pages."""
        chance, gap = Random(f"clicks-{self.seed}"), timedelta(days=DAYS) / len(self.sessions)
        buying = Random(f"purchases-{self.seed}")
        for number, session in enumerate(self.sessions):
            for turn, query in enumerate(session):
                clicks = self.clicks(query, pages[query], chance)
                clicked = [pages[query][click.place] for click in clicks]
                yield {
                    "session": f"s{self.seed}-{number}",
                    "time": (FIRST_DAY + number * gap + timedelta(minutes=3 * turn)).replace(microsecond=0),
                    "source": "esltr-simulation",
                    "query": query,
                    "hits": pages[query],
                    "clicks": clicked,
                    "dwell": [click.dwell for click in clicks],
                    "conversions": self.purchases(query, clicked, buying),
                }

    def visit(self, gateway: str) -> int:
        """Search and click through the gateway at this URL. Gives the number of clicks."""

        def searcher(first: int) -> int:
            clicks = 0
            with requests.Session() as client:
                # To read the proxy settings once, and not for each request, saves a third of the time.
                settings = client.merge_environment_settings(gateway, {}, None, None, None)
                client.proxies, client.verify, client.trust_env = (
                    settings["proxies"],
                    settings["verify"],
                    False,
                )
                client.headers["X-Esltr-Rehearsal"] = "simulation"
                for number in takewhile(
                    lambda _: not ended.is_set(), range(first, len(self.sessions), CONNECTIONS)
                ):
                    clicks += self._session(client, gateway, f"s{self.seed}-{number}", self.sessions[number])
                    advance(1)
            return clicks

        try:
            urlsplit(gateway)
        except ValueError:
            raise InputError(f"'{without_password(gateway)}' is not a URL") from None
        ended = threading.Event()
        with (
            progress.task("Simulating searchers", len(self.sessions)) as advance,
            ThreadPoolExecutor(CONNECTIONS) as pool,
        ):
            try:
                return sum(pool.map(searcher, range(CONNECTIONS)))
            finally:
                ended.set()

    def _session(self, client: requests.Session, url: str, name: str, queries: Sequence[str]) -> int:
        chance, buying, clicks = Random(name), Random(f"purchases-{name}"), 0
        for query in queries:
            page = _call(client, "GET", f"{url}/search", params={"q": query, "session": name, "size": PAGE})
            hits = [hit["id"] for hit in page["hits"]]
            # A session outside the experiment's sample gets no id for its search.
            for click in self.clicks(query, hits, chance) if page.get("search") else ():
                event = {"search": page["search"], "doc": hits[click.place]}
                _call(client, "POST", f"{url}/events", json={**event, "type": "click"})
                event |= {"type": "checkin", "seconds": click.dwell}
                _call(client, "POST", f"{url}/events", json=event)
                for bought in self.purchases(query, [hits[click.place]], buying):
                    _call(client, "POST", f"{url}/events", json={"search": page["search"], **bought})
                clicks += 1
        return clicks


def truth_of(judgments: pa.Table, column: str = "grade") -> Truth:
    """Relevance as a share of the highest value in `column`."""
    grades = judgments[column].to_pylist()
    highest, truth = max(grades, default=0) or 1, defaultdict[str, dict[str, float]](dict)
    for query, doc, grade in zip(
        judgments["query"].to_pylist(), judgments["doc"].to_pylist(), grades, strict=True
    ):
        truth[query][doc] = max(grade, 0) / highest
    return dict(truth)


def without_password(url: str) -> str:
    return re.sub(r"(?<=//).*@|^[^/]*@", "", url)


def _call(client: requests.Session, method: str, url: str, **request: Any) -> Any:
    shown = without_password(url)
    try:
        reply = client.request(method, url, timeout=60, **request)
        if not reply.ok:
            raise ClusterError(f"{shown} gave status {reply.status_code}: {reply.text[:300]}")
        return reply.json() if reply.content else None
    except (requests.RequestException, ValueError) as error:
        raise ClusterError(
            f"no gateway answers at {shown} ({type(error).__name__}). `esltr serve` starts one"
        ) from None
