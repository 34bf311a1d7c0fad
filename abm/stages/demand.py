"""Whether a trip ends in a purchase."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit, logit

from abm.io.schema import Strict
from abm.rules import inclusive_value
from abm.runtime.draws import uniform
from abm.stages.base import Stage
from abm.stages.choice import Choice
from abm.stages.shelves import Shelves
from abm.state.market_state import MarketState
from abm.state.occasions import Block
from abm.terms import Price

MAX_QUANTITY = 1_000_000  # counted units per purchase
MAX_GAIN = 1e3  # an empty shelf is worth minus infinity
ROUNDING = 1e-3  # of a utility summed in single precision, with room to spare
Errors = Mapping[str, Any]
"""How far a fit's coefficients are taken to be from their estimates: a number each, or one per consumer."""


class DemandSpec(Strict):
    category_elasticity: float | None = Field(None, le=0, ge=-20)
    """How purchases respond when all prices rise by 1%. It sets `attraction`."""
    attraction: float | None = Field(None, ge=0)
    """How the log odds of buying respond to the worth of the whole shelf. 0 is a fixed market."""
    buy_probability: float = Field(0.5, gt=0.001, lt=1)
    """The chance that a trip ends in a purchase at the regular shelf, where `attraction` applies. A column
    of that name in the consumers' table overrides it."""
    unit: float = Field(1, gt=0)
    """The amount that one counted unit stands for, in the unit that prices refer to, such as 0.35 for a log
    in kilograms or 500 for one in grams."""
    quantity: float = Field(1, ge=1, le=MAX_QUANTITY)
    """Mean counted units per purchase at the regular price. A column of the consumers' table overrides it."""
    quantity_elasticity: float = Field(0, le=0, ge=-20)
    """How the units beyond the first respond to the price of the chosen product."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.category_elasticity is not None and self.attraction is not None:
            raise ValueError("give `category_elasticity` or `attraction`, and set the other to null")
        return self


class Demand(Stage):
    """logit P(buy) = logit(buy_probability) + attraction × (the shelf's worth − the regular shelf's).

    This is a nested logit, and the worth is its inclusive value.
    """

    def __init__(
        self,
        market: MarketState,
        spec: DemandSpec,
        shelves: Shelves,
        choice: Choice,
        price: np.ndarray,
        errors: Errors,
    ) -> None:
        """`price` is each segment's price coefficient."""
        self.market, self._shelves, self._choice = market, shelves, choice
        population = market.population
        self.responds = bool(spec.attraction or spec.category_elasticity)
        """False in a fixed market, where every occasion is a purchase."""
        self.by_price_level = bool(spec.category_elasticity) and not price.any()
        """Whether the shelf's worth is a price index, as no price weight carries prices into utility."""
        self.trip_rate = population.purchase_rate / market.clock.step_days
        self.followed: np.ndarray | float = 0.0
        """The share of each one's trips that later stages see even if they are sure to end in nothing."""
        if self.responds:
            chance = population.numbers("buy_probability", spec.buy_probability, 1e-4, 1 - 1e-4)
            self._log_odds = logit(chance)
            attraction = _attraction(market, spec, price, chance, errors)
            self._attraction = np.broadcast_to(attraction, len(population))
            self.trip_rate = self.trip_rate / chance

    def buy_probability(self, consumer: np.ndarray, gain: np.ndarray | float) -> np.ndarray:
        """`gain` is how much more the shelf is worth to each than the regular shelf."""
        if not self.responds:
            return np.ones(len(consumer))
        return expit(self._log_odds[consumer] + self._attraction[consumer] * gain)

    @staticmethod
    def draws(block: Block) -> np.ndarray:
        """A trip ends in a purchase if its draw is below its chance."""
        return uniform(block.key, "buying")

    def shop(self, block: Block) -> Block:
        if not self.responds:
            return block
        draws = self.draws(block)
        followed = self.followed if np.isscalar(self.followed) else np.take(self.followed, block.consumer)
        # Most trips to a whole store end in nothing whatever the tastes, so tastes need not be worked out.
        if np.min(followed) < 1:
            open_ = draws < np.maximum(followed, self.buy_probability(block.consumer, self._most_gain(block)))
            open_[0] = True  # no block is empty
            rows = np.flatnonzero(open_)
            block, draws = block.take(rows), draws[rows]
        block.buy_probability = self.buy_probability(block.consumer, self.gain(block))
        block.buys = draws < block.buy_probability
        return block

    def _most_gain(self, block: Block) -> np.ndarray | float:
        """A bound on `gain`: the worth of a shelf rises by no more than the utility of any product on it."""
        regular, choice = self._shelves.at_regular(block), self._choice
        if regular is block:
            return 0.0
        if self.by_price_level:
            return np.fmax.reduce(_price_cuts(block, regular), axis=1, initial=0) + ROUNDING
        today, before = (choice.utility(each, choice.revalued(each)) for each in (block, regular))
        return today.greatest_lead(before).clip(-MAX_GAIN, MAX_GAIN) + ROUNDING

    def gain(self, block: Block) -> np.ndarray | float:
        """How much more today's shelf is worth to each shopper than the regular shelf."""
        regular, choice = self._shelves.at_regular(block), self._choice
        if regular is block:
            return 0.0
        values = choice.values(block)
        regular_values = choice.revalued(regular, values)
        if self.by_price_level:  # a geometric Laspeyres index
            return np.nansum(
                choice.probabilities(regular, regular_values) * _price_cuts(block, regular), axis=1
            )
        today, before = choice.utility(block, values), choice.utility(regular, regular_values)
        logit = choice.coefficients.logit[choice.rule(block)]
        gains = [
            inclusive_value(today(rows), logit[rows]) - inclusive_value(before(rows), logit[rows])
            for rows in today.pieces()
        ]
        return np.concatenate(gains).clip(-MAX_GAIN, MAX_GAIN)


def _price_cuts(today: Block, regular: Block) -> np.ndarray:
    return np.log(regular.shelf.price[regular.row] / today.shelf.price[today.row])


def _attraction(
    market: MarketState, spec: DemandSpec, price: np.ndarray, chance: np.ndarray, errors: Errors
) -> np.ndarray | float:
    """A stated `category_elasticity` holds whatever the fit's errors are."""
    population = market.population
    if not spec.category_elasticity:
        return np.maximum(0, spec.attraction + errors.get("attraction", 0.0))
    mean = partial(np.average, weights=population.purchase_rate + 1e-12)
    if not price.any():
        return -spec.category_elasticity / mean(1 - chance)
    response = mean(price[population.segment] * (1 - chance)) + mean(1 - chance) * errors.get(Price.name, 0.0)
    return -spec.category_elasticity / np.where(response > 0, response, np.inf)
