"""Finding out why a model fails, saying so, and mending what the gateway can."""

import asyncio
import logging
import threading
from collections.abc import Mapping
from contextlib import suppress

import orjson

from esltr.core.errors import ClusterError, EsltrError
from esltr.gateway.limits import Limits
from esltr.gateway.setup import Setup
from esltr.gateway.steps import Caller
from esltr.gateway.upstream import Upstream
from esltr.scoring.rankers import Ranker

RESTORE_SECONDS, WARN_SECONDS = 3, 60
MOST_USERS = 100
_NAMING_THE_USER = ("authorization", "es-security-runas-user", "x-proxy-user")

_log = logging.getLogger("esltr.gateway")


class Care:
    def __init__(self, setup: Setup, upstream: Upstream, limits: Limits):
        self._setup, self._upstream, self._limits = setup, upstream, limits
        self._users: dict[int, asyncio.Task[None]] = {}
        self.missing_right: str | None = None
        """What a user who has searched here lacks."""

    def warn(self, topic: str, message: str) -> None:
        if self._limits.due(f"warn {topic}", WARN_SECONDS):
            # The cluster's reasons quote searchers' text, which must not pass for lines or control codes.
            _log.warning("%s", "".join(each if each.isprintable() else " " for each in message[:500]))

    def meet(self, caller: Caller) -> None:
        """Find out, beside a user's first search, whether the model will go on working for that user."""
        user = tuple(map(caller.headers.get, _NAMING_THE_USER))
        if any(user) and hash(user) not in self._users and len(self._users) < MOST_USERS:
            self._users[hash(user)] = asyncio.create_task(self._try_rights(caller))

    def restore(self, rankers: Mapping[str, Ranker]) -> None:
        """Upload again the models that the cluster has lost."""
        if self._limits.due("restore", RESTORE_SECONDS):
            threading.Thread(target=self._restore, args=(rankers,), daemon=True).start()

    async def _try_rights(self, caller: Caller) -> None:
        if body := self._setup.scorer.trial_of_rights(self._setup.config):
            with suppress(ClusterError):
                path = self._setup.search_path
                sent = await self._upstream.send("POST", path, {}, caller.headers, orjson.dumps(body))
                if fault := self._setup.scorer.missing_right(sent.body.decode(errors="replace")):
                    self.missing_right = fault
                    self.warn("rights", f"A search came from a user who cannot use the model: {fault}")

    def _restore(self, rankers: Mapping[str, Ranker]) -> None:
        scorer, models = (
            self._setup.scorer,
            {each.model.name: each.model for each in rankers.values() if each.model},
        )
        with suppress(EsltrError):
            for name in (name for name in models if not scorer.has(name)):
                scorer.install(models[name], list(models.values()))
                _log.warning("The cluster had lost the model %s, so it was uploaded again", name)
