"""One job on its dataset, alone or in a batch."""

from pathlib import Path

from calibration.calibrate import calibrate_dataset
from calibration.data import Dataset
from calibration.job import Job
from calibration.learners.comparison import compare_models, is_comparison
from footfall.reports.calibration.models import ModelComparison
from footfall.reports.calibration.result import Calibration
from footfall.reports.output import Result


def fit_job(dataset: Dataset, job: Job, checkpoints: Path | None) -> Result:
    """It may run on another machine, so it reads no file that `job.data` names."""
    if is_comparison(job, dataset):
        return ModelComparison.of(compare_models(dataset, job, checkpoints), dataset)
    return Calibration.of(calibrate_dataset(dataset, job, checkpoints))
