"""Keyed hashes, which give sessions their groups and names, drafts their coins, and searches signed ids."""

import hmac
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import count


@dataclass(frozen=True)
class Keys:
    key: bytes = field(repr=False)

    def hash(self, purpose: bytes, data: bytes) -> bytes:
        return blake2b(data, key=self.key, person=purpose, digest_size=16).digest()

    def sign(self, search: str, seconds: float) -> str:
        """An id for the browser: the search's key in the log, the time when it expires, and a signature."""
        return self._signed(f"{search}.{int(time.time() + seconds):x}")

    def verify(self, signed: str) -> tuple[str, bool] | None:
        """The search's key and whether its id has expired; None for an id that was not signed here."""
        claim = signed.rpartition(".")[0]
        if not (signed.isascii() and hmac.compare_digest(self._signed(claim), signed)):
            return None
        search, _, expiry = claim.partition(".")
        return search, int(expiry, 16) < time.time()

    def _signed(self, claim: str) -> str:
        return f"{claim}.{self.hash(b'signature', claim.encode()).hex()}"


def coins(seed: bytes) -> Iterator[int]:
    """Fair coins without end, the same for the same seed."""
    for block in count():
        bits = int.from_bytes(blake2b(b"%d" % block, key=seed, digest_size=8).digest())
        for place in range(64):
            yield bits >> place & 1
