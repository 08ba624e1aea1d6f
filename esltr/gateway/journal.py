"""What the gateway puts in its log: searches, events, and counts of the searches that bypassed the test."""

from collections import Counter, deque
from collections.abc import Sequence

from esltr.experiment.experiment import Experiment
from esltr.gateway import exact
from esltr.gateway.admission import Admitted
from esltr.gateway.alerts import Alerts
from esltr.gateway.eventlog import EventLog, LogFiles, line_of
from esltr.gateway.events import EventError, checked
from esltr.gateway.metrics import Metrics
from esltr.gateway.pages import GroupPage
from esltr.gateway.request import BYPASSES
from esltr.gateway.setup import Setup
from esltr.scoring.search import Search
from esltr.scoring.templates import KEYWORDS

SEARCH_PATIENCE, EVENT_PATIENCE = 0.05, 5
"""The seconds that each waits for its line to be written. A search then goes on; an event is refused."""
RECENT_EVENTS = 2000

_MATCHING = ("query", "post_filter", "knn", "retriever", "sort", "collapse")
_CHANGING = b"0123456789abcdefABCDEF.-"
"""What times, random seeds and request ids are written with."""


class Journal:
    def __init__(self, setup: Setup, experiment: Experiment, metrics: Metrics, alerts: Alerts):
        self._settings, self._metrics, self._alerts = setup.config.gateway, metrics, alerts
        self._experiment = experiment
        self._files = LogFiles(
            setup.workspace.gateway_log, experiment.description, self._settings.log_file_bytes
        )
        self._log = EventLog(self._files, self._lost)
        self._bypassed, self._recent = Counter[tuple[str, str]](), deque[int](maxlen=RECENT_EVENTS)

    @property
    def state(self) -> str:
        return "failing" if self._log.failing else "ok"

    def begin(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._files.describe(experiment.description)

    async def search(
        self, who: Admitted, search: Search, page: GroupPage, docs: Sequence[str | None]
    ) -> str | None:
        """Write the page's line, and give its id for events. None if it is not in the log."""
        if not who.session or None in docs:
            return None
        experiment, matching = who.serving.experiment, [who.params, *map(search.body.get, _MATCHING)]
        # Searches that differ only in such values share a key. The log's reader parts them by their hits.
        steady = exact.dumps(matching, sort_keys=True).translate(None, _CHANGING)
        key = experiment.keys.hash(b"search", who.seed + steady)[:12].hex()
        fields = {
            "search": key,
            "session": who.session,
            "query": who.params[KEYWORDS],
            "params": {name: value for name, value in who.params.items() if name != KEYWORDS},
            "experiment": experiment.fingerprint,
            "group": who.group.name,
            "from": page.start,
            "hits": docs,
            "teams": page.shown and page.shown.teams,
            "weights": page.shown and page.shown.weights,
            "fallback": page.fallback,
            "latency": [{"ranker": name, "ms": round(ms, 1)} for name, ms in page.latency.items()],
        } | ({"source": who.source} if who.source else {})
        # The line goes first, so that no acknowledged click can belong to a search that a crash has lost.
        if await self._log.append(line_of("search", fields), SEARCH_PATIENCE) is False:
            return None
        return experiment.keys.sign(key, self._settings.search_id_hours * 3600)

    async def event(self, event: object) -> None:
        """On return the event is in the log; otherwise this raises `EventError`."""
        # The tracker sends an event again, under the same id, if its page closed before the answer came.
        known = [hash(str(event))] if isinstance(event, dict) and "id" in event else []
        try:
            kind, fields = checked(event, self._experiment)
            if not fields or any(each in self._recent for each in known):
                return
            if not await self._log.append(line_of(kind, fields), EVENT_PATIENCE):
                raise EventError("unlogged", "the log cannot be written now. Send the event again")
        except EventError as error:
            self._metrics.count("events_refused", error.reason)
            raise
        self._metrics.count("events", kind if kind in ("click", "checkin") else "conversion")
        self._recent.extend(known)

    def bypass(self, reason: str, rehearsal: bool) -> None:
        self._metrics.count("passed", reason)
        if BYPASSES[reason] and not rehearsal:
            self._bypassed[self._experiment.fingerprint, BYPASSES[reason]] += 1

    async def write_bypasses(self) -> None:
        counted, self._bypassed = self._bypassed, Counter()
        for (experiment, reason), count in counted.items():
            fields = {"experiment": experiment, "reason": reason, "count": count}
            await self._log.append(line_of("bypass", fields), 0)

    async def close(self) -> None:
        await self.write_bypasses()
        await self._log.close()

    def _lost(self, lines: int, reason: str) -> None:
        self._metrics.count("log_lines_lost", amount=lines)
        self._alerts.warn("log", f"the log is losing lines: {reason}")
