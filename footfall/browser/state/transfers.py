"""Files on their way in and out of the browser."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory, mkdtemp

import pandas as pd

from abm.io.tables.files import MAX_FILE_BYTES, MAX_UNZIPPED_BYTES
from abm.runtime.errors import InputError
from footfall.reports.output import Result, write_files

MOST_ZIPPED_FILES = 10_000
Files = Mapping[str, str | pd.DataFrame | Path]


class Uploads:
    """What one drop zone has received. Each drop gets a new folder that also holds the earlier files, so a
    missing table can follow its scenario, and a file of the same name never changes what is already open.
    """

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._refusal = scratch, ""
        self.folder, self._incoming = self._new_folder(), self._new_folder()

    def _new_folder(self) -> Path:
        return Path(mkdtemp(dir=self._scratch))

    def receive(self, name: str, size: int, offset: int, piece: bytes) -> None:
        plain = PureWindowsPath(name).name  # without folders, whichever slash they use
        if plain in ("", "..") or not plain.isprintable() or len(plain.encode()) > 200:
            self._refusal = f"{name[:80]!r} cannot be used as a file's name. Rename the file."
        elif max(size, offset + len(piece)) > MAX_FILE_BYTES:
            self._refusal = f"{plain} is over the limit of {MAX_FILE_BYTES:,} bytes. Export a part of it."
        else:
            try:
                with (self._incoming / plain).open("ab" if offset else "wb") as file:
                    file.write(piece)
            except OSError as error:
                self._refusal = f"{plain} cannot be stored: {error.strerror}."

    def finish(self) -> list[Path]:
        """The files of this drop, with archives unpacked."""
        folder, self._incoming = self._incoming, self._new_folder()
        refusal, self._refusal = self._refusal, ""
        if refusal:
            raise InputError(refusal)
        for archive in [path for path in folder.iterdir() if path.suffix.lower() == ".zip"]:
            _unpack(archive)
        arrived = _files(folder)
        for earlier in _files(self.folder):
            if not (link := folder / earlier.relative_to(self.folder)).exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.hardlink_to(earlier)
        self.folder = folder
        return arrived


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())


def _unpack(path: Path) -> None:
    """`extractall` keeps every member inside the folder, and makes no links."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MOST_ZIPPED_FILES or sum(m.file_size for m in members) > MAX_UNZIPPED_BYTES:
                limit = f"{MOST_ZIPPED_FILES:,} files and {MAX_UNZIPPED_BYTES:,} bytes"
                raise InputError(f"{path.name} may hold {limit} at most. Upload its files themselves.")
            archive.extractall(path.parent)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path.name} cannot be unpacked: {error}") from None
    path.unlink()


def zipped(files: Files) -> bytes:
    content = io.BytesIO()
    with TemporaryDirectory() as folder, zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        write_files(files, Path(folder))
        for name in files:
            archive.write(Path(folder, name), name)
    return content.getvalue()


def zipped_tables(result: Result) -> bytes:
    return zipped({f"{Path(name).name}.csv": table for name, table in result.tables().items()})
