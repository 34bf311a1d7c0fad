"""Long work reports how far it is; the command or the app decides how to show that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    task: str
    done: int
    total: int
    loss: float | None = None  # the best so far, when the task is a search


Listener = Callable[[Progress], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send progress to `listener`, which may raise to cancel the work. None silences inner work."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(task: str, done: int, total: int, loss: float | None = None) -> None:
    if listener := _listener.get():
        listener(Progress(task, done, total, loss))
