"""`footfall.init`: files to start from."""

from itertools import count
from pathlib import Path

import pandas as pd

from abm.io.documents import Overrides, override, validate
from abm.runtime.errors import InputError
from abm.runtime.files import write_atomically
from footfall.api.command import is_yaml
from footfall.examples import examples_folder
from footfall.reports.init import DraftedJob, Examples


def init(
    table: str | Path | None = None, *, out: str | Path = ".", overrides: Overrides = ()
) -> Examples | DraftedJob:
    """Copy the examples into the folder `out`, or write there a job for `table`. Nothing is overwritten.

    For a table, `out` may name the job's file, and `overrides` say how to read it: `data.date_order=dmy`.
    """
    target = Path(out).expanduser()
    if table is not None:
        return _draft(Path(table).expanduser(), target, overrides)
    if overrides:
        raise InputError("--set says how to read a table. Name one: footfall init TABLE.")
    folder = examples_folder()
    names = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    copied = [_create(target / name, (folder / name).read_bytes()) for name in names]
    files = pd.DataFrame({"file": names, "copied": copied})
    return Examples(title="The examples", files=files, directory=target)


def _draft(table: Path, out: Path, overrides: Overrides) -> DraftedJob:
    from calibration.data import DataSpec, draft_job

    document = override({"data": {"transactions": table}}, overrides)
    if document.keys() != {"data"}:
        raise InputError("--set: `init` takes keys of `data` alone, such as data.date_order=dmy.")
    settings = validate(DataSpec, document["data"], "--set data").model_dump(
        mode="json", exclude_unset=True, exclude={"transactions"}
    )
    job = out if is_yaml(out) else out / "job.yaml"
    draft = draft_job(table, job.parent, **settings)
    names = (job if number == 1 else job.with_stem(f"{job.stem}_{number}") for number in count(1))
    job = next(name for name in names if _create(name, draft.text))
    return DraftedJob(
        title=f"Wrote {job}, a job for {table.name}",
        job=job,
        columns=pd.DataFrame(draft.matched.items(), columns=["our_name", "your_column"]),
        to_do=draft.to_do,
        notes=draft.notes,
    )


def _create(path: Path, content: str | bytes) -> bool:
    """False if something is already there."""
    if path.exists() or path.is_symlink():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"Cannot write to {path.parent}: {error.strerror}. Choose another folder.") from None
    return True
