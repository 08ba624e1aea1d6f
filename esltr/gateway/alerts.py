"""Warnings for whoever runs the gateway, and other things that must not happen too often."""

import logging
import time

WARN_SECONDS = 60

_log = logging.getLogger("esltr.gateway")


class Alerts:
    def __init__(self) -> None:
        self._not_before: dict[str, float] = {}

    def warn(self, topic: str, message: str) -> None:
        if self.due(f"warn {topic}", WARN_SECONDS):
            # The cluster's reasons quote searchers' text, which must not pass for lines or control codes.
            _log.warning("%s", "".join(each if each.isprintable() else " " for each in message[:500]))

    def due(self, action: str, seconds: float) -> bool:
        """True at most once in so many seconds."""
        if due := (now := time.monotonic()) >= self._not_before.get(action, 0):
            self._not_before[action] = now + seconds
        return due
