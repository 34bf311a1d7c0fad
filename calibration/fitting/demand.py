"""Whether a trip ends in a purchase, and how many units it takes, from the training period."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm.market import Market
from abm.runtime.draws import uniform
from abm.runtime.executor import using
from abm.state.occasions import Occasions
from calibration.fitting.newton import LONGEST_STEP
from calibration.fitting.steps import ascend
from calibration.objectives.statistics import clustered_error
from calibration.replay.loop import Following, following_log
from calibration.replay.panel import Panel
from calibration.replay.shelves import ShelfFacts, View

TRIP_CELLS = 6_000_000  # a budget of trips x products
LEAST_PURCHASES = 50  # a judgement
LEAST_INFORMATION = 1e-3  # a standard error of over 30 is no estimate
SWEEPS = 2  # over the constants, before each step
SEASON_WEEKS = 4  # about a month
BULK_UNITS = 20  # or the 99th percentile: larger purchases count as this, so that a few cannot set the slope


@dataclass(frozen=True)
class DemandSlope:
    """A response of a rate's logarithm, and the factor by which it raised the training period's rate."""

    estimate: float
    error: float
    lift: float


class _PoissonSlope:
    """The `Ascent` of one slope. Each group's constant is absorbed by alternating projections."""

    def __init__(self, count: np.ndarray, x: np.ndarray, groups: tuple[np.ndarray, ...]) -> None:
        self.count, self.x, self.groups = count, x, groups
        self.slope, self.rate = 0.0, np.ones(len(x))

    def propose(self, stale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for group in self.groups * SWEEPS:
            self.rate *= self._per_rate(self.count, group)
            self.x = self.x - self._per_rate(self.rate * self.x, group)
        self.information = self.rate @ self.x**2
        self.scores = (self.count - self.rate) * self.x
        self._move = self.scores.sum() / max(self.information, LEAST_INFORMATION)
        longest = LONGEST_STEP / max(np.abs(self._move * self.x).max(), LONGEST_STEP)
        return np.array([self._move * self.scores.sum() / 2]), np.array([longest])

    def _per_rate(self, values: np.ndarray, group: np.ndarray) -> np.ndarray:
        return (np.bincount(group, values) / np.bincount(group, self.rate).clip(1e-12))[group]

    def attempt(self, length: np.ndarray, trying: np.ndarray) -> np.ndarray:
        move = length.item() * self._move
        gain = move * self.count @ self.x - self.rate @ np.expm1(move * self.x)
        if gain >= 0:
            self.slope += float(move)
            self.rate *= np.exp(move * self.x)
        return np.array([gain])


def rate_slope(
    count: np.ndarray, x: np.ndarray, customer: np.ndarray, week: np.ndarray
) -> tuple[float, float]:
    """A Poisson regression with a constant per customer and per season, and errors clustered by week.

    A busy month in which promotions happen to run then does not pass for their effect.
    """
    week = week - week.min()
    ascend(fit := _PoissonSlope(count, x, (week // SEASON_WEEKS, customer)), tolerance=1e-8, steps=40)
    if fit.information < LEAST_INFORMATION:
        return 0.0, np.nan
    return fit.slope, max(float(fit.information**-0.5), clustered_error(fit.scores / fit.information, week))


def quantity_response(panel: Panel, regular: np.ndarray) -> DemandSlope | None:
    """How the units beyond the first respond to log(price / regular price)."""
    x = np.log(np.maximum(panel.price / regular[panel.product], 1e-9))
    lines = panel.training & (np.abs(x) < 1)
    extra = (panel.counts[lines] - 1).clip(0)
    if (extra > 0).sum() < LEAST_PURCHASES:
        return None
    extra = extra.clip(max=max(BULK_UNITS, np.quantile(extra, 0.99)))
    slope, error = rate_slope(extra, x[lines], panel.consumer[lines], panel.week_of(panel.day[lines]))
    return (
        DemandSlope(slope, error, float(np.exp(min(slope, 0) * x[lines]).mean()))
        if np.isfinite(error)
        else None
    )


def trips_of(panel: Panel) -> pd.DataFrame | None:
    """consumer, day, store and bought: a row per day on which a known customer shopped."""
    trips = panel.dataset.trips
    if trips is None or not panel.dated:
        return None
    consumer = panel.market.population.ids.get_indexer(trips["customer"])
    table = pd.DataFrame(
        {"day": panel.days_of(trips["date"]), "consumer": consumer, "store": panel.stores_of(trips).clip(0)}
    )
    table = table[(consumer >= 0) & table["day"].between(panel.day[0], -1)].drop_duplicates(
        ["day", "consumer"]
    )
    table = table.sort_values(["day", "consumer"], ignore_index=True)
    size = len(panel.market.population)
    return table.assign(
        bought=np.isin(table["day"] * size + table["consumer"], panel.day * size + panel.consumer)
    )


def _gains(facts: ShelfFacts, market: Market, trips: pd.DataFrame) -> np.ndarray:
    """The shelf's worth on every trip, while the terms follow the real purchases."""
    panel, population, rule = facts.panel, market.population, market.coefficients
    choice = Following(market, market.terms(rule.terms), rule)
    view: View = "known" if facts.supplied else "others"
    stages = following_log(facts, view, market, choice, np.zeros(len(panel), bool), shelves=False)
    days, consumers, stores = (trips[name].to_numpy(np.int32) for name in ("day", "consumer", "store"))
    gains = []
    with using(workers=1):
        for day in np.union1d(days, panel.day[panel.training]).tolist():
            today = slice(*np.searchsorted(days, [day, day + 1]))
            consumer, store = consumers[today], stores[today]
            for local in np.unique(population.local[consumer]).tolist():
                here = population.local[consumer] == local
                visits = Occasions(day, consumer[here], store[here], population.keys[consumer[here]], local)
                gains.append(stages.demand.gain(stages.block(visits)) + np.zeros(len(visits)))
            stages.run_day(day)
    return np.concatenate(gains)


def incidence_response(facts: ShelfFacts, market: Market, trips: pd.DataFrame) -> DemandSlope | None:
    """How the log odds of buying respond to the shelf's worth. `market` has the fit, and no history."""
    panel = facts.panel
    trips = trips[trips["day"] <= panel.day[panel.training].max()]
    trips = trips[trips.groupby("consumer")["bought"].transform("mean").between(0, 1, inclusive="neither")]
    share = TRIP_CELLS / max(1, len(trips) * len(market.catalog) / len(market.catalog.markets))
    trips = trips[uniform(market.population.keys[trips["consumer"]], panel.job.seed, "trips") < share]
    if trips["bought"].sum() < LEAST_PURCHASES:
        return None
    # The slope of log P(buy) is that of the log odds times the chance of not buying.
    x = _gains(facts, market, trips) * (1 - trips.groupby("consumer")["bought"].transform("mean").to_numpy())
    bought = trips["bought"].to_numpy(float)
    slope, error = rate_slope(bought, x, trips["consumer"].to_numpy(), panel.week_of(trips["day"].to_numpy()))
    lift = 1 / np.average(np.exp(-max(slope, 0) * x), weights=bought)
    return DemandSlope(slope, error, float(lift)) if np.isfinite(error) else None
