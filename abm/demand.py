"""Whether a trip ends in a purchase, and of how many units."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit

from abm.errors import blame
from abm.market import Market
from abm.randomness import poisson, uniform
from abm.scenario import MAX_RATE

MAX_EXTRA_UNITS = 500


class CategoryDemand:
    """logit P(buy) = logit(buy_probability) + attraction × (the shelf's worth − the regular shelf's)."""

    def __init__(self, market: Market, errors: Mapping[str, float]) -> None:
        scenario, population = market.scenario, market.population
        spec = scenario.demand
        self.responds = bool(spec.attraction or spec.category_elasticity)
        """False in a fixed market, where every occasion is a purchase."""
        rate = population.purchase_rate / scenario.step_days
        with blame(f"{scenario.origin}: consumers"):
            self._extra_units = population.numbers("quantity", spec.quantity, 1, 100) - 1
            if self.responds:
                chance = population.numbers("buy_probability", spec.buy_probability, 1e-4, 1 - 1e-4)
                self._log_odds = logit(chance)
                self.attraction = spec.attraction or self._attraction_for(market, chance)
                self.attraction = max(0.0, self.attraction + errors.get("attraction", 0.0))
                rate = np.minimum(rate / chance, 5 * MAX_RATE)
        self.trip_rate, self.no_trip = rate, np.exp(-rate)
        self.several = bool(self._extra_units.any())
        self._elasticity = min(0.0, spec.quantity_elasticity + errors.get("quantity_elasticity", 0.0))
        self._regular_price = market.catalog.price

    @staticmethod
    def _attraction_for(market: Market, chance: np.ndarray) -> float:
        coefficients, population = market.coefficients, market.population
        price = coefficients.beta[:, [term.name == "price" for term in coefficients.terms]].sum(axis=1)
        response = np.average(
            price[population.segment] * (1 - chance), weights=population.purchase_rate + 1e-12
        )
        return -(market.scenario.demand.category_elasticity or 0.0) / response if response > 0 else 0.0

    def buy_probability(self, consumer: np.ndarray, gain: np.ndarray | float) -> np.ndarray:
        """`gain` is how much more the shelf is worth to each than the regular shelf."""
        if not self.responds:
            return np.ones(len(consumer))
        return expit(self._log_odds[consumer] + self.attraction * gain)

    def buys(self, consumer: np.ndarray, gain: np.ndarray | float, keys: np.ndarray) -> np.ndarray:
        return uniform(keys, "buying") < self.buy_probability(consumer, gain)

    def mean_quantity(self, consumer: np.ndarray, product: np.ndarray, price: np.ndarray) -> np.ndarray:
        relative = np.nan_to_num(price / self._regular_price[product], nan=1.0)
        return 1 + np.minimum(self._extra_units[consumer] * relative**self._elasticity, MAX_EXTRA_UNITS)

    def quantity(
        self, consumer: np.ndarray, product: np.ndarray, price: np.ndarray, keys: np.ndarray
    ) -> np.ndarray:
        if not self.several:
            return np.ones(len(consumer), np.int32)
        return 1 + poisson(self.mean_quantity(consumer, product, price) - 1, keys, "quantity")
