"""A job on sales totals: fit the earlier weeks, forecast the held-out ones, then fit all of them."""

from pathlib import Path

import numpy as np
import pandas as pd

from abm.runtime.errors import InputError
from calibration.data import Dataset
from calibration.data.weekly import WEEK, WeeklySales
from calibration.export.totals import totals_market
from calibration.fitting.by_totals import fit_totals
from calibration.job import Holdout, Job
from calibration.replay.panel import DEFAULT_FRACTION
from calibration.validation.findings import CalibratedTotals
from calibration.validation.totals import estimates, size_of_totals, totals_notes, totals_warnings
from calibration.validation.volume import backtest_volume

LEAST_WEEKS = 8


def calibrate_totals(dataset: Dataset, job: Job, checkpoints: Path | None) -> CalibratedTotals:
    sales = WeeklySales.of(dataset)
    markets = dataset.products[dataset.products["product"].isin(sales.products)].get("market")
    if markets is not None and markets.nunique() > 1:
        raise InputError("Sales totals are fitted one market at a time. Use `category: {market: NAME}`.")
    first_held_out = _first_held_out(sales, job.holdout)
    earlier = sales.during(slice(first_held_out))
    fitted = fit_totals(earlier, dataset.products, job, checkpoints)
    scenario, backtest = totals_market(fitted, job, dataset.numbers_weeks), None
    if first_held_out < len(sales.weeks):
        later = sales.with_zeros().during(slice(first_held_out, None))
        backtest = backtest_volume(scenario, earlier.with_zeros().rows(), later.rows())
        fitted = fit_totals(sales, dataset.products, job, None)
        scenario = totals_market(fitted, job, dataset.numbers_weeks)
    return CalibratedTotals(
        job=job,
        dataset=dataset,
        tables=estimates(fitted),
        training_purchases=round(np.nansum(earlier.units)),
        scenario=scenario,
        notes=totals_notes(fitted),
        warnings=totals_warnings(fitted),
        size=size_of_totals(fitted.sales, scenario),
        fitted=fitted,
        backtest=backtest,
    )


def _first_held_out(sales: WeeklySales, holdout: Holdout) -> int:
    """A position in `sales.weeks`. A fraction counts the weeks that the table has."""
    given = np.flatnonzero(~np.isnan(sales.units).all(axis=(0, 1)))
    if holdout.start:
        training = int((sales.weeks[given] + WEEK <= pd.Timestamp(holdout.start)).sum())
        if training == len(given):
            last = f"{sales.weeks[-1]:%Y-%m-%d}"
            raise InputError(f"holdout.from: the last week begins on {last}. Give an earlier date.")
    else:
        fraction = DEFAULT_FRACTION if holdout.fraction is None else holdout.fraction
        training = len(given) - int(len(given) * fraction)
    if training < LEAST_WEEKS:
        raise InputError(
            f"holdout: it leaves {training} weeks to fit on, and {LEAST_WEEKS} are the least. "
            "Hold out less, or give more weeks."
        )
    if not np.nansum(sales.units[..., given[:training]]) > 0:
        raise InputError("holdout: nothing was sold before it. Hold out less.")
    return int(given[training - 1]) + 1
