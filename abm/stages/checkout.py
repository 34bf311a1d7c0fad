"""From a choice to a purchase: how many units, and at what price."""

import numpy as np

from abm.rules import NOTHING
from abm.runtime.draws import poisson
from abm.stages.base import Stage
from abm.stages.demand import MAX_QUANTITY, DemandSpec, Errors
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases

MAX_POISSON_MEAN = 500  # inversion takes a step per unit, and exp(-mean) underflows at 745
MAX_GROWTH = 5  # of a purchase beyond that mean, however deep the price cut


class Checkout(Stage):
    """Units = 1 + Poisson((quantity − 1) × (price / regular price)^quantity_elasticity)."""

    def __init__(self, market: MarketState, spec: DemandSpec, errors: Errors) -> None:
        everyone = len(market.population)
        self._extra_units = market.population.numbers("quantity", spec.quantity, 1, MAX_QUANTITY) - 1
        self.unit = spec.unit
        self._overflows = spec.responds and spec.response == "exponential"
        self.several = bool(self._extra_units.any()) or self.unit != 1
        """False where every purchase is of exactly 1."""
        self._most_extra = max(MAX_POISSON_MEAN, MAX_GROWTH * float(self._extra_units.max()))
        elasticity = np.minimum(0, spec.quantity_elasticity + errors.get("quantity_elasticity", 0.0))
        self._elasticity = np.broadcast_to(elasticity.astype(np.float32), everyone)
        self._regular_price = market.catalog.price

    def shop(self, block: Block) -> Block:
        assert block.chosen is not None
        if block.chosen.min() == NOTHING:
            block.values = block.probabilities = None  # costly to cut, and no longer needed
            block = block.take(block.chosen != NOTHING)
        column = np.asarray(block.chosen)
        product = column + np.int32(block.products.start)
        price = block.shelf.price.take(block.row * block.shape[1] + column)
        quantity = self._quantity(block.consumer, product, price, block.key)
        if self._overflows:
            quantity = quantity * np.maximum(np.asarray(block.buy_probability), 1)
        block.bought = Purchases(block.day, block.consumer, block.store, block.key, product, quantity, price)
        return block

    def units(self, block: Block) -> np.ndarray:
        """What broadcasts to (occasions, products): the mean amount in a purchase of each product."""
        if not self.several:
            return np.ones((1, block.shape[1]), np.float32)
        return self._mean_count(block.consumer[:, None], np.r_[block.products], block.prices) * self.unit

    @property
    def usual_units(self) -> np.ndarray:
        """Each consumer's mean amount in a purchase at the regular price."""
        return (1 + self._extra_units) * self.unit

    def _mean_count(self, consumer: np.ndarray, product: np.ndarray, price: np.ndarray) -> np.ndarray:
        relative = np.nan_to_num(price / self._regular_price[product], nan=1.0)
        growth = self._elasticity[consumer] * np.log(relative.clip(1e-9), dtype=np.float32)
        extra = np.exp(np.minimum(growth, 50))
        extra *= self._extra_units[consumer].astype(np.float32)
        return 1 + np.minimum(extra, self._most_extra)

    def _quantity(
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
