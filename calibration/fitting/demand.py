"""Whether a trip ends in a purchase, and how many units it takes, from the training period."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm.market import Market
from abm.runtime.draws import uniform
from abm.runtime.executor import using
from abm.state.occasions import Occasions
from calibration.replay.loop import Following, following_log
from calibration.replay.panel import Panel
from calibration.replay.shelves import ShelfFacts, View

TRIP_CELLS = 6_000_000
LEAST_PURCHASES = 50
SEASON_WEEKS = 4
BULK_UNITS = 20  # or the 99th percentile: larger purchases count as this, so that a few cannot set the slope


@dataclass(frozen=True)
class DemandSlope:
    """A response of a rate's logarithm, and the factor by which it raised the training period's rate."""

    estimate: float
    error: float
    lift: float


def rate_slope(
    count: np.ndarray, x: np.ndarray, customer: np.ndarray, week: np.ndarray
) -> tuple[float, float]:
    """A Poisson regression with a constant per customer and per season, and errors clustered by week.

    A busy month in which promotions happen to run then does not pass for their effect.
    """
    groups, rate, slope = ((week - week.min()) // SEASON_WEEKS, customer), np.ones(len(x)), 0.0
    for _ in range(40):
        for group in groups * 2:
            rate *= (np.bincount(group, count) / np.bincount(group, rate).clip(1e-12))[group]
            x = x - (np.bincount(group, rate * x) / np.bincount(group, rate).clip(1e-12))[group]
        information = rate @ x**2
        if information < 1e-3:
            return 0.0, np.nan
        step = float(np.clip((count - rate) @ x / (information + 0.01), -1, 1))
        slope, rate = slope + step, rate * np.exp(np.clip(step * x, -5, 5))
        if abs(step) < 1e-4:
            break
    weekly = np.bincount(week - week.min(), (count - rate) * x)
    return slope, float(np.sqrt(max(information, weekly @ weekly)) / information)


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
