"""Hashing a file, and writing one so that a crash or a full disk leaves the old one whole."""

import hashlib
import os
from pathlib import Path
from uuid import uuid4


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_unchanged(path: Path, sha256: str) -> bool:
    """Whether `path` is still the plain file that had this hash."""
    return path.is_file() and not path.is_symlink() and file_hash(path) == sha256


def write_atomically(path: Path, content: str | bytes) -> None:
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
