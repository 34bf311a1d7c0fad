"""One job on its dataset, alone or in a batch."""

from pathlib import Path

from calibration.calibrate import calibrate
from calibration.data import Dataset
from calibration.job import Job
from calibration.validation.findings import Compared
from footfall.reports.calibration.models import ModelComparison
from footfall.reports.calibration.result import Calibration
from footfall.reports.output import Result


def fit_job(dataset: Dataset, job: Job, checkpoints: Path | None) -> Result:
    """It may run on another machine, so it reads no file that `job.data` names."""
    found = calibrate(dataset, job, checkpoints)
    return ModelComparison.of(found) if isinstance(found, Compared) else Calibration.of(found)
