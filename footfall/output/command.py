"""What every command of the API does around its own work."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

from abm.errors import InputError
from abm.executor import using
from footfall.output.folder import claim_folder
from footfall.output.manifest import Hashes, Provenance
from footfall.output.result import Result

AnyResult = TypeVar("AnyResult", bound=Result)


def perform(
    command: str,
    work: Callable[[Path | None], AnyResult],
    *,
    settings: Any,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    hashes: Hashes | None = None,
) -> AnyResult:
    """Claim `out`, call `work` on the chosen workers, and save its result. Without `out`, write nothing.

    `work` gets the checkpoint directory, or None. `settings` (schemas, dicts, lists) holds all that decides
    the result, after overrides; the Paths and DataFrames in it are hashed.
    """
    if resume and out is None:
        raise InputError("To resume, name the folder of the earlier run with -o (`out` in Python).")
    provenance = Provenance.of(command, settings, seed, hashes)
    claim = (
        nullcontext() if out is None else claim_folder(out, provenance, resume=resume, overwrite=overwrite)
    )
    with claim as folder:
        with using(workers, scheduler):
            result = work(folder.checkpoints if folder else None)
        result.provenance = provenance
        if folder:
            result.save(folder)
    return result
