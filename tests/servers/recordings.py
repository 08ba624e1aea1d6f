"""Exchanges with the real plugin, recorded once and replayed where it is not at hand."""

import hashlib
import json
import lzma
import threading
from collections import Counter

from tests.servers.loopback import forward

FORMAT = 1
JSON = {"content-type": "application/json"}


class Recording:
    """The replies to each request, in order, under the name of the test or fixture that sent it.

    A request is known by its method, its target and a hash of its body, so the order of different requests
    does not matter, and a test gets its own replies whichever other tests have run.
    """

    def __init__(self, path, sender):
        self.path = path
        self.misses = []
        self._sender = sender
        self._exchanges = {}
        self._used = Counter()
        self._lock = threading.Lock()

    def load(self):
        stored = json.loads(lzma.decompress(self.path.read_bytes()))
        assert stored["format"] == FORMAT
        self._exchanges = stored["exchanges"]

    def save(self):
        self.path.parent.mkdir(exist_ok=True)
        text = json.dumps({"format": FORMAT, "exchanges": self._exchanges}, indent=0)
        self.path.write_bytes(lzma.compress(text.encode()))

    def record(self, request, url):
        status, headers, body = forward(request, url)
        with self._lock:
            senders = self._exchanges.setdefault(_key(request), {})
            senders.setdefault(self._sender(), []).append([status, headers, body.decode()])
        return status, headers, body

    def replay(self, request):
        key, sender = _key(request), self._sender()
        if key not in self._exchanges:
            self.misses.append(
                f"{request.method} {request.target} {request.body[:2000].decode(errors='replace')}"
            )
            return 400, JSON, json.dumps({"error": f"not in {self.path.name}: {self.misses[-1]}"}).encode()
        # What a shared object asks only once falls to whichever test runs first.
        replies = self._exchanges[key].get(sender) or next(iter(self._exchanges[key].values()))
        with self._lock:
            status, headers, body = replies[min(self._used[key, sender], len(replies) - 1)]
            self._used[key, sender] += 1
        return status, headers, body.encode()


def _key(request):
    return f"{request.method} {request.target} {hashlib.sha256(request.body).hexdigest()[:20]}"
