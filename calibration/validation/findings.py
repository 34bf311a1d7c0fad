"""What a calibration hands back."""

from dataclasses import dataclass, field

import pandas as pd

from abm.io.documents import Document
from calibration.data import Dataset
from calibration.fitting.by_totals import FittedTotals
from calibration.fitting.demand import DemandSlope
from calibration.fitting.problem import Solution
from calibration.job import Job
from calibration.validation.backtest import Backtest
from calibration.validation.size import SizeCheck
from calibration.validation.volume import VolumeBacktest


@dataclass(kw_only=True)
class Findings:
    job: Job
    dataset: Dataset
    tables: dict[str, pd.DataFrame]
    training_purchases: int
    scenario: Document | None
    notes: list[str]
    warnings: list[str] = field(default_factory=list)
    size: SizeCheck | None = None


@dataclass(kw_only=True)
class Calibrated(Findings):
    """One fitted market, and the evidence for it."""

    scenario: Document
    solution: Solution
    backtest: Backtest | None
    demand: dict[str, DemandSlope] = field(default_factory=dict)
    prices_supplied: bool = True


@dataclass(kw_only=True)
class CalibratedTotals(Findings):
    """A market fitted to all weeks of sales totals, and the backtest of one that saw the earlier weeks."""

    scenario: Document
    fitted: FittedTotals
    backtest: VolumeBacktest | None


@dataclass(kw_only=True)
class Compared(Findings):
    """Models ranked on the same held-out choices. The scenario, if any, is the winner's."""

    people: int
    held_out: int
