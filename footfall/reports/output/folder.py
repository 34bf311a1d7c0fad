"""The rules of a result folder: one writer, nothing overwritten unasked, and never half finished."""

import errno
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from abm.io.swap import DISCARDED, DRAFT, JOURNAL, WORK, locked, settle, swap
from abm.runtime.errors import InputError
from abm.runtime.files import file_hash
from footfall.reports.output.manifest import (
    MANIFEST,
    REPORT,
    SUMMARY,
    Provenance,
    is_finished,
    json_text,
    manifest_if_any,
)
from footfall.reports.output.replacing import make_way, own_files

WAITING = f"{WORK}/waiting"
"""Where a new part of a result, such as a batch's job, stays while an earlier one has its place."""
FINGERPRINT_DIGITS = 16  # enough to tell one folder's runs apart, and short for Windows' limit on paths


@dataclass
class ResultFolder:
    """A folder that this run alone may write to."""

    path: Path
    provenance: Provenance
    waiting: list[str] = field(default_factory=list)
    """The parts under WAITING that are published with the result."""

    @cached_property
    def checkpoints(self) -> Path:
        """What is saved here outlives the run, and is there again when the same work is resumed.

        Other work has another place, so that starting it loses nothing. Footfall 0.1.0 had one place, and
        named the work in a file beside it.
        """
        work, fingerprint = self.path / WORK, self.provenance.fingerprint
        if (work / "fingerprint").is_file() and (work / "fingerprint").read_bytes() == fingerprint.encode():
            return work / "checkpoints"
        return work / f"checkpoints-{fingerprint[:FINGERPRINT_DIGITS]}"

    def check(self, parts: Iterable[str] = (".",)) -> None:
        """Refuse now what is sure to stop a result from being saved in these subfolders."""
        names = [Path(part, name).as_posix() for part in parts for name in (MANIFEST, SUMMARY, REPORT)]
        make_way(self.path, names, self.provenance.spared)

    def save_part(self, part: str, save: Callable[[Path], object]) -> None:
        """Save a result in a subfolder. If that holds one, it stays until the whole is published."""
        if manifest_if_any(self.path / part):
            shutil.rmtree(self.path / WAITING / part, ignore_errors=True)
            save(self.path / WAITING / part)
            self.waiting.append(part)
        else:
            save(self.path / part)

    def publish(self, write: Callable[[Path], dict[str, Any]]) -> Path | None:
        """Let `write` fill a draft folder and return entries for the manifest, then swap the files in.

        An earlier result without hashes may have been edited, so it moves to the folder that is returned.
        """
        try:
            arriving = self._draft(write)
            leaving = make_way(self.path, arriving, self.provenance.spared)
            aside = next(name for name in _aside_names() if not (self.path / name).exists())
            # Manifests leave first and arrive last, so that a folder which has one is whole.
            places = {
                name: f"{DISCARDED if leaving[name] else aside}/{name}"
                for name in reversed(_manifests_last(leaving))
            }
            self._swap(places, {name: arriving[name] for name in _manifests_last(arriving)})
        finally:
            with suppress(OSError):  # the next command to open the folder tries again
                settle(self.path)
        for outdated in {self.path / WAITING, *self._all_checkpoints()} - {self.checkpoints}:
            shutil.rmtree(outdated, ignore_errors=True)
        return None if all(leaving.values()) else self.path / aside

    def _draft(self, write: Callable[[Path], dict[str, Any]]) -> dict[str, str]:
        """The hash of each file that the result has."""
        draft = self.path / DRAFT
        draft.mkdir()
        contents = write(draft)
        for part in self.waiting:
            (draft / part).mkdir(parents=True)
            for name in [*own_files(self.path / WAITING / part), MANIFEST]:  # copytree would hide a full disk
                shutil.copyfile(self.path / WAITING / part / name, draft / part / name)
        names = sorted(file.relative_to(draft) for file in draft.rglob("*") if file.is_file())
        hashes = {name.as_posix(): file_hash(draft / name) for name in names if WORK not in name.parts}
        manifest = self.provenance.manifest(files=list(hashes), sha256=hashes, **contents)
        (draft / MANIFEST).write_text(json_text(manifest), encoding="utf-8")
        return hashes | {MANIFEST: file_hash(draft / MANIFEST)}

    def _swap(self, leaving: dict[str, str], arriving: dict[str, str]) -> None:
        try:
            swap(self.path, leaving, arriving)
        except OSError as error:
            if is_disk_full(error):
                raise
            raise InputError(
                f"Cannot move {error.filename or 'a file'}: {error.strerror or error}. "
                f"{self.path} keeps what it had. "
                "If the file is open in another program, close it, then repeat the command."
            ) from error

    def _all_checkpoints(self) -> list[Path]:
        return list((self.path / WORK).glob("checkpoints*"))

    def _has_checkpoints(self) -> bool:
        return any(map(_holds_files, self._all_checkpoints()))

    def _start(self, resume: bool, overwrite: bool) -> None:
        settle(self.path)
        goes_on = resume and (self.checkpoints.is_dir() or is_finished(self.path, self.provenance))
        finished, started = bool(manifest_if_any(self.path)), self._has_checkpoints()
        is_empty = not started and all(entry.name == WORK for entry in self.path.iterdir())
        if not (goes_on or overwrite or is_empty):
            raise InputError(_refusal(self.path, resume, started or finished, finished))
        self.check()
        if not goes_on:
            shutil.rmtree(self.checkpoints, ignore_errors=True)
        self.checkpoints.mkdir(exist_ok=True)

    def _tidy(self) -> None:
        if not _holds_files(self.checkpoints):
            shutil.rmtree(self.checkpoints, ignore_errors=True)
        if not (self._has_checkpoints() or (self.path / JOURNAL).exists()):
            shutil.rmtree(self.path / WORK, ignore_errors=True)


def _holds_files(folder: Path) -> bool:
    return any(file.is_file() for file in folder.rglob("*"))


def _manifests_last(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (name == MANIFEST, Path(name).name == MANIFEST))


def _aside_names() -> Iterator[str]:
    yield "earlier-result"
    yield from (f"earlier-result-{number}" for number in count(2))


def _refusal(path: Path, resume: bool, started: bool, finished: bool) -> str:
    if not started:
        problem = f"{path} already holds other files."
    elif resume:
        problem = f"Cannot resume {path}: the settings, the inputs or Footfall's version have changed."
    elif finished:
        problem = f"{path} already holds a result."
    else:
        problem = f"{path} holds unfinished work, which --resume continues."
    return f"{problem} Choose another folder with -o, or pass --overwrite to write there anyway."


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def claim_folder(
    path: str | Path, provenance: Provenance, *, resume: bool = False, overwrite: bool = False
) -> Iterator[ResultFolder]:
    """Take `path` before the work starts. A run that fails with nothing to resume leaves no trace."""
    folder = ResultFolder(Path(path).expanduser(), provenance)
    work = folder.path / WORK
    with ExitStack() as cleanup:
        try:
            for parent in reversed(work.parents):
                if not parent.exists():
                    cleanup.callback(_remove_if_empty, parent)
            work.mkdir(parents=True, exist_ok=True)
            cleanup.enter_context(locked(folder.path))
        except TimeoutError:
            raise InputError(f"Another run is writing to {path}. Wait, or choose another folder.") from None
        except OSError as error:
            if is_disk_full(error):
                raise
            raise InputError(f"Cannot write to {path}: {error.strerror}. Choose another folder.") from error
        cleanup.callback(folder._tidy)
        try:
            folder._start(resume, overwrite)
            yield folder
        except OSError as error:
            if not is_disk_full(error):
                raise
            advice = f"The disk is full, so {path} is not finished. Free some space, then use --resume."
            raise OSError(error.errno, advice) from error
