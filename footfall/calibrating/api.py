"""`footfall.calibrate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from abm.documents import Overrides, load_document, name_of, parse_overrides
from abm.errors import blame
from calibration.calibrate import calibrate_dataset
from calibration.data import load_dataset
from calibration.job import Job
from footfall.calibrating.result import Calibration
from footfall.output import perform

JobSource = str | Path | pd.DataFrame | Mapping[str, Any] | Job


def load_job(source: JobSource, overrides: Overrides = (), seed: int | None = None) -> Job:
    """A job from its file or mapping. A bare table of transactions gets the default job."""
    is_file = isinstance(source, str | Path)
    if isinstance(source, pd.DataFrame) or (
        is_file and Path(str(source)).suffix.lower() not in (".yaml", ".yml")
    ):
        source = {"data": {"transactions": source}}
    return load_document(Job, source, parse_overrides(overrides) | ({} if seed is None else {"seed": seed}))


def calibrate(
    job: JobSource,
    *,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overrides: Overrides = (),
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Calibration:
    """Fit a market to a transaction log, and score it on purchases that the fit has not seen."""
    spec = load_job(job, overrides, seed)

    def work(checkpoints: Path | None) -> Calibration:
        dataset = load_dataset(spec.data)
        with blame(name_of(job, "The job")):
            return Calibration.of(calibrate_dataset(dataset, spec, checkpoints))

    return perform(
        "calibrate",
        work,
        settings=spec,
        seed=spec.seed,
        workers=workers,
        scheduler=scheduler,
        out=out,
        resume=resume,
        overwrite=overwrite,
    )
