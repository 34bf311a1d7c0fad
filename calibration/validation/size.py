"""Does the fitted market, when it runs, sell about as much as its log did?

The log's side is worked out from the dataset alone, so that it cannot share a fault with the fit.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from abm.io.documents import Document
from abm.model import MarketModel
from abm.stages.sales import MEASURES
from calibration.data import Dataset

RECENT_DAYS = 91  # a quarter
RECENT_LINES = 100  # at least, for which chance is about 10%
SILENCE = 3  # times the gap between dates that nine lines in ten stay within, and more than a week
SIMULATED_PURCHASES, MOST_STEPS = 2000, 26  # budgets; chance in 2,000 purchases is about 2%
TOLERATED = 2.0  # a factor. Seasons and promotions part a sound fit from its last quarter by less
Per = Literal["week", "purchase"]


@dataclass(frozen=True)
class SizeCheck:
    per: Per
    period: list[str] | None  # the log's first and last date that count
    log: dict[str, float]  # units, and revenue if the log has prices
    market: dict[str, float]
    passed: bool

    @classmethod
    def of(cls, per: Per, period: list[str] | None, log: dict[str, float], market: dict[str, float]) -> Self:
        passed = all(log[name] / TOLERATED <= market[name] <= log[name] * TOLERATED for name in log)
        return cls(per, period, log, market, passed)


def check_size(dataset: Dataset, scenario: Document) -> SizeCheck:
    """It reads held-out lines too, so nothing may be fitted or chosen by it."""
    lines = dataset.purchases
    model = MarketModel(scenario)
    sold = _run(model)
    period = None
    if weekly := "date" in lines and lines["date"].nunique() > 1:
        days = _recent_days(lines["date"])
        lines = lines[lines["date"].isin(days.index)]
        period = [f"{day:%Y-%m-%d}" for day in days.index[[0, -1]]]
        in_log, in_market = days.sum() / 7, model.day / 7
    else:
        in_log, in_market = len(lines), max(sold["purchases"], 1)
    log = {name: float(total / in_log) for name, total in _totals(lines).items()}
    market = {name: float(sold[name] / in_market) for name in log}
    return SizeCheck.of("week" if weekly else "purchase", period, log, market)


def _run(model: MarketModel) -> pd.Series:
    sold = pd.Series(0.0, MEASURES)
    while sold["purchases"] < SIMULATED_PURCHASES and model.current_step < MOST_STEPS:
        model.step()
        sold += model.sales.totals[-1].sum(axis=(0, 1))
    return sold


def _recent_days(dates: pd.Series) -> pd.Series:
    """The log's recent dates, each with the days since the date before it.

    Nothing says how long the sales of the first date took, or those of one after a silence. Both are left
    out, and so is the last date, which may be cut short.
    """
    lines = dates.value_counts().sort_index()
    days = lines.index.to_series().diff().dt.days.dropna()
    usual = np.quantile(days.repeat(lines[days.index]), 0.9, method="lower")
    days = days[days <= max(7, SILENCE * usual)]
    if len(days) > 1:
        days = days.drop(lines.index[-1], errors="ignore")
    later_days, later_lines = (each.sum() - each.cumsum() for each in (days, lines[days.index]))
    return days[(later_days < RECENT_DAYS) | (later_lines < RECENT_LINES)]


def _totals(lines: pd.DataFrame) -> dict[str, float]:
    """Units without a price are valued like the others, as the market gives every product one."""
    units, priced = lines["quantity"].sum(), lines[lines["price"] > 0]
    if not priced["quantity"].any():
        return {"units": units}
    return {"units": units, "revenue": units * np.average(priced["price"], weights=priced["quantity"])}
