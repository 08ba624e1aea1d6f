"""Atomic writes, content hashes, and the files that ship with esltr."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

type Json = dict[str, Any]


@contextmanager
def replacing(path: Path, private: bool = True) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only if the block ends well.

    Most outputs hold what searchers typed, so only the owner may read a file unless it is not `private`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(4).hex()}.{path.name}")
    try:
        draft.touch(0o600 if private else 0o666)
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str, private: bool = True) -> None:
    with replacing(path, private) as draft:
        draft.write_text(text, encoding="utf-8")


def to_json(value: object, option: int = 0) -> bytes:
    """JSON for plain values, dataclasses, numpy values, paths and settings."""
    option |= orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(value, default=_plain, option=option)


def write_json(path: Path, value: object, private: bool = True) -> None:
    write_text(path, to_json(value, orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode(), private)


def digest(*values: object) -> str:
    """A short name for these values, the same on every machine."""
    return hashlib.sha256(to_json(values, orjson.OPT_SORT_KEYS)).hexdigest()[:12]


def shipped(folder: str) -> Path:
    """`featuresets` or `docker`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def _plain(value: Any) -> object:
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    raise TypeError(f"{type(value).__name__} has no JSON form")
