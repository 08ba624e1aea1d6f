"""The gateway's secret."""

import os
import secrets
from hashlib import blake2b
from pathlib import Path

from filelock import FileLock

from esltr.core import progress
from esltr.core.errors import InputError
from esltr.core.files import write_text
from esltr.experiment.keys import Keys

SHORTEST_SECRET = 16


def load_keys(file: Path) -> Keys:
    """The keys from ESLTR_SECRET, or else from `file`, which is made on first use for its owner alone."""
    if not (secret := os.getenv("ESLTR_SECRET")):
        secret = _stored(file)
    if len(secret := secret.strip()) < SHORTEST_SECRET:
        where = "ESLTR_SECRET" if os.getenv("ESLTR_SECRET") else file
        raise InputError(f"the secret should have at least {SHORTEST_SECRET} characters", where)
    return Keys(blake2b(os.fsencode(secret), digest_size=32).digest())


def _stored(file: Path) -> str:
    if not file.exists():
        secret = secrets.token_hex(32)
        try:
            with FileLock(file.with_suffix(".lock")):
                if not file.exists():
                    write_text(file, secret)
        except OSError as error:
            progress.note(
                f"Cannot write {file} ({error.strerror}), so sessions keep their groups only until a restart"
            )
            return secret
    return file.read_text(errors="replace")
