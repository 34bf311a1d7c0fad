"""What every command of the API does around its own work."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

from abm.runtime.errors import InputError
from abm.runtime.executor import using
from footfall.reports.output.folder import ResultFolder, claim_folder
from footfall.reports.output.manifest import Provenance, is_finished
from footfall.reports.output.result import Result
from footfall.reports.output.saved import load_result

AnyResult = TypeVar("AnyResult", bound=Result)


def perform(
    command: str,
    work: Callable[[Path | None], AnyResult],
    *,
    settings: Any,
    seed: int | None = None,
    **options: Any,
) -> AnyResult:
    """`perform_in` for work that needs only the checkpoint directory, or None, and is reopened as saved.

    `settings` (schemas, dicts, lists) holds all that decides the result, after overrides; the Paths and
    DataFrames in it are hashed. The command that calls this must be decorated with `noting_inputs()`.
    """
    provenance = Provenance.of(command, settings, seed)
    return perform_in(provenance, lambda folder: work(folder.checkpoints if folder else None), **options)


def perform_in(
    provenance: Provenance,
    work: Callable[[ResultFolder | None], AnyResult],
    reopen: Callable[[Path], Any] = load_result,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> AnyResult:
    """Claim `out`, call `work` on the chosen workers, and save its result. Without `out`, write nothing.

    To resume finished work is to `reopen` it, which gives None if there is more to do after all.
    """
    path = None if out is None else Path(out).expanduser()
    if resume:
        if path is None:
            raise InputError("To resume, name the folder of the earlier run with -o (`out` in Python).")
        if is_finished(path, provenance) and (finished := reopen(path)):
            finished.notice = f"This work was already finished, so {path} is left as it is."
            return finished
    claim = claim_folder(path, provenance, resume=resume, overwrite=overwrite) if path else nullcontext()
    with using(workers, scheduler), claim as folder:
        result = work(folder)
        result.provenance = provenance
        if folder:
            result.save(folder)
    return result
