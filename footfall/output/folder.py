"""The rules of a result folder: one writer, nothing overwritten unasked, and never half finished."""

import errno
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from abm.errors import InputError
from footfall.output.manifest import MANIFEST, Provenance, json_text, read_manifest

WORK = ".footfall"


@dataclass
class ResultFolder:
    """A folder that this run alone may write to."""

    path: Path
    provenance: Provenance

    @property
    def checkpoints(self) -> Path:
        """What is saved here outlives the run, and is there again when the same work is resumed."""
        return self.path / WORK / "checkpoints"

    def publish(self, write: Callable[[Path], dict[str, Any]]) -> None:
        """Let `write` fill a draft folder, then move its files in. It returns entries for the manifest."""
        draft = self.path / WORK / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            contents = write(draft)
            names = sorted(file.relative_to(draft).as_posix() for file in draft.rglob("*") if file.is_file())
            self._spare_inputs(names)
            manifest = self.provenance.manifest(files=names, **contents)
            (draft / MANIFEST).write_text(json_text(manifest), encoding="utf-8")
            self._remove_earlier_result()
            for name in [*names, MANIFEST]:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).replace(self.path / name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _spare_inputs(self, names: list[str]) -> None:
        inputs = {source.get("path") for source in self.provenance.inputs}
        for name in names:
            if str((self.path / name).resolve()) in inputs:
                raise InputError(
                    f"Writing to {self.path} would destroy {name}, which this result is made from. "
                    "Choose another folder."
                )

    def _remove_earlier_result(self) -> None:
        """Only what the earlier manifest lists goes."""
        earlier = self._earlier_manifest().get("files", [])
        (self.path / MANIFEST).unlink(missing_ok=True)
        for file in ((self.path / name).resolve() for name in earlier):
            if file.is_relative_to(self.path.resolve()):
                file.unlink(missing_ok=True)

    def _earlier_manifest(self) -> dict[str, Any]:
        try:
            return read_manifest(self.path)
        except InputError:
            return {}

    def _has_checkpoints(self) -> bool:
        return any(file.is_file() for file in self.checkpoints.rglob("*"))

    def _is_empty(self) -> bool:
        return all(entry.name == WORK for entry in self.path.iterdir()) and not self._has_checkpoints()

    def _start(self, resume: bool, overwrite: bool) -> None:
        self._spare_inputs(self._earlier_manifest().get("files", []))
        record = self.path / WORK / "fingerprint"
        finished = self._earlier_manifest().get("fingerprint")
        earlier = record.read_text(encoding="ascii") if record.is_file() else finished
        if not (resume and earlier and earlier == self.provenance.fingerprint):
            if not overwrite and not self._is_empty():
                raise InputError(_refusal(self.path, resume, bool(earlier), bool(finished)))
            shutil.rmtree(self.checkpoints, ignore_errors=True)
            record.unlink(missing_ok=True)
        if not record.is_file():
            record.write_text(self.provenance.fingerprint, encoding="ascii")
        self.checkpoints.mkdir(exist_ok=True)

    def _tidy(self) -> None:
        if not self._has_checkpoints():
            shutil.rmtree(self.path / WORK, ignore_errors=True)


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
            cleanup.enter_context(FileLock(work / "lock", timeout=0))
        except Timeout:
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
