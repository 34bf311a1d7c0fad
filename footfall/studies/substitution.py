"""What one product's new price, or its removal, does to every product's expected sales, without a rerun."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from abm.model import MarketModel
from abm.rules import ABSENT, inclusive_value, probabilities
from abm.state.occasions import Block, Occasions
from abm.terms.mixture import mode_probabilities

CELLS = 1 << 17
_TINY = 1e-30


def visits(
    model: MarketModel,
    consumers: np.ndarray,
    cells: int = CELLS,
    keys: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Iterator[Block]:
    """These consumers at their own shelves today, in blocks that share a local market and a choice rule."""
    market, population = model.market, model.market.population
    kind = 2 * population.local[consumers] + model.coefficients.logit[population.segment[consumers]]
    for each in np.unique(kind):
        local, alike = int(each // 2), consumers[kind == each].astype(np.int32)
        products = market.catalog.slices[local]
        size = max(16, cells // (products.stop - products.start))
        for who in np.split(alike, range(size, len(alike), size)):
            key = keys(who) if keys else population.keys[who]
            yield model.block(Occasions(model.day, who, market.home_store[who], key, local))


@dataclass
class Response:
    """Per step, in one local market. Row k is for a change to the k-th of the asked products."""

    before: np.ndarray  # (products,)
    change: np.ndarray  # (asked, products)
    leaving: np.ndarray  # (asked,): purchases that the category loses

    def add(self, other: "Response") -> None:
        self.before += other.before
        self.change += other.change
        self.leaving += other.leaving


class Choices:
    """A block's choice probabilities, and how they move when one product's utility does.

    Under either rule the other products keep their proportions, so a matrix product sums all the moves.
    """

    def __init__(self, model: MarketModel, block: Block, asked: np.ndarray) -> None:
        self.model, self.block, self.columns = model, block, asked
        self.asked = slice(None) if len(asked) == block.shape[1] else asked  # a slice copies nothing
        self.values = model.values(block)
        self.utility = utility = model.utility(block, self.values)()
        self.logit = bool(model.coefficients.logit[block.segment[0]])
        self.available = block.shelf.available[block.row]
        (self.deliberate, self.chance), trembling, *copying = mode_probabilities(
            block, self.values, model.coefficients
        )
        # Prices do not move these modes. A copier whose only model is removed turns to any product.
        self.asides = [
            trembling,
            *((chance, 0.999 * shares + 0.001 * trembling[1]) for chance, shares in copying),
        ]
        self.gain = np.broadcast_to(model.gain(block, self.values), len(block))[:, None]
        self.buys = self._buying(self.gain)
        self.trips = model.demand.trip_rate[block.consumer, None] * model.market.scenario.step_days
        # A favourite may hold all the probability, so the shelf without it is worked out on its own.
        favourite = utility.argmax(axis=1)[:, None] == np.arange(utility.shape[1])
        others = np.where(favourite, ABSENT, utility)
        self.second_choice, self.is_favourite = probabilities(others, self.logit), favourite[:, self.asked]
        self.worth, self.second_worth = (
            inclusive_value(u, np.array(self.logit))[:, None] for u in (utility, others)
        )

    def _buying(self, gain: np.ndarray) -> np.ndarray:
        demand = self.model.demand
        return (
            demand.buy_probability(self.block.consumer[:, None], gain) if demand.responds else np.ones((1, 1))
        )

    def _units(self, price_factor: float = 1.0) -> np.ndarray:
        block, demand = self.block, self.model.demand
        if not demand.several:
            return np.ones((1, block.shape[1]), np.float32)
        price = block.shelf.price[block.row if len(block.shelf.price) > 1 else slice(None)] * price_factor
        return demand.mean_quantity(block.consumer[:, None], np.r_[block.products], price)

    def _moved(self, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The change in each asked product's probability, and in the shelf's worth, as its utility shifts."""
        own = self.chance[:, self.asked].astype(float)
        if self.logit:
            rest = np.where(self.is_favourite, np.exp(self.second_worth - self.worth), 1 - own)
            growth = own * np.expm1(shift.clip(max=50)) / np.maximum(own + rest, _TINY)
            return growth * rest / np.maximum(1 + growth, _TINY), np.log1p(growth.clip(-1 + 1e-16))
        rest, utility = (
            np.where(self.is_favourite, self.second_worth, self.worth),
            self.utility[:, self.asked],
        )
        wins = np.where(shift == 0, own, utility + shift > rest) * self.available[:, self.asked]
        return wins - own, (np.maximum(utility + shift, rest) - self.worth).clip(-1e3, 1e3)

    def repricing(self, factor: float) -> Response:
        """In units. A term's value for a product may depend on that product's price, and on no other's."""
        model, shelf = self.model, self.block.shelf
        dearer = replace(
            self.block, shelf=replace(shelf, price=shelf.price * factor, regular=shelf.regular * factor)
        )
        shift = (model.utility(dearer, model.revalued(dearer, self.values))() - self.utility)[:, self.asked]
        moved, gained = self._moved(shift)
        if model.demand.by_price_level:  # each price counts in that index by its product's share
            shares = sum((chance * shares for chance, shares in self.asides), self.deliberate * self.chance)
            gained = -np.log(factor) * shares[:, self.asked]
        return self._response(moved, gained, self._units(), self._units(factor), stays=True)

    def removal(self) -> Response:
        """In purchases."""
        own = self.chance[:, self.asked].astype(float)
        if self.model.demand.by_price_level:  # which a removal does not move
            rest = np.zeros_like(own)
        elif self.logit:
            rest = np.where(
                self.is_favourite, self.second_worth - self.worth, np.log1p(-own * ~self.is_favourite)
            )
        else:
            rest = np.where(self.is_favourite, self.second_worth - self.worth, 0)
        one = np.ones((1, self.block.shape[1]), np.float32)
        return self._response(-own, rest.clip(-1e3), one, one, stays=False)

    def _response(
        self, moved: np.ndarray, gained: np.ndarray, units: np.ndarray, new_units: np.ndarray, stays: bool
    ) -> Response:
        asked, own = self.asked, self.chance[:, self.asked]
        on_shelf = self.available.sum(axis=1, keepdims=True)
        left = on_shelf if stays else on_shelf - self.available[:, asked]
        buys = (self.trips * self.buys * (on_shelf > 0)).astype(np.float32)
        more = (
            self.trips * (self._buying(self.gain + gained) * (left > 0) - self.buys * (on_shelf > 0))
        ).astype(np.float32)
        buys_now, moved = buys + more, moved.astype(np.float32)
        # How many more purchases go to the other products, and in which proportions.
        others = self.deliberate * (more * (1 - own) - buys_now * moved)
        flows = [
            (others * ~self.is_favourite / np.maximum(1 - own, 0.5), self.chance),
            (others * self.is_favourite, self.second_choice),
        ]
        mixed = self.deliberate * self.chance
        for chance, shares in self.asides:
            rest = 1 if stays else np.maximum(1 - shares[:, asked], 1e-6)
            flows.append((chance * (more if stays else buys_now / rest - buys), shares))
            mixed += chance * shares
        change = np.zeros((len(self.columns), self.block.shape[1]))
        for amount, shares in flows:
            if amount.any():
                change += amount.T @ (shares * units)
        sold = buys * mixed * units
        now = buys_now * (mixed[:, asked] + self.deliberate * moved) * new_units[:, asked] * stays
        change[np.arange(len(change)), self.columns] = (now - sold[:, asked]).sum(axis=0, dtype=float)
        leaving = -np.broadcast_to(more, own.shape).sum(axis=0, dtype=float)
        return Response(sold.sum(axis=0, dtype=float), change, leaving)
