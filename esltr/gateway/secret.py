"""The gateway's secret."""

import os
import secrets
from hashlib import blake2b
from pathlib import Path

from filelock import FileLock

from esltr.core.errors import InputError
from esltr.core.files import write_text
from esltr.experiment.keys import Keys

SHORTEST_SECRET = 16


def load_keys(file: Path) -> Keys:
    """The keys from ESLTR_SECRET, or else from `file`, which is made on first use for its owner alone."""
    if not (secret := os.getenv("ESLTR_SECRET")):
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                write_text(file, secrets.token_hex(32))
        secret = file.read_text(errors="replace")
    if len(secret := secret.strip()) < SHORTEST_SECRET:
        where = "ESLTR_SECRET" if os.getenv("ESLTR_SECRET") else file
        raise InputError(f"the secret should have at least {SHORTEST_SECRET} characters", where)
    return Keys(blake2b(os.fsencode(secret), digest_size=32).digest())
