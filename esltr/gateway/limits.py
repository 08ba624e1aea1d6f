"""When to spare the cluster the model's work, and serve the site's own results instead."""

import time
from collections import defaultdict

FAILURES_TO_PAUSE, PAUSE_SECONDS = 5, 2
FORGIVEN = 0.1
"""The part of a failure that a success makes up for. So at most about a tenth of searches are sent twice."""


class Limits:
    def __init__(self, most_at_once: int):
        self.running, self._most = 0, most_at_once
        self._failures = defaultdict[str, float](float)
        self._not_before: dict[str, float] = {}

    def refusal(self, group: str) -> str | None:
        """Why this search must not try the group's rankers. While it is paused, one tries now and then."""
        if self.running >= self._most:
            return "shed"
        if self._failures[group] >= FAILURES_TO_PAUSE and not self.due(f"try {group}", PAUSE_SECONDS):
            return "paused"
        return None

    def succeeded(self, group: str) -> None:
        self._failures[group] = max(0, self._failures[group] - FORGIVEN)

    def failed(self, group: str) -> None:
        self._failures[group] = min(FAILURES_TO_PAUSE, self._failures[group] + 1)

    def due(self, action: str, seconds: float) -> bool:
        """True at most once in so many seconds."""
        if due := (now := time.monotonic()) >= self._not_before.get(action, 0):
            self._not_before[action] = now + seconds
        return due
