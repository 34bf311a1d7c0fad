"""The tables of a calibration."""

import pandas as pd

from footfall.reports.output import Result


class CalibrationTables(Result):
    """The held-out ones are None without a hold-out."""

    weights: pd.DataFrame
    convergence: pd.DataFrame
    ledger: pd.DataFrame
    side_ledger: pd.DataFrame | None = None
    segments: pd.DataFrame | None = None
    trials: pd.DataFrame | None = None
    scores: pd.DataFrame | None = None
    predictions: pd.DataFrame | None = None
    reliability: pd.DataFrame | None = None
    customers: pd.DataFrame | None = None
    habitual_traits: pd.DataFrame | None = None
    switch_triggers: pd.DataFrame | None = None
    dropped_terms: pd.DataFrame | None = None
    placebo: pd.DataFrame | None = None
    backtest: pd.DataFrame | None = None
    backtest_groups: pd.DataFrame | None = None
    reach: pd.DataFrame | None = None
