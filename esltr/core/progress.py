"""How long work tells of its progress without printing. The CLI listens; by default nobody does."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

type Advance = Callable[[float], None]


class Listener:
    """Hears of tasks and notes, and ignores them. Subclass it to show them."""

    @contextmanager
    def task(self, description: str, total: float | None) -> Iterator[Advance]:
        yield lambda amount: None

    def note(self, text: str) -> None:
        pass


_listeners = [Listener()]


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of all threads to `listener` inside this block."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def task(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """A piece of work that may take a while. It yields a function to call with each amount done."""
    return _listeners[-1].task(description, total)


def note(text: str) -> None:
    """One line that a person should see even when the output is piped."""
    _listeners[-1].note(text)
