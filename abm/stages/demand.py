"""Whether a trip ends in a purchase."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from abm.io.schema import Strict
from abm.rules import inclusive_value
from abm.runtime.draws import uniform
from abm.stages.base import Stage
from abm.stages.choice import Choice
from abm.stages.shelves import Shelves
from abm.state.clock import MAX_STEPS
from abm.state.market_state import MarketState
from abm.state.occasions import Block
from abm.state.shelf import Shelf
from abm.terms import term_class

MAX_QUANTITY = 1_000_000  # counted units per purchase
MAX_GAIN = 1e3  # an empty shelf is worth minus infinity
MAX_LOG_PURCHASES = 10  # keeps an absurd price cut from overflowing
ROUNDING = 1e-3  # of a utility summed in single precision, with room to spare
UNCERTAIN = ("attraction", "lasting_attraction", "quantity_elasticity", "stock_weight")
Errors = Mapping[str, Any]
"""How far a fit's coefficients are taken to be from their estimates: a number each, or one per consumer."""


class DemandSpec(Strict):
    category_elasticity: float | None = Field(None, le=0, ge=-20)
    """How purchases respond for good when all regular prices rise by 1%. It sets `attraction`, or if that is
    given too, `lasting_attraction`."""
    attraction: float | None = Field(None, ge=0)
    """How buying responds to the worth of the whole shelf. 0 is a fixed market."""
    lasting_attraction: float = Field(0, ge=-20, le=20)
    """What is added to `attraction` for the part of that worth which regular prices and the range make."""
    response: Literal["logistic", "exponential"] = "logistic"
    """Whether attraction moves the log odds that a trip ends in a purchase, or the log of the purchases."""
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
    stock_weight: float = Field(0, ge=0, le=20)
    """How much a consumer's stock holds back their buying. 0 is no stock, and so no dip after a deal."""
    stock_half_life: float = Field(18, ge=1, le=365)
    """Days in which half of a stock is used up."""
    stock_size: str | None = None
    """The products' column that says how much a unit adds to stock. By default all add the same."""
    season: list[Annotated[float, Field(ge=0, le=1000)]] | None = Field(
        None, min_length=1, max_length=MAX_STEPS
    )
    """What multiplies the purchase rates in each week from the start. The list repeats."""
    growth: float = Field(0, ge=-0.5, le=0.5)
    """The share by which the purchase rates grow each week."""

    @property
    def responds(self) -> bool:
        """False in a fixed market, where every occasion is a purchase."""
        return bool(self.attraction or self.lasting_attraction or self.category_elasticity)


class Demand(Stage):
    """Buying responds to the shelf's inclusive value, as in a nested logit.

    Its `lift` is attraction × (today's worth − the regular shelf's), plus `lasting_attraction` × the same
    without today's deals.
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
        self.responds, self._exponential = spec.responds, spec.response == "exponential"
        self.by_price_level = bool(spec.category_elasticity) and not price.any()
        """Whether the shelf's worth is a price index, as no price weight carries prices into utility."""
        self.trip_rate = population.purchase_rate / market.clock.step_days
        self.followed: np.ndarray | float = 0.0
        """The share of each one's trips that later stages see even if they are sure to end in nothing."""
        if self.responds:
            chance = population.numbers("buy_probability", spec.buy_probability, 1e-4, 1 - 1e-4)
            self._usual = np.log(chance) if self._exponential else logit(chance)
            weights = _attractions(market, spec, price, 1.0 if self._exponential else 1 - chance, errors)
            self.attraction, self.lasting_attraction = (
                np.broadcast_to(each, len(population)) for each in weights
            )
            self._tells_deals_apart = bool(np.any(weights[1]))
            self.trip_rate = self.trip_rate / chance

    def buy_probability(self, consumer: np.ndarray, lift: np.ndarray | float) -> np.ndarray:
        """An exponential response can pass 1. The trip then ends in a purchase that is so much larger."""
        if not self.responds:
            return np.ones(len(consumer))
        index = self._usual[consumer] + lift
        return np.exp(np.minimum(index, MAX_LOG_PURCHASES)) if self._exponential else expit(index)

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
            open_ = draws < np.maximum(followed, self.buy_probability(block.consumer, self._most_lift(block)))
            open_[0] = True  # no block is empty
            rows = np.flatnonzero(open_)
            block, draws = block.take(rows), draws[rows]
        block.buy_probability = self.buy_probability(block.consumer, self.lift(block))
        block.buys = draws < block.buy_probability
        return block

    def lift(self, block: Block) -> np.ndarray | float:
        if not self.responds:
            return 0.0
        lift = self.attraction[block.consumer] * self.gain(block)
        if self._tells_deals_apart and (plain := self._without_deals(block)):
            plain.values = self._choice.revalued(plain, self._choice.values(block))
            lift += self.lasting_attraction[block.consumer] * self.gain(plain)
        return lift

    def _without_deals(self, block: Block) -> Block | None:
        """None if that leaves the regular shelf."""
        shelf, regular = block.shelf, self._shelves.at_regular(block).shelf
        if np.array_equal(shelf.regular, regular.regular) and np.array_equal(
            shelf.available, regular.available
        ):
            return None
        return replace(block, shelf=Shelf.plain(shelf.regular, shelf.available))

    def _most_lift(self, block: Block) -> np.ndarray | float:
        """A bound on `lift` that needs no tastes."""
        regular = self._shelves.at_regular(block)
        if regular is block:
            return 0.0
        most = self.attraction[block.consumer] * self._most_gain(block, regular)
        if self._tells_deals_apart and (plain := self._without_deals(block)):
            weight = self.lasting_attraction[block.consumer]
            most += np.maximum(
                weight * self._most_gain(plain, regular), -weight * self._most_gain(regular, plain)
            )
        return most

    def _most_gain(self, block: Block, other: Block) -> np.ndarray:
        """One shelf is worth no more than another by more than the utility of any product on it."""
        choice = self._choice
        if self.by_price_level:
            return np.fmax.reduce(_price_cuts(block, other), axis=1, initial=0) + ROUNDING
        ours, theirs = (choice.utility(each, choice.revalued(each)) for each in (block, other))
        return ours.greatest_lead(theirs).clip(-MAX_GAIN, MAX_GAIN) + ROUNDING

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


def _attractions(
    market: MarketState, spec: DemandSpec, price: np.ndarray, room: np.ndarray | float, errors: Errors
) -> tuple[Any, Any]:
    """`attraction` and `lasting_attraction`. A stated `category_elasticity` holds despite a fit's errors.

    `room` is the slope of log purchases in the lift.
    """
    population = market.population
    attraction = np.maximum(0, (spec.attraction or 0) + errors.get("attraction", 0.0))
    if spec.category_elasticity is None:
        return attraction, np.maximum(
            -attraction, spec.lasting_attraction + errors.get("lasting_attraction", 0.0)
        )
    mean = partial(np.average, weights=population.purchase_rate + 1e-12)
    room = np.broadcast_to(room, len(population))
    response = mean(room)
    if price.any():
        error = sum(
            error for name, error in errors.items() if name not in UNCERTAIN and term_class(name).is_price
        )
        response = mean(price[population.segment] * room) + mean(room) * error
    # Settled stock takes back w / (1 + w) of any lasting change.
    undamped = spec.category_elasticity * (1 + stock_weight(spec, errors))
    lasting = -undamped / np.where(response > 0, response, np.inf)
    return (lasting, 0.0) if spec.attraction is None else (attraction, lasting - attraction)


def stock_weight(spec: DemandSpec, errors: Errors) -> Any:
    return np.maximum(0, spec.stock_weight + errors.get("stock_weight", 0.0))
