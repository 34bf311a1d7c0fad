"""What occasions were likely to buy, which is far less noisy than what they drew (Rao-Blackwellisation)."""

from collections.abc import Callable

import numpy as np

from abm.stages.base import Stage
from abm.stages.loop import Stages
from abm.state.occasions import Block

FOLLOWED = 3  # trips per purchase: where purchases are rare, a sample of the trips stands for all


class ExpectedSales(Stage):
    """Adds up each occasion's probabilities. It is not safe for threads."""

    def __init__(
        self,
        stages: Stages,
        periods: int,
        period_of: Callable[[Block], int],
        amounts: bool = False,
        extra_cost: np.ndarray | None = None,
    ) -> None:
        """It counts purchases, or with `amounts` units and revenue.

        With an `extra_cost` per unit, by store and product, the sum of that is a third measure.
        """
        self._extra_cost = extra_cost
        self._choice, self._demand, self._period_of = stages.choice, stages.demand, period_of
        self._checkout = stages["checkout"] if amounts else None
        market = self._choice.market
        measures = 1 + amounts + (extra_cost is not None)
        self.totals = np.zeros((periods, len(self._choice.coefficients.beta), len(market.catalog), measures))
        """(periods, rows of the coefficients, products, measures)"""
        if self._demand.responds:  # No event changes which trips these are.
            usual = self._demand.buy_probability(np.arange(len(market.population)), 0.0)
            self._followed = np.minimum(1, FOLLOWED * usual)
            self._demand.followed = np.maximum(self._demand.followed, self._followed)
        stages.replace(expectation=self)

    def shop(self, block: Block) -> Block:
        if block.buy_probability is None:
            self._add(block, np.ones(len(block)))
            return block
        followed = self._followed[block.consumer]
        stands_for = (self._demand.draws(block) < followed) / followed
        purchases = stands_for * block.buy_probability
        rows = np.flatnonzero(stands_for)
        if 0 < len(rows) < len(block) / 2:  # a launch might tempt any trip
            self._add(block.take(rows), purchases[rows])
        else:
            self._add(block, purchases)
        return block

    def _add(self, block: Block, purchases: np.ndarray) -> None:
        totals = self.totals[self._period_of(block), :, block.products]
        sold = block.probabilities = self._choice.probabilities(block)
        if self._checkout and self._checkout.several:
            sold = (sold * self._checkout.units(block)).astype(np.float32)
        by_rule = ((np.arange(len(totals))[:, None] == self._choice.rule(block)) * purchases).astype(
            np.float32
        )
        units = by_rule @ sold
        totals[..., 0] += units
        if self._checkout:
            price = np.fmax(block.prices, 0)
            totals[..., 1] += units * price if len(price) == 1 else by_rule @ (sold * price)
        if self._extra_cost is not None:
            totals[..., 2] += by_rule @ (sold * self._extra_cost[block.store, block.products])
