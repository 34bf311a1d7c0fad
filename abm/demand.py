"""Whether a trip ends in a purchase, and of how many units."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from abm.errors import blame
from abm.market import Market
from abm.randomness import poisson, uniform
from abm.scenario import MAX_RATE

MAX_EXTRA_UNITS = 500
ERRORS = ["attraction", "price", "quantity_elasticity"]  # the fitted coefficients that bear on demand


class CategoryDemand:
    """logit P(buy) = logit(buy_probability) + attraction × (the shelf's worth − the regular shelf's)."""

    def __init__(self, market: Market, errors: Mapping[str, Any]) -> None:
        """`errors` shift the fitted coefficients, each by one number or by one per consumer."""
        scenario, population = market.scenario, market.population
        spec, everyone = scenario.demand, len(population)
        self.responds = bool(spec.attraction or spec.category_elasticity)
        """False in a fixed market, where every occasion is a purchase."""
        rate = population.purchase_rate / scenario.step_days
        with blame(f"{scenario.origin}: consumers"):
            self._extra_units = population.numbers("quantity", spec.quantity, 1, 100) - 1
            if self.responds:
                chance = population.numbers("buy_probability", spec.buy_probability, 1e-4, 1 - 1e-4)
                self._log_odds = logit(chance)
                self._attraction = np.broadcast_to(_attraction(market, chance, errors), everyone)
                rate = np.minimum(rate / chance, 5 * MAX_RATE)
        self.trip_rate, self.no_trip = rate, np.exp(-rate)
        self.several = bool(self._extra_units.any())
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
        relative = np.nan_to_num(price / self._regular_price[product], nan=1.0)
        growth = self._elasticity[consumer] * np.log(relative.clip(1e-9), dtype=np.float32)
        extra = np.exp(np.minimum(growth, 50))
        extra *= self._extra_units[consumer].astype(np.float32)
        return 1 + np.minimum(extra, MAX_EXTRA_UNITS)

    def quantity(
        self, consumer: np.ndarray, product: np.ndarray, price: np.ndarray, keys: np.ndarray
    ) -> np.ndarray:
        if not self.several:
            return np.ones(len(consumer), np.int32)
        return 1 + poisson(self.mean_quantity(consumer, product, price) - 1, keys, "quantity")


def _attraction(market: Market, chance: np.ndarray, errors: Mapping[str, Any]) -> np.ndarray | float:
    """A stated `category_elasticity` holds whatever the fit's errors are."""
    spec, coefficients, population = market.scenario.demand, market.coefficients, market.population
    if not spec.category_elasticity:
        return np.maximum(0, spec.attraction + errors.get("attraction", 0.0))
    price = coefficients.beta[:, [term.name == "price" for term in coefficients.terms]].sum(axis=1)
    mean = partial(np.average, weights=population.purchase_rate + 1e-12)
    response = mean(price[population.segment] * (1 - chance)) + mean(1 - chance) * errors.get("price", 0.0)
    return -spec.category_elasticity / np.where(response > 0, response, np.inf)
