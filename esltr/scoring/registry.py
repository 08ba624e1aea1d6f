"""The workspace's models, and which of them is promoted."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from esltr.core.errors import InputError
from esltr.core.files import Json, replacing
from esltr.core.workspace import read_record, write_record
from esltr.scoring.model import PREFIX, Model

MEMORY = "memory.sqlite"


@dataclass
class State:
    trained: str | None = None
    """The model that `train` or `import` gave last."""
    promoted: list[str] = field(default_factory=list)
    """The promoted model last, and before it those that a rollback returns to."""
    withdrawn: list[str] = field(default_factory=list)
    """Models that lost or were rolled back. They are promoted only when asked for by name."""
    rolled_back: bool = False
    """Whether there has been a rollback since a model was last promoted."""


class Registry:
    """A folder for each model, with `model.json` and a record of each thing learnt of it."""

    def __init__(self, folder: Path):
        self.folder = folder

    def names(self) -> list[str]:
        """Oldest first."""
        return sorted((file.parent.name for file in self.folder.glob("*/model.json")), key=self.made)

    def made(self, name: str, topic: str = "model") -> datetime:
        return datetime.fromtimestamp((self.folder / name / f"{topic}.json").stat().st_mtime, UTC)

    def load(self, name: str) -> Model:
        if not (record := self.read(name, "model")):
            raise InputError(f"no model '{name}' here. `esltr model list` shows those there are", self.folder)
        return Model.from_record(record, self.folder / name / MEMORY)

    def add(self, model: Model, **records: Json) -> None:
        """The model's own file goes last, so that a model is there whole or not at all."""
        if model.memory:
            with replacing(self.folder / model.name / MEMORY) as draft:
                draft.write_bytes(model.memory.content)
        for topic, record in {**records, "model": model.to_record()}.items():
            self.write(model.name, topic, record)
        with self._changing() as state:
            state.trained = model.name

    def read(self, name: str, topic: str) -> Json | None:
        ours = re.fullmatch(f"{PREFIX}[0-9a-f]+", name)
        return read_record(self.folder / name / f"{topic}.json") if ours else None

    def write(self, name: str, topic: str, record: Json) -> None:
        write_record(self.folder / name / f"{topic}.json", record)

    @property
    def state(self) -> State:
        return State(**read_record(self.folder / "state.json") or {})

    @property
    def promoted(self) -> str | None:
        return next(reversed(self.state.promoted), None)

    def promoted_model(self) -> Model:
        if not self.promoted:
            raise InputError(
                "no model is promoted yet. Run `esltr run`, or `esltr deploy` after `esltr train`"
            )
        return self.load(self.promoted)

    def candidate(self) -> str:
        """The model that commands take when none is named: the newest, unless it was withdrawn."""
        state = self.state
        name = self.promoted if state.trained in (None, *state.withdrawn) else state.trained
        if not (name := name or state.trained):
            raise InputError("there is no model yet. `esltr run` trains one")
        return name

    def promote(self, name: str) -> None:
        with self._changing() as state:
            state.promoted = [*_without(state.promoted, name), name]
            state.withdrawn, state.rolled_back = _without(state.withdrawn, name), False

    def withdraw(self, name: str) -> None:
        with self._changing() as state:
            state.rolled_back |= state.promoted[-1:] == [name]
            state.promoted = _without(state.promoted, name)
            state.withdrawn = [*_without(state.withdrawn, name), name]

    def delete(self, name: str, uninstall: Callable[[], None]) -> None:
        """`uninstall` runs under the lock, so that no other process promotes the model meanwhile."""
        with self._changing() as state:
            if state.promoted[-1:] == [name]:
                raise InputError(f"{name} is promoted, so it cannot be deleted. Promote another model first")
            uninstall()
            state.promoted = _without(state.promoted, name)
            state.trained = None if state.trained == name else state.trained
        if self.read(name, "model"):
            (self.folder / name / "model.json").unlink()
            shutil.rmtree(self.folder / name)

    @contextmanager
    def _changing(self) -> Iterator[State]:
        with FileLock(self.folder / ".lock"):
            state = self.state
            yield state
            write_record(self.folder / "state.json", asdict(state))


def _without(names: list[str], name: str) -> list[str]:
    return [each for each in names if each != name]
