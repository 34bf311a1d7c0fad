"""Whether a trip ends in a purchase, and of how many units."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from abm.market import Market
from abm.runtime.draws import poisson, uniform
from abm.runtime.errors import blame
from abm.scenario import MAX_QUANTITY, MAX_RATE
from abm.state.occasions import Block

MAX_POISSON_MEAN = 500  # inversion takes a step per unit, and exp(-mean) underflows at 745
MAX_GROWTH = 5  # of a purchase beyond that mean, however deep the price cut
ERRORS = ["attraction", "price", "quantity_elasticity"]  # the fitted coefficients that bear on demand


class CategoryDemand:
    """logit P(buy) = logit(buy_probability) + attraction × (the shelf's worth − the regular shelf's)."""

    def __init__(self, market: Market, errors: Mapping[str, Any]) -> None:
        """`errors` shift the fitted coefficients, each by one number or by one per consumer."""
        scenario, population = market.scenario, market.population
        spec, everyone = scenario.demand, len(population)
        self.responds = bool(spec.attraction or spec.category_elasticity)
        """False in a fixed market, where every occasion is a purchase."""
        price_weight = _price_weight(market)
        self.by_price_level = bool(spec.category_elasticity) and not price_weight.any()
        """Whether the shelf's worth is its `cheapness`, as no price weight carries prices into utility."""
        rate = population.purchase_rate / scenario.step_days
        with blame(f"{scenario.origin}: consumers"):
            self._extra_units = population.numbers("quantity", spec.quantity, 1, MAX_QUANTITY) - 1
            if self.responds:
                chance = population.numbers("buy_probability", spec.buy_probability, 1e-4, 1 - 1e-4)
                self._log_odds = logit(chance)
                self._attraction = np.broadcast_to(
                    _attraction(market, price_weight, chance, errors), everyone
                )
                rate = np.minimum(rate / chance, 5 * MAX_RATE)
        self.trip_rate, self.no_trip = rate, np.exp(-rate)
        self.unit = spec.unit
        self.several = bool(self._extra_units.any()) or self.unit != 1
        """False where every purchase is of exactly 1."""
        self._most_extra = max(MAX_POISSON_MEAN, MAX_GROWTH * float(self._extra_units.max()))
        elasticity = np.minimum(0, spec.quantity_elasticity + errors.get("quantity_elasticity", 0.0))
        self._elasticity = np.broadcast_to(elasticity.astype(np.float32), everyone)
        self._regular_price = market.catalog.price

    def buy_probability(self, consumer: np.ndarray, gain: np.ndarray | float) -> np.ndarray:
        """`gain` is how much more the shelf is worth to each than the regular shelf."""
        if not self.responds:
            return np.ones(len(consumer))
        return expit(self._log_odds[consumer] + self._attraction[consumer] * gain)

    @staticmethod
    def luck(keys: np.ndarray) -> np.ndarray:
        return uniform(keys, "buying")

    def buys(self, consumer: np.ndarray, gain: np.ndarray | float, keys: np.ndarray) -> np.ndarray:
        return self.luck(keys) < self.buy_probability(consumer, gain)

    def mean_quantity(self, consumer: np.ndarray, product: np.ndarray, price: np.ndarray) -> np.ndarray:
        """In the unit that prices refer to."""
        return self._mean_count(consumer, product, price) * self.unit

    def _mean_count(self, consumer: np.ndarray, product: np.ndarray, price: np.ndarray) -> np.ndarray:
        relative = np.nan_to_num(price / self._regular_price[product], nan=1.0)
        growth = self._elasticity[consumer] * np.log(relative.clip(1e-9), dtype=np.float32)
        extra = np.exp(np.minimum(growth, 50))
        extra *= self._extra_units[consumer].astype(np.float32)
        return 1 + np.minimum(extra, self._most_extra)

    def quantity(
        self, consumer: np.ndarray, product: np.ndarray, price: np.ndarray, keys: np.ndarray
    ) -> np.ndarray:
        if not self.several:
            return np.ones(len(consumer), np.int32)
        extra = self._mean_count(consumer, product, price) - 1
        if self._most_extra > MAX_POISSON_MEAN:  # large purchases are drawn in lots
            lot = np.ceil(extra / MAX_POISSON_MEAN).clip(1).astype(np.int32)
            count = 1 + lot * poisson(extra / lot, keys, "quantity")
        else:
            count = 1 + poisson(extra, keys, "quantity")
        return count if self.unit == 1 else count * self.unit


def cheapness(today: Block, regular: Block, shares: np.ndarray) -> np.ndarray:
    """Minus the log of a geometric Laspeyres price index. `shares` are each occasion's at `regular`."""
    cuts = np.log(regular.shelf.price[regular.row] / today.shelf.price[today.row])
    return np.nansum(shares * cuts, axis=1)


def _price_weight(market: Market) -> np.ndarray:
    """Each segment's coefficient."""
    coefficients = market.coefficients
    return coefficients.beta[:, [term.name == "price" for term in coefficients.terms]].sum(axis=1)


def _attraction(
    market: Market, price: np.ndarray, chance: np.ndarray, errors: Mapping[str, Any]
) -> np.ndarray | float:
    """A stated `category_elasticity` holds whatever the fit's errors are."""
    spec, population = market.scenario.demand, market.population
    if not spec.category_elasticity:
        return np.maximum(0, spec.attraction + errors.get("attraction", 0.0))
    mean = partial(np.average, weights=population.purchase_rate + 1e-12)
    if not price.any():
        return -spec.category_elasticity / mean(1 - chance)
    response = mean(price[population.segment] * (1 - chance)) + mean(1 - chance) * errors.get("price", 0.0)
    return -spec.category_elasticity / np.where(response > 0, response, np.inf)
