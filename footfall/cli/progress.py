"""Progress on standard error: bars on a terminal, and occasional plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from abm.runtime.progress import Listener, Progress, listening

SECONDS_BETWEEN_LINES = 5.0


def _loss(update: Progress) -> str:
    return "" if update.loss is None else f"best loss {update.loss:.4f}"


def _line_writer(console: Console) -> Listener:
    last_written: dict[str, float] = {}

    def write(update: Progress) -> None:
        now, finished = time.monotonic(), update.done >= update.total
        last = last_written.get(update.task)
        if finished or last is None or now - last >= SECONDS_BETWEEN_LINES:
            last_written[update.task] = now
            console.out(f"{update.task}: {update.done:,} of {update.total:,} {_loss(update)}".rstrip())

    return write


@contextmanager
def showing_progress(console: Console) -> Iterator[None]:
    if not console.is_terminal:
        with listening(_line_writer(console)):
            yield
        return
    display = bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[loss]}"),
        console=console,
        transient=True,
    )
    waiting = display.add_task("Working", total=None, loss="")
    tasks: dict[str, bars.TaskID] = {}

    def draw(update: Progress) -> None:
        if update.task not in tasks:
            tasks[update.task] = display.add_task(update.task, loss="")
        running = update.done < update.total
        display.update(
            tasks[update.task], completed=update.done, total=update.total, loss=_loss(update), visible=running
        )
        display.update(waiting, visible=not running)

    with display, listening(draw):
        yield
