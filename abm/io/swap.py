"""Exchanging some files of a folder for others, all or none.

No system renames several files at once, so the moves are first written to a journal. The last move completes
the swap. Whoever finds the journal of a swap that was cut off before that undoes it.
"""

import json
import os
import shutil
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from abm.runtime.errors import InputError
from abm.runtime.files import is_unchanged, write_atomically

WORK = ".footfall"
DRAFT = f"{WORK}/draft"
DISCARDED = f"{WORK}/discarded"
JOURNAL = f"{WORK}/swap.json"


def locked(folder: Path) -> AbstractContextManager[Any]:
    """Raises TimeoutError on entry if another run is writing to `folder`."""
    from filelock import FileLock  # it imports asyncio, which a command that only reads can do without

    return FileLock(folder / WORK / "lock", timeout=0)


def is_within(folder: Path, name: str) -> bool:
    """Names come from stored files, which may say anything."""
    return (folder / name).parent.resolve().is_relative_to(folder.resolve())


def swap(folder: Path, leaving: dict[str, str], arriving: dict[str, str]) -> None:
    """Move files out and the draft's in, each in order. Hold the lock, and `settle` whatever happens.

    `leaving` gives each file's new place, and `arriving` each file's hash.
    """
    write_atomically(folder / JOURNAL, json.dumps([leaving, arriving]))
    for name, place in leaving.items():
        _move(folder / name, folder / place)
    for name in arriving:
        _move(folder / DRAFT / name, folder / name)


def settle(folder: Path) -> None:
    """Undo a swap that did not complete, and clear away what is left of any. Hold the lock."""
    journal = folder / JOURNAL
    if journal.is_file():
        leaving, arriving = _read(journal, folder)
        if any((folder / DRAFT / last).exists() for last in list(arriving)[-1:]):
            _undo(folder, leaving, arriving)
        journal.unlink()
    for scratch in (DRAFT, DISCARDED):
        shutil.rmtree(folder / scratch, ignore_errors=True)


def mend(folder: Path) -> None:
    """For readers: settle the swap of a run that was killed. One that is under way is left to finish."""
    if os.path.isfile(folder / JOURNAL):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        with suppress(TimeoutError), locked(folder):
            settle(folder)


def _read(journal: Path, folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    with suppress(ValueError, TypeError, AttributeError):
        leaving, arriving = json.loads(journal.read_bytes())
        names = [*leaving, *leaving.values(), *arriving, *(f"{DRAFT}/{name}" for name in arriving)]
        if all(is_within(folder, name) for name in names):
            return leaving, dict(arriving)
    raise InputError(f"{journal} is damaged, or was not written by Footfall. Delete it.")


def _undo(folder: Path, leaving: dict[str, str], arriving: dict[str, str]) -> None:
    """It may itself be cut off and repeated. What the user has put there in the meantime stays."""
    for name, sha256 in reversed(arriving.items()):
        if not (folder / DRAFT / name).exists() and is_unchanged(folder / name, sha256):
            _move(folder / name, folder / DRAFT / name)
    for name, place in reversed(leaving.items()):
        if os.path.lexists(folder / place) and not os.path.lexists(folder / name):
            _move(folder / place, folder / name)
    for name in [*leaving.values(), *arriving]:
        with suppress(OSError):  # only the subfolders that are now empty go
            os.removedirs((folder / name).parent)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
