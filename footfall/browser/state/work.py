"""Background work: one job at a time, in order, with progress and a way to cancel."""

import logging
import math
import os
import re
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import monotonic

from abm.runtime.errors import InputError
from abm.runtime.progress import Progress, listening

REDRAW_SECONDS = 0.15


class FieldError(InputError):
    """A mistake that belongs beside the field `name`."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def number(name: str, text: str, low: float, high: float, whole: bool = False) -> float:
    """What was typed into the field `name`."""
    try:
        value = float(text.replace("−", "-").replace("%", ""))
    except ValueError:
        value = math.nan
    if not low <= value <= high or (whole and value % 1):
        raise FieldError(name, f"Give a {'whole ' * whole}number from {low:,.0f} to {high:,.0f}.")
    return value


class Work:
    """The base of a view's state. Jobs share one thread, so what only they change needs no lock."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.listeners: list[Callable[[], None]] = []
        self.doing = ""
        """What the running job is called; empty if there is none, or if it is too quick to mention."""
        self.progress: Progress | None = None
        self.errors: dict[str, str] = {}
        """A message for each control whose latest job failed."""
        self.download: tuple[str, bytes] | None = None
        """A file's name and content, until the browser has saved it."""
        self._thread = ThreadPoolExecutor(1, "footfall-app")
        self._cancellations, self._drawn = 0, 0.0

    def submit(self, control: str, job: Callable[[], object], doing: str = "") -> None:
        with suppress(RuntimeError):  # the tab has closed
            self._thread.submit(self._run, control, job, doing, self._cancellations)

    def _run(self, control: str, job: Callable[[], object], doing: str, cancellations: int) -> None:
        def listen(progress: Progress) -> None:
            if cancellations != self._cancellations:
                raise CancelledError
            self.note(progress)
            if monotonic() - self._drawn > REDRAW_SECONDS:
                self.changed()

        if cancellations != self._cancellations:
            return
        self.errors.pop(control, None)
        self.doing, self._drawn = doing, monotonic()
        try:
            if doing:
                self.changed()
            with listening(listen):
                job()
        except CancelledError:
            pass
        except FieldError as error:
            self.errors[error.name] = str(error)
        except (InputError, OSError) as error:
            # Uploads go by the names that the user knows.
            self.errors[control] = re.sub(re.escape(f"{self.scratch}{os.sep}") + r"\w+.", "", str(error))
        except Exception as error:
            logging.getLogger("footfall").exception("A job of the app failed.")
            self.errors[control] = f"Footfall failed with {error!r}. The terminal has the details."
        self.doing, self.progress = "", None
        self.changed()

    def note(self, progress: Progress) -> None:
        self.progress = progress

    def changed(self) -> None:
        for listener in list(self.listeners):
            listener()
        self._drawn = monotonic()

    def cancel(self) -> None:
        """Drop the waiting jobs, and stop the running one when it next reports progress."""
        self._cancellations += 1

    def offer(self, name: str, make: Callable[[], bytes]) -> None:
        self.submit("download", lambda: setattr(self, "download", (name, make())), f"Preparing {name}")

    def downloaded(self) -> None:
        self.download = None
        self.changed()

    def wait(self) -> None:
        """Until the jobs submitted so far are done."""
        self._thread.submit(int).result()

    def close(self) -> None:
        self.cancel()
        self._thread.shutdown(wait=False)
