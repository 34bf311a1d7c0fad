"""What moves the rate of buying from week to week: the season, growth, and what consumers have in stock."""

import numpy as np

from abm.runtime.errors import InputError
from abm.stages.base import Stage
from abm.stages.demand import DemandSpec, Errors, stock_weight
from abm.state.clock import WEEK
from abm.state.market_state import MarketState
from abm.state.occasions import Purchases

FORGOTTEN = 1e-3  # of a purchase, at which what is left of it no longer counts
MAX_GROWN = 1e6


class Season(Stage):
    def __init__(self, spec: DemandSpec) -> None:
        self._factors, self._log_growth = spec.season or [1.0], np.log1p(spec.growth)

    def rate(self, day: int) -> float:
        week = day // WEEK
        return self._factors[week % len(self._factors)] * np.exp(
            min(week * self._log_growth, np.log(MAX_GROWN))
        )


class Stock(Stage):
    """Each consumer's fading mean of weekly purchases, over their usual ones. It is 1 on average.

    It multiplies their rate by exp(−weight × stock), scaled so that the mean rate at the regular shelf stays
    their `purchase_rate`. Stock is counted at the end of each week, and use follows the season.
    """

    def __init__(
        self,
        market: MarketState,
        spec: DemandSpec,
        usual_purchase: np.ndarray,
        season: Season,
        errors: Errors,
    ) -> None:
        """`usual_purchase` is what each consumer's mean purchase adds, in the unit of `pack_sizes`."""
        population = market.population
        self._season, self.sizes = season, pack_sizes(market, spec)
        self.weight = stock_weight(spec, errors)
        self._kept = 0.5 ** (WEEK / spec.stock_half_life)
        weekly = np.maximum(population.purchase_rate * WEEK / market.clock.step_days, 1e-9)
        self._usual_week = weekly * usual_purchase
        self._offset = _log_mean_restraint(weekly, self.weight, self._kept)
        self._restraint = self._offset * population.numbers("stock", 1, 0, 1000)  # weight × stock
        self._bought = np.zeros(len(population))
        self._factor = np.exp(self._offset - self._restraint)

    def rate(self, day: int) -> np.ndarray:
        return self._factor

    def observe(self, purchases: Purchases) -> None:
        self.add(purchases.consumer, purchases.quantity * self.sizes[purchases.product])

    def add(self, consumer: np.ndarray, amount: np.ndarray) -> None:
        np.add.at(self._bought, consumer, amount)

    def end_day(self, day: int) -> None:
        if (day + 1) % WEEK == 0:
            added = self._bought / np.maximum(self._usual_week * self._season.rate(day), 1e-300)
            self._restraint = self._kept * self._restraint + (1 - self._kept) * self.weight * added
            self._factor = np.exp(self._offset - self._restraint)
            self._bought[:] = 0


def _log_mean_restraint(weekly: np.ndarray, weight: np.ndarray, kept: float) -> np.ndarray:
    """−log E exp(−weight × stock) for Poisson purchases, by Campbell's theorem. It tends to the weight."""
    per_purchase = weight * (1 - kept) / weekly
    weeks = int(np.log(FORGOTTEN) / np.log(kept)) + 1
    return weekly * sum(-np.expm1(-per_purchase * kept**week) for week in range(weeks))


def pack_sizes(market: MarketState, spec: DemandSpec) -> np.ndarray:
    """What a unit of each product adds to stock. One without a size adds the median."""
    catalog = market.catalog
    if spec.stock_size is None:
        return np.ones(len(catalog))
    sizes = catalog.numbers(str(catalog.column(spec.stock_size).name))
    if not np.nanmin(sizes, initial=np.inf) > 0 or np.isnan(sizes).all():
        raise InputError(f"demand.stock_size: every '{spec.stock_size}' must be a number above 0.")
    return np.nan_to_num(sizes, nan=np.nanmedian(sizes))


def settled_volume(wanted: np.ndarray, weight: float) -> np.ndarray:
    """The volume v, relative to the usual, at which v = wanted × exp(weight × (1 − v)): by Lambert's W."""
    from scipy.special import lambertw

    return wanted * np.exp(weight - lambertw(weight * wanted * np.exp(weight)).real)
