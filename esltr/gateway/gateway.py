"""The experiment at work. The proxy, `/search` and the Python calls all come through here."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import orjson

from esltr.cluster.client import JSON
from esltr.cluster.steps import hits_of
from esltr.core.errors import ClusterError, EsltrError
from esltr.core.files import Json
from esltr.core.settings.experiment import CONTROL
from esltr.core.workspace import stamps
from esltr.gateway.admission import Admitted, admit
from esltr.gateway.alerts import Alerts
from esltr.gateway.attempts import Attempts, Fallback
from esltr.gateway.journal import Journal
from esltr.gateway.metrics import Metrics
from esltr.gateway.pages import GroupPage
from esltr.gateway.parsing import body_of, parsed
from esltr.gateway.request import SiteRequest
from esltr.gateway.setup import Setup
from esltr.gateway.steps import Caller, decoded, with_format
from esltr.gateway.upstream import Reply, Upstream
from esltr.scoring.search import UnrankableError

TICK_SECONDS = 0.5


@dataclass(slots=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    """The cluster's."""
    content: Json | bytes
    """Bytes where the cluster's reply is to go back as it came."""
    search: str | None = None
    """The id for events, if the search was logged."""

    @classmethod
    def of(cls, sent: Reply) -> Answer:
        return cls(sent.status, sent.headers, sent.body)


class Gateway:
    """Made, used and closed within one event loop."""

    def __init__(self, setup: Setup, metrics: Metrics | None = None):
        self.setup, self.settings = setup, setup.config.gateway
        self._shipped, self.serving = self._shipped_stamp(), setup.serving()
        self.metrics, self._alerts = metrics or Metrics(setup.groups), Alerts()
        self.own_headers = {"content-type": JSON, "accept": JSON, **setup.endpoint.headers}
        self.upstream = Upstream(setup.endpoint, setup.nodes)
        self.attempts = Attempts(setup, self.upstream, self._alerts)
        self.journal = Journal(setup, self.serving.experiment, self.metrics, self._alerts)
        self._ticking = asyncio.create_task(self._tick())

    async def search(self, incoming: SiteRequest) -> Answer:
        """Raises only where the cluster does not answer the site's own request."""
        began = time.perf_counter()
        try:
            answer = await self._serve(incoming, admit(incoming, self.serving, self.setup.site))
        except UnrankableError as error:
            self.journal.bypass(error.reason, bool(incoming.source))
            answer = Answer.of(await self.pass_through(incoming))
        self.metrics.time(time.perf_counter() - began)
        return answer

    def own_search(
        self, keywords: str, given: Mapping[str, object] | None, start: int, size: int
    ) -> SiteRequest:
        """The project's request, for the configured fields alone, with the gateway's own credentials."""
        body = self.setup.site.request.parse(self.setup.site.params(keywords, given))
        body |= {"_source": self.settings.fields or False, "from": start, "size": size}
        body |= self.setup.layout.asking_for_ids
        path, headers = self.setup.search_path, self.own_headers
        return SiteRequest(path, orjson.dumps(body), None, keywords, given, headers=headers, own_query=True)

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
            self._alerts.warn("cluster", str(error))
            raise

    async def pass_through(self, incoming: SiteRequest) -> Reply:
        return await self.forward("POST", incoming.path, incoming.url_params, incoming.headers, incoming.body)

    async def close(self) -> None:
        self._ticking.cancel()
        self.attempts.runner.close()
        await self.upstream.close()
        await self.journal.close()

    async def _serve(self, incoming: SiteRequest, who: Admitted) -> Answer:
        body = await self._rendered(incoming) if incoming.path.endswith("/template") else body_of(incoming)
        asked = parsed(body, incoming, who, self.setup)
        search, headers = asked.search, with_format(incoming.headers, "json")
        tried: tuple[GroupPage, Mapping[str, str]] | Fallback | None = None
        if not who.group.is_control or search.after or asked.changed:
            caller = Caller(incoming.path.removesuffix("/template"), asked.common, headers)
            tried = await self.attempts.page(search, who, caller)
        if isinstance(tried, tuple):
            page, answer = tried[0], Answer(200, tried[1], b"")
        else:
            sent = await self.pass_through(replace(incoming, url_params=asked.own_url_params))
            answer = Answer.of(sent)
            try:
                # Where a cursor's page starts is not known here, only that it is a later one.
                reply, start = decoded(sent), search.size if search.after else search.start
                page = GroupPage(
                    reply, start, {CONTROL: reply["took"]}, fallback=tried.reason if tried else None
                )
            except ClusterError, KeyError, TypeError:
                return answer
            if tried:
                self.metrics.count("fallbacks", tried.reason)
                self.attempts.fell_back(who, tried)
        self.metrics.count("searches", who.group.name)
        docs = list(map(self.setup.layout.doc_of, hits_of(page.reply)))
        answer.search = await self.journal.search(who, search, page, docs)
        answer.content = asked.as_asked(page.reply)
        if answer.search:
            answer.content.setdefault("ext", {})["esltr"] = {"search": answer.search}
        return answer

    async def _rendered(self, incoming: SiteRequest) -> Json:
        """The body that a search template stands for."""
        given, headers = body_of(incoming), with_format(incoming.headers, "json")
        try:
            sent = await self.upstream.send("POST", "/_render/template", {}, headers, incoming.body)
            body: Json = decoded(sent)["template_output"]
        except ClusterError, KeyError:
            raise UnrankableError("template") from None
        return body | {key: given[key] for key in ("explain", "profile") if key in given}

    async def _tick(self) -> None:
        """Log the bypasses so far, and follow `esltr ship`."""
        while True:
            await asyncio.sleep(TICK_SECONDS)
            await self.journal.write_bypasses()
            if (stamp := self._shipped_stamp()) != self._shipped:
                try:
                    self.serving = await asyncio.to_thread(self.setup.serving)
                except (EsltrError, OSError) as error:
                    self._alerts.warn("ship", f"what `esltr ship` chose cannot be served: {error}")
                else:
                    self._shipped = stamp
                    self.journal.begin(self.serving.experiment)

    def _shipped_stamp(self) -> list[Json] | None:
        with suppress(OSError):
            return stamps([self.setup.workspace.shipped])
        return None
