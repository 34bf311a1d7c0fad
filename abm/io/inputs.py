"""Which files and folders a command was given, so that saving its result spares them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from abm.io.swap import mend

RESULT_DEPTH = 3  # a batch keeps its deepest files at jobs/NAME/FILE

_noted: ContextVar[set[Path] | None] = ContextVar("inputs", default=None)


def noted_inputs() -> set[Path]:
    """The inputs of the command at hand. The set grows as the command goes on."""
    noted = _noted.get()
    return set() if noted is None else noted


@contextmanager
def noting_inputs() -> Iterator[None]:
    """Decorates a command. One that runs inside another shares its inputs."""
    token = _noted.set(noted_inputs())
    try:
        yield
    finally:
        _noted.reset(token)


def take_input(path: Path) -> Path:
    """Note `path`, and make whole the result that it is part of, if a run was killed while replacing that."""
    absolute = path.absolute()
    noted_inputs().add(absolute)
    for folder in (absolute, *absolute.parents[:RESULT_DEPTH]):
        mend(folder)
    return path
