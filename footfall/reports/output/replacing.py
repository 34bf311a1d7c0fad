"""What a new result may replace: an earlier result's own files, if they are unedited and are not inputs."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from abm.io.swap import is_within
from abm.runtime.errors import InputError
from abm.runtime.files import is_unchanged
from footfall.reports.output.manifest import MANIFEST, manifest_if_any

ELSEWHERE = "choose another folder with -o"


def own_files(folder: Path) -> dict[str, str | None]:
    """The files that the result in `folder` still has, but for its manifest, and their hashes as written.

    Footfall 0.1.0 recorded no hashes. A result inside this one, as a batch's job is, owns its files itself.
    """
    manifest = manifest_if_any(folder)
    hashes = manifest.get("sha256", {})
    return {
        name: hashes.get(name)
        for name in manifest.get("files", [])
        if is_within(folder, name)
        and (folder / name).is_file()
        and not ("/" in name and (folder / name).with_name(MANIFEST).exists())
    }


def make_way(folder: Path, names: Collection[str], inputs: Iterable[Path]) -> dict[str, bool]:
    """The files that must leave for `names` to be written, and for each whether it is known to be unedited.

    Each manifest among `names` displaces the whole result that is now in its place.
    """
    hashes: dict[str, str | None] = {}
    leaving: dict[str, bool] = {}
    for manifest in (PurePosixPath(name) for name in names if PurePosixPath(name).name == MANIFEST):
        if earlier := manifest_if_any(folder / manifest.parent):
            files = own_files(folder / manifest.parent)
            hashes |= {str(manifest.parent / name): sha256 for name, sha256 in files.items()}
            leaving[str(manifest)] = "sha256" in earlier
    leaving |= {name: sha256 is not None for name, sha256 in hashes.items()}
    _spare_inputs(folder, [*leaving, *names], inputs)
    _spare_edits(folder, hashes)
    _spare_strangers(folder, [name for name in names if name not in leaving])
    return leaving


def _identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
    """They are the same through links, and in any spelling of a path."""
    found = set()
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            found.add((status.st_dev, status.st_ino))
    return found


def _spare_inputs(folder: Path, names: list[str], inputs: Iterable[Path]) -> None:
    given = _identities(inputs)
    for path in (folder / name for name in names):
        if path.exists() and (shared := given & _identities([path, path.parent])):
            what = (
                path.relative_to(folder) if shared & _identities([path]) else f"the result in {path.parent}"
            )
            raise InputError(
                f"Writing to {folder} would destroy {what}, which this result is made from. "
                f"{ELSEWHERE.capitalize()}."
            )


def _spare_edits(folder: Path, hashes: dict[str, str | None]) -> None:
    edited = [name for name, sha256 in hashes.items() if sha256 and not is_unchanged(folder / name, sha256)]
    if edited:
        raise InputError(
            f"Writing to {folder} would destroy your edits to {', '.join(edited)}. "
            f"Rename or delete what you edited, or {ELSEWHERE}."
        )


def _spare_strangers(folder: Path, names: list[str]) -> None:
    subfolders = {str(parent) for name in names for parent in PurePosixPath(name).parents}
    needed = [*names, *(name for name in subfolders if not (folder / name).is_dir())]
    if taken := sorted(name for name in needed if os.path.lexists(folder / name)):
        raise InputError(
            f"Writing to {folder} would destroy {', '.join(taken)}, which no earlier result there wrote. "
            f"Rename or delete what is in the way, or {ELSEWHERE}."
        )
