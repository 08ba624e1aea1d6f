"""The experiment at work. The proxy, `/search` and the Python calls all come through here."""

import asyncio
import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import orjson

from esltr.cluster.client import JSON, path_of
from esltr.cluster.steps import hits_of
from esltr.core.errors import ClusterError, EsltrError, InputError
from esltr.core.files import Json
from esltr.core.settings.experiment import CONTROL
from esltr.experiment.experiment import Group
from esltr.gateway import exact
from esltr.gateway.eventlog import EventLog, LogFiles, line_of
from esltr.gateway.events import EventError, checked
from esltr.gateway.metrics import Metrics
from esltr.gateway.pages import Page, Pages
from esltr.gateway.request import MAX_KEYWORDS, PassThrough, Search, SiteRequest
from esltr.gateway.setup import Setup
from esltr.gateway.upstream import Reply, Upstream
from esltr.scoring.templates import KEYWORDS, Params

SEARCH_PATIENCE, EVENT_PATIENCE = 0.05, 5
"""The seconds that each waits for its line to be written. A search then goes on; an event is refused."""
TIMEOUTS_TO_PAUSE, PAUSE_SECONDS = 5, 2
RESTORE_SECONDS, WARN_SECONDS = 3, 60

_log = logging.getLogger("esltr.gateway")


@dataclass(slots=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    """The cluster's."""
    content: Json | bytes
    """Bytes where the cluster's reply is to go back as it came."""
    search: str | None = None
    """The id for events, if the search was logged."""


@dataclass(frozen=True)
class _Fallback:
    reason: str
    warning: str | None = None


class Gateway:
    """Made, used and closed within one event loop."""

    def __init__(self, setup: Setup, metrics: Metrics | None = None):
        self.setup, self.experiment, self.settings = setup, setup.experiment, setup.config.gateway
        self.metrics = metrics or Metrics([group.name for group in self.experiment.groups])
        self.own_headers = {"content-type": JSON, "accept": JSON, **setup.endpoint.headers}
        self._upstream = Upstream(setup.endpoint, setup.nodes)
        self.pages = Pages(self._upstream, setup.config.index, setup.rankers)
        described = {"experiment": self.experiment.fingerprint, **self.experiment.description}
        self.log = EventLog(LogFiles(setup.log_folder, described, self.settings.log_file_bytes), self._lost)
        self._path = path_of(setup.config.index, "_search")
        self._timeouts = dict.fromkeys((group.name for group in self.experiment.groups), 0)
        self._not_before: dict[tuple[str, str], float] = {}
        for ranker in setup.rankers.values():
            ranker.prepare()

    async def search(self, incoming: SiteRequest) -> Answer:
        """Raises only where the cluster does not answer the site's own request."""
        began = time.perf_counter()
        try:
            group, session, params = self._admit(incoming)
            search = Search.of(incoming)
        except PassThrough as reason:
            self.metrics.count("passed", str(reason))
            sent = await self.pass_through(incoming)
            answer = Answer(sent.status, sent.headers, sent.body)
        else:
            answer = await self._serve(incoming, search, group, session, params)
        self.metrics.time(time.perf_counter() - began)
        return answer

    def own_search(
        self, keywords: str, given: Mapping[str, object] | None, start: int, size: int
    ) -> SiteRequest:
        """The project's query, for the configured fields alone, with the gateway's own credentials."""
        query = self.setup.site.template.render(self.setup.site.params(keywords, given))
        body = {"query": query, "_source": self.settings.fields or False, "from": start, "size": size}
        return SiteRequest(
            orjson.dumps(body), None, keywords, given, headers=self.own_headers, own_query=True
        )

    async def record(self, event: object) -> None:
        """Log an event. On return it is in the log; otherwise this raises `EventError`."""
        try:
            kind, fields = checked(event, self.experiment.keys)
            if not await self.log.append(line_of(kind, fields), EVENT_PATIENCE):
                raise EventError("unlogged", "the log cannot be written now. Send the event again")
        except EventError as error:
            self.metrics.count("events_refused", error.reason)
            raise
        self.metrics.count("events", kind)

    async def forward(
        self, method: str, path: str, params: Mapping[str, str], headers: Mapping[str, str], body: bytes
    ) -> Reply:
        try:
            # A scroll moves on with each request, so sending one twice could skip a batch.
            return await self._upstream.send(method, path, params, headers, body, again=path == self._path)
        except ClusterError as error:
            self.metrics.count("cluster_errors")
            self._warn("cluster", str(error))
            raise

    async def close(self) -> None:
        self.pages.close()
        await self._upstream.close()
        await self.log.close()

    def _admit(self, incoming: SiteRequest) -> tuple[Group, str, Params]:
        if incoming.opted_out or not incoming.session:
            raise PassThrough("opted_out" if incoming.opted_out else "no_session")
        if not (assigned := self.experiment.assign(incoming.session)):
            raise PassThrough("not_sampled")
        if not incoming.keywords or incoming.keywords.isspace():
            raise PassThrough("no_keywords")
        if len(incoming.keywords) > MAX_KEYWORDS:
            raise PassThrough("long_keywords")
        try:
            params = self.setup.site.params(incoming.keywords, incoming.params)
            orjson.dumps(params)
        except InputError, orjson.JSONEncodeError:
            raise PassThrough("bad_params") from None
        if any(len(str(value)) > MAX_KEYWORDS for value in params.values()):
            raise PassThrough("bad_params")
        return *assigned, params

    async def _serve(
        self, incoming: SiteRequest, search: Search, group: Group, session: str, params: Params
    ) -> Answer:
        keys = self.experiment.keys
        # The coins ignore the site's query: one with the time of day in it must still page without repeats.
        seed = keys.hash(b"coins", orjson.dumps([session, params]))
        # Replicas differ in their statistics and in the order of ties, so every page asks the same ones.
        replicas = search.routing.setdefault("preference", seed[:4].hex())
        page, fallback = None, None
        if group.is_control:
            incoming = replace(
                incoming, url_params={**dict(incoming.url_params.items()), "preference": replicas}
            )
        elif isinstance(tried := await self._try(search, group, params, seed), Page):
            page = tried
        else:
            fallback = tried
        if not page:
            sent = await self.pass_through(incoming)
            if not (page := _page_of(sent)):
                return Answer(sent.status, sent.headers, sent.body)
        self.metrics.count("searches", group.name)
        # Only now: a request that the cluster refuses by itself is no fault of the group's.
        if fallback:
            self._fell_back(fallback)
        matching = [
            search.body.get("query"),
            search.body.get("post_filter"),
            incoming.url_params.get("routing"),
        ]
        key = keys.hash(b"search", seed + exact.dumps(matching, sort_keys=True))[:12].hex()
        fields = {
            "search": key,
            "session": session,
            "query": params[KEYWORDS],
            "params": {name: value for name, value in params.items() if name != KEYWORDS},
            "experiment": self.experiment.fingerprint,
            "group": group.name,
            "from": search.start,
            "hits": [hit["_id"] for hit in hits_of(page.reply)],
            "teams": page.shown and page.shown.teams,
            "weights": page.shown and page.shown.weights,
            "fallback": fallback and fallback.reason,
            "latency": [{"ranker": name, "ms": ms} for name, ms in page.latency.items()],
        }
        # The line goes first, so that no acknowledged click can belong to a search that a crash has lost.
        if await self.log.append(line_of("search", fields), SEARCH_PATIENCE) is False:
            return Answer(200, page.headers, page.reply)
        signed = keys.sign(key, self.settings.search_id_hours * 3600)
        page.reply.setdefault("ext", {})["esltr"] = {"search": signed}
        return Answer(200, page.headers, page.reply, signed)

    async def _try(self, search: Search, group: Group, params: Params, seed: bytes) -> Page | _Fallback:
        # While a group keeps timing out, only a search now and then tries it: the rest spare the cluster.
        paused = self._timeouts[group.name] >= TIMEOUTS_TO_PAUSE
        if paused and not self._due("try", group.name, PAUSE_SECONDS):
            return _Fallback("paused")
        try:
            async with asyncio.timeout(self.settings.model_timeout):
                page = await self.pages.page(search, group, params, seed)
        except TimeoutError:
            self._timeouts[group.name] += 1
            return _Fallback("timeout", f"the group {group.name} took longer than gateway.model_timeout")
        except Exception as error:  # not even a fault of our own may break the site's search
            self._timeouts[group.name] = 0
            return _Fallback(
                "failed", f"the group {group.name} fell back to the site's own results: {error!s}"
            )
        self._timeouts[group.name] = 0
        return page

    def _fell_back(self, fallback: _Fallback) -> None:
        self.metrics.count("fallbacks", fallback.reason)
        if fallback.warning:
            self._warn(fallback.reason, fallback.warning)
        if fallback.reason == "failed" and self._due("restore", "", RESTORE_SECONDS):
            threading.Thread(target=self._restore, daemon=True).start()

    async def pass_through(self, incoming: SiteRequest) -> Reply:
        return await self.forward("POST", self._path, incoming.url_params, incoming.headers, incoming.body)

    def _restore(self) -> None:
        with suppress(EsltrError):
            for name in self.setup.restore_models():
                _log.warning("The cluster had lost the model %s, so it was uploaded again", name)

    def _lost(self, lines: int, reason: str) -> None:
        self.metrics.count("log_lines_lost", amount=lines)
        self._warn("log", f"the log is losing lines: {reason}")

    def _warn(self, topic: str, message: str) -> None:
        if self._due("warn", topic, WARN_SECONDS):
            # The cluster's reasons quote searchers' text, which must not pass for lines or control codes.
            _log.warning("%s", "".join(each if each.isprintable() else " " for each in message[:500]))

    def _due(self, action: str, topic: str, seconds: float) -> bool:
        """True at most once in so many seconds."""
        if due := (now := time.monotonic()) >= self._not_before.get((action, topic), 0):
            self._not_before[action, topic] = now + seconds
        return due


def _page_of(sent: Reply) -> Page | None:
    """The site's own results; None if the reply is an error, or anything else that cannot be logged."""
    with suppress(ValueError, AttributeError, KeyError, TypeError):
        reply = exact.loads(sent.body)
        if sent.status == 200 and all("_id" in hit for hit in reply["hits"]["hits"]):
            return Page(reply, sent.headers, {CONTROL: reply["took"]})
    return None
