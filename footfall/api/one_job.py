"""One job on its dataset, alone or in a batch."""

from pathlib import Path

from abm.market import Market
from calibration.calibrate import calibrate
from calibration.data import Dataset
from calibration.job import Job
from calibration.validation.findings import CalibratedTotals, Compared
from footfall.reports.calibration.models import ModelComparison
from footfall.reports.calibration.result import Calibration
from footfall.reports.calibration.totals import TotalsCalibration
from footfall.reports.output import Result
from footfall.studies.elasticity import PriceQuestion, price_effects


def fit_job(dataset: Dataset, job: Job, checkpoints: Path | None) -> Result:
    """It may run on another machine, so it reads no file that `job.data` names."""
    found = calibrate(dataset, job, checkpoints)
    if isinstance(found, CalibratedTotals):
        effects = None
        if found.fitted.prices_move:
            effects = price_effects(Market(found.scenario), PriceQuestion(change=0.01))
        return TotalsCalibration.of_totals(found, effects)
    return ModelComparison.of(found) if isinstance(found, Compared) else Calibration.of(found)
