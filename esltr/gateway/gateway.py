"""The experiment at work. The proxy, `/search` and the Python calls all come through here."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import orjson

from esltr.cluster.client import JSON
from esltr.cluster.steps import hits_of
from esltr.core.errors import ClusterError, EsltrError, InputError
from esltr.core.files import Json
from esltr.core.settings.experiment import CONTROL
from esltr.core.workspace import stamps
from esltr.experiment.experiment import Group
from esltr.gateway import exact
from esltr.gateway.care import Care
from esltr.gateway.eventlog import EventLog, LogFiles, line_of
from esltr.gateway.events import EventError, checked
from esltr.gateway.filter_path import trimmed
from esltr.gateway.limits import Limits
from esltr.gateway.metrics import Metrics
from esltr.gateway.pages import GroupPage, group_page
from esltr.gateway.request import BYPASSES, MAX_KEYWORDS, Parsed, SiteRequest, body_of, parsed
from esltr.gateway.setup import Serving, Setup
from esltr.gateway.steps import Caller, Runner, decoded, with_format
from esltr.gateway.upstream import Reply, Upstream
from esltr.scoring.search import UnrankableError
from esltr.scoring.templates import KEYWORDS, Params

SEARCH_PATIENCE, EVENT_PATIENCE = 0.05, 5
"""The seconds that each waits for its line to be written. A search then goes on; an event is refused."""
TICK_SECONDS, RECENT_EVENTS = 0.5, 2000

_MATCHING = ("query", "post_filter", "knn", "retriever", "sort", "collapse")
_CHANGING = b"0123456789abcdefABCDEF.-"
"""What times, random seeds and request ids are written with."""


@dataclass(slots=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    """The cluster's."""
    content: Json | bytes
    """Bytes where the cluster's reply is to go back as it came."""
    search: str | None = None
    """The id for events, if the search was logged."""


@dataclass(slots=True)
class Admitted:
    """A searcher who takes part."""

    serving: Serving
    group: Group
    session: str | None
    """Its name in the log. None for one who gets the shipped ranker and is not logged."""
    params: Params


@dataclass(frozen=True)
class Fallback:
    reason: str
    warning: str | None = None


class Gateway:
    """Made, used and closed within one event loop."""

    def __init__(self, setup: Setup, metrics: Metrics | None = None):
        self.setup, self.settings = setup, setup.config.gateway
        self._shipping, self.serving = self._shipped_stamp(), setup.serving()
        self.metrics = metrics or Metrics(setup.groups)
        self.own_headers = {"content-type": JSON, "accept": JSON, **setup.endpoint.headers}
        self.upstream, self._limits = (
            Upstream(setup.endpoint, setup.nodes),
            Limits(self.settings.model_searches),
        )
        self.runner, self.care = Runner(self.upstream), Care(setup, self.upstream, self._limits)
        described = self.serving.experiment.description
        self._files = LogFiles(setup.workspace.gateway_log, described, self.settings.log_file_bytes)
        self.log = EventLog(self._files, self._lost)
        self._bypassed = Counter[tuple[str, str]]()
        self._recent = deque[int](maxlen=RECENT_EVENTS)
        self._ticking = asyncio.create_task(self._tick())

    async def search(self, incoming: SiteRequest) -> Answer:
        """Raises only where the cluster does not answer the site's own request."""
        began = time.perf_counter()
        try:
            answer = await self._serve(incoming, self.admit(incoming))
        except UnrankableError as error:
            self.bypassed(incoming, error.reason)
            sent = await self.pass_through(incoming)
            answer = Answer(sent.status, sent.headers, sent.body)
        self.metrics.time(time.perf_counter() - began)
        return answer

    def own_search(
        self, keywords: str, given: Mapping[str, object] | None, start: int, size: int
    ) -> SiteRequest:
        """The project's request, for the configured fields alone, with the gateway's own credentials."""
        body = self.setup.site.request.parse(self.setup.site.params(keywords, given))
        body |= {"_source": self.settings.fields or False, "from": start, "size": size}
        path, headers = self.setup.search_path, self.own_headers
        return SiteRequest(path, orjson.dumps(body), None, keywords, given, headers=headers, own_query=True)

    async def record(self, event: object) -> None:
        """Log an event. On return it is in the log; otherwise this raises `EventError`."""
        try:
            kind, fields = checked(event, self.serving.experiment)
            # The tracker sends an event again, under the same id, if its page closed before the answer came.
            known = isinstance(event, dict) and "id" in event and hash(str(event))
            if not fields or known in self._recent:
                return
            if not await self.log.append(line_of(kind, fields), EVENT_PATIENCE):
                raise EventError("unlogged", "the log cannot be written now. Send the event again")
        except EventError as error:
            self.metrics.count("events_refused", error.reason)
            raise
        self.metrics.count("events", kind if kind in ("click", "checkin") else "conversion")
        self._recent.extend([known] * bool(known))

    async def forward(
        self,
        method: str,
        path: str,
        params: Mapping[str, str],
        headers: Mapping[str, str],
        body: bytes,
        repeatable: bool = True,
    ) -> Reply:
        try:
            return await self.upstream.send(method, path, params, headers, body, repeatable)
        except ClusterError as error:
            self.metrics.count("cluster_errors")
            self.care.warn("cluster", str(error))
            raise

    async def pass_through(self, incoming: SiteRequest) -> Reply:
        return await self.forward("POST", incoming.path, incoming.url_params, incoming.headers, incoming.body)

    def admit(self, incoming: SiteRequest) -> Admitted:
        """Raises `UnrankableError` for a searcher who does not take part."""
        serving, assigned = self.serving, None
        if incoming.session and not incoming.opted_out:
            assigned = serving.experiment.assign(incoming.session)
        if not (assigned or serving.shipped):
            raise UnrankableError(
                "opted_out" if incoming.opted_out else "not_sampled" if incoming.session else "no_session"
            )
        if not incoming.keywords or incoming.keywords.isspace():
            raise UnrankableError("no_keywords")
        if len(incoming.keywords) > MAX_KEYWORDS:
            raise UnrankableError("long_keywords")
        try:
            params = self.setup.site.params(incoming.keywords, incoming.params)
            orjson.dumps(params)
        except InputError, orjson.JSONEncodeError:
            raise UnrankableError("bad_params") from None
        if any(len(str(value)) > MAX_KEYWORDS for value in params.values()):
            raise UnrankableError("bad_params")
        group, session = assigned or (serving.experiment.groups[0], None)
        return Admitted(serving, group, session, params)

    def bypassed(self, incoming: SiteRequest, reason: str) -> None:
        self.metrics.count("passed", reason)
        if BYPASSES[reason] and not incoming.source:
            self._bypassed[self.serving.experiment.fingerprint, BYPASSES[reason]] += 1

    async def close(self) -> None:
        self._ticking.cancel()
        await self._log_bypasses()
        self.runner.close()
        await self.upstream.close()
        await self.log.close()

    async def _serve(self, incoming: SiteRequest, who: Admitted) -> Answer:
        body = await self._rendered(incoming) if incoming.path.endswith("/template") else body_of(incoming)
        asked = parsed(body, incoming.url_params, who.params, self.setup.layout, self.setup.site.rules)
        search, url_params = asked.search, dict(incoming.url_params)
        search.own_query, filter_path = incoming.own_query, url_params.pop("filter_path", "")
        # The coins ignore the query, since one with the time of day in it must still page without repeats.
        seed = self.setup.experiment.keys.hash(b"coins", orjson.dumps([who.session, who.params[KEYWORDS]]))
        if "pit" not in body:
            # Replicas differ in their statistics and in the order of ties, so every page asks the same ones.
            url_params["preference"] = asked.common.setdefault("preference", seed[:4].hex())
        tried: tuple[GroupPage, Mapping[str, str]] | Fallback | None = None
        if not who.group.is_control or search.after or asked.hidden:
            tried = await self._try(incoming, asked, who, seed)
        if isinstance(tried, tuple):
            (page, headers), fallback = tried, None
        else:
            sent, fallback = await self.pass_through(replace(incoming, url_params=url_params)), tried
            try:
                reply, headers = decoded(sent), sent.headers
                # Where a cursor's page starts is not known here, only that it is a later one.
                page = GroupPage(
                    reply, search.size if search.after else search.start, {CONTROL: reply["took"]}
                )
            except ClusterError, KeyError, TypeError:
                return Answer(sent.status, sent.headers, sent.body)
        self.metrics.count("searches", who.group.name)
        # Only now: a request that the cluster refuses by itself is no fault of the group's.
        if fallback:
            self._fell_back(who, fallback)
        signed = await self._logged(incoming, asked, who, seed, page, fallback)
        reply = (
            trimmed(page.reply, f"{filter_path},{asked.hidden}")
            if filter_path or asked.hidden
            else page.reply
        )
        if signed:
            reply.setdefault("ext", {})["esltr"] = {"search": signed}
        return Answer(200, headers, reply, signed)

    async def _rendered(self, incoming: SiteRequest) -> Json:
        """The body that a search template stands for."""
        given, headers = body_of(incoming), with_format(incoming.headers, "json")
        try:
            sent = await self.upstream.send("POST", "/_render/template", {}, headers, incoming.body)
            body: Json = decoded(sent)["template_output"]
        except ClusterError, KeyError:
            raise UnrankableError("template") from None
        return body | {key: given[key] for key in ("explain", "profile") if key in given}

    async def _try(
        self, incoming: SiteRequest, asked: Parsed, who: Admitted, seed: bytes
    ) -> tuple[GroupPage, Mapping[str, str]] | Fallback:
        """The group's page and the cluster's headers, or why the site's own results have to do."""
        name = who.group.name
        if reason := self._limits.refusal(name):
            return Fallback(reason)
        caller = Caller(
            incoming.path.removesuffix("/template"), asked.common, with_format(incoming.headers, "json")
        )
        self.care.meet(caller)
        self._limits.running += 1
        try:
            async with asyncio.timeout(self.settings.model_timeout):
                done = await self.runner.run(
                    group_page(asked.search, who.group, who.serving.rankers, seed), caller
                )
        except UnrankableError:
            raise
        except TimeoutError:
            self._limits.failed(name)
            return Fallback("timeout", f"the group {name} took longer than gateway.model_timeout")
        except Exception as error:  # not even a fault of our own may break the site's search
            # A busy cluster is spared at once. Any other refusal may turn out to be the request's own fault.
            if busy := isinstance(error, ClusterError) and (error.status == 429 or (error.status or 0) > 500):
                self._limits.failed(name)
            why = self.setup.scorer.missing_right(str(error)) or error
            return Fallback(
                "busy" if busy else "failed", f"the group {name} fell back to the site's own results: {why!s}"
            )
        finally:
            self._limits.running -= 1
        self._limits.succeeded(name)
        return done

    def _fell_back(self, who: Admitted, fallback: Fallback) -> None:
        self.metrics.count("fallbacks", fallback.reason)
        if fallback.warning:
            self.care.warn(fallback.reason, fallback.warning)
        if fallback.reason == "failed":
            self._limits.failed(who.group.name)
            self.care.restore(who.serving.rankers)

    async def _logged(
        self,
        incoming: SiteRequest,
        asked: Parsed,
        who: Admitted,
        seed: bytes,
        page: GroupPage,
        fallback: Fallback | None,
    ) -> str | None:
        """Write the page's line, and give its id for events. None if it is not in the log."""
        hits, experiment = [hit.get("_id") for hit in hits_of(page.reply)], who.serving.experiment
        if not who.session or None in hits:
            return None
        matching = exact.dumps([who.params, *map(asked.search.body.get, _MATCHING)], sort_keys=True)
        # Searches that differ only in such values share a key. The log's reader parts them by their hits.
        key = experiment.keys.hash(b"search", seed + matching.translate(None, _CHANGING))[:12].hex()
        fields = {
            "search": key,
            "session": who.session,
            "query": who.params[KEYWORDS],
            "params": {name: value for name, value in who.params.items() if name != KEYWORDS},
            "experiment": experiment.fingerprint,
            "group": who.group.name,
            "from": page.start,
            "hits": hits,
            "teams": page.shown and page.shown.teams,
            "weights": page.shown and page.shown.weights,
            "fallback": fallback and fallback.reason,
            "latency": [{"ranker": name, "ms": round(ms, 1)} for name, ms in page.latency.items()],
        } | ({"source": incoming.source} if incoming.source else {})
        # The line goes first, so that no acknowledged click can belong to a search that a crash has lost.
        if await self.log.append(line_of("search", fields), SEARCH_PATIENCE) is False:
            return None
        return experiment.keys.sign(key, self.settings.search_id_hours * 3600)

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            await self._log_bypasses()
            if (stamp := self._shipped_stamp()) != self._shipping:
                try:
                    self.serving = await asyncio.to_thread(self.setup.serving)
                except (EsltrError, OSError) as error:
                    self.care.warn("ship", f"what `esltr ship` chose cannot be served: {error}")
                else:
                    self._shipping = stamp
                    self._files.describe(self.serving.experiment.description)

    async def _log_bypasses(self) -> None:
        counted, self._bypassed = self._bypassed, Counter()
        for (experiment, reason), count in counted.items():
            await self.log.append(
                line_of("bypass", {"experiment": experiment, "reason": reason, "count": count}), 0
            )

    def _shipped_stamp(self) -> list[Json] | None:
        with suppress(OSError):
            return stamps([self.setup.workspace.shipped])
        return None

    def _lost(self, lines: int, reason: str) -> None:
        self.metrics.count("log_lines_lost", amount=lines)
        self.care.warn("log", f"the log is losing lines: {reason}")
