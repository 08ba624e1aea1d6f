"""Trying a group's rankers without ever costing the site its search, or a busy cluster much more work."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import orjson

from esltr.core.errors import ClusterError, EsltrError
from esltr.gateway.admission import Admitted
from esltr.gateway.alerts import Alerts
from esltr.gateway.pages import GroupPage, group_page
from esltr.gateway.setup import Setup
from esltr.gateway.steps import Caller, Runner
from esltr.gateway.upstream import Upstream
from esltr.scoring.rankers import Ranker
from esltr.scoring.search import Search, UnrankableError

FAILURES_TO_PAUSE, PAUSE_SECONDS, RESTORE_SECONDS = 5, 2, 3
FORGIVEN = 0.1
"""The part of a failure that a success makes up for. So at most about a tenth of searches are sent twice."""
MOST_USERS = 100
_NAMING_THE_USER = ("authorization", "es-security-runas-user", "x-proxy-user")


@dataclass(frozen=True)
class Fallback:
    """Why the site's own results have to do."""

    reason: str
    cause: str | None = None


class Attempts:
    def __init__(self, setup: Setup, upstream: Upstream, alerts: Alerts):
        self._setup, self._settings, self._upstream, self._alerts = (
            setup,
            setup.config.gateway,
            upstream,
            alerts,
        )
        self._running, self._failures = 0, defaultdict[str, float](float)
        self._users: dict[int, asyncio.Task[None]] = {}
        self.runner = Runner(upstream)
        self.missing_right: str | None = None
        """What a user who has searched here lacks."""

    async def page(
        self, search: Search, who: Admitted, caller: Caller
    ) -> tuple[GroupPage, Mapping[str, str]] | Fallback:
        """The group's page and the cluster's headers. A paused group is tried only now and then."""
        name = who.group.name
        if self._running >= self._settings.model_searches:
            return Fallback("shed")
        if self._failures[name] >= FAILURES_TO_PAUSE and not self._alerts.due(f"try {name}", PAUSE_SECONDS):
            return Fallback("paused")
        self._meet(caller)
        self._running += 1
        try:
            async with asyncio.timeout(self._settings.model_timeout):
                done = await self.runner.run(
                    group_page(search, who.group, who.serving.rankers, who.seed), caller
                )
        except UnrankableError:
            raise
        except TimeoutError:
            self._count(name, 1)
            return Fallback("timeout", "it took longer than gateway.model_timeout")
        except Exception as error:  # not even a fault of our own may break the site's search
            # A busy cluster is spared at once. Any other refusal may turn out to be the request's own fault.
            busy = isinstance(error, ClusterError) and (error.status == 429 or (error.status or 0) > 500)
            self._count(name, busy)
            return Fallback(
                "busy" if busy else "failed", self._setup.scorer.missing_right(str(error)) or str(error)
            )
        finally:
            self._running -= 1
        self._count(name, -FORGIVEN)
        return done

    def fell_back(self, who: Admitted, fallback: Fallback) -> None:
        """The cluster has answered the site's own request, so the fault was the group's."""
        if fallback.cause:
            warning = f"the group {who.group.name} fell back to the site's own results: {fallback.cause}"
            self._alerts.warn(fallback.reason, warning)
        if fallback.reason == "failed":
            self._count(who.group.name, 1)
            if self._alerts.due("restore", RESTORE_SECONDS):
                threading.Thread(target=self._restore, args=(who.serving.rankers,), daemon=True).start()

    def _count(self, group: str, failures: float) -> None:
        self._failures[group] = min(FAILURES_TO_PAUSE, max(0, self._failures[group] + failures))

    def _meet(self, caller: Caller) -> None:
        """Find out, beside a user's first search, whether the model will go on working for that user."""
        user = tuple(map(caller.headers.get, _NAMING_THE_USER))
        if any(user) and hash(user) not in self._users and len(self._users) < MOST_USERS:
            self._users[hash(user)] = asyncio.create_task(self._try_rights(caller))

    async def _try_rights(self, caller: Caller) -> None:
        setup = self._setup
        with suppress(ClusterError):
            if trial := setup.scorer.trial_of_rights(setup.config):
                sent = await self._upstream.send(
                    "POST", setup.search_path, {}, caller.headers, orjson.dumps(trial)
                )
                if fault := setup.scorer.missing_right(sent.body.decode(errors="replace")):
                    self.missing_right = fault
                    self._alerts.warn(
                        "rights", f"A search came from a user who cannot use the model: {fault}"
                    )

    def _restore(self, rankers: Mapping[str, Ranker]) -> None:
        """Upload again the models that the cluster has lost."""
        scorer, models = (
            self._setup.scorer,
            {each.model.name: each.model for each in rankers.values() if each.model},
        )
        with suppress(EsltrError):
            for name in (name for name in models if not scorer.has(name)):
                scorer.install(models[name], list(models.values()))
                self._alerts.warn(name, f"The cluster had lost the model {name}, so it was uploaded again")
