"""What a fit to weekly totals hands on."""

from dataclasses import dataclass

from calibration.data.shelf_history import Array, WeeklyShelf
from calibration.fitting.totals.model import CarryOver, Parameters
from calibration.fitting.totals.variances import Noise, Paths


@dataclass(frozen=True)
class TotalsEstimate:
    """The market at the end of its history."""

    parameters: Parameters
    usual: Array  # product × store: weekly units at reference prices, before season and shocks
    season: Array  # weights of `season_columns`, with week 0 the history's first


@dataclass(frozen=True)
class TotalsFit:
    estimate: TotalsEstimate
    draws: list[TotalsEstimate]  # from the joint posterior: any answer's interval is its range over these
    noise: Noise
    product_paths: Paths
    level_path: Paths  # without the holidays
    holidays: Array  # the log of a factor for each of the next 52 weeks
    shelf: WeeklyShelf
    memory: CarryOver
    whole_units: bool
    rounds: int
    converged: bool
