"""What one product's new price, or its removal, does to every product's expected sales, without a rerun."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from abm.rules import ABSENT, inclusive_value, probabilities
from abm.stages.census import expected_purchases
from abm.stages.loop import Stages
from abm.stages.volume import settled_volume
from abm.state.occasions import Block, Occasions
from abm.state.shelf import Shelf

_STRAY = 0.001  # any small share does: it only decides where a copier turns when nobody is left to copy
_TINY = 1e-30  # keeps 0 / 0 at 0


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

    def settled(self, sizes: np.ndarray, stock_weight: float) -> "Response":
        """Once stocks have adjusted: whoever buys less at first has less at home, and buys again sooner."""
        after = self.before + self.change
        wanted = np.maximum(after @ sizes / max(self.before @ sizes, _TINY), _TINY)
        regained = after * (settled_volume(wanted, stock_weight) / wanted - 1)[:, None]
        return Response(self.before, self.change + regained, self.leaving - regained.sum(axis=1))


def responses(stages: Stages, block: Block, asked: np.ndarray, trips: np.ndarray) -> "ClosedForm | OneByOne":
    """`asked` are columns of the block, and `trips` each consumer's in a step."""
    choice = stages.choice
    weighted = compress(choice.terms, choice.coefficients.used)
    entangled = stages.shelves.editable or any(term.reads_shelf and term.reads_rivals for term in weighted)
    return (OneByOne if entangled else ClosedForm)(stages, block, asked, trips[block.consumer, None])


class OneByOne:
    """Changes each asked product in turn, and values the shelf anew. It holds for any term and stage."""

    def __init__(self, stages: Stages, block: Block, asked: np.ndarray, trips: np.ndarray) -> None:
        self.stages, self.asked, self.trips = stages, asked, trips
        visit = block.day, block.consumer, block.store, block.key, block.local
        self._plain = stages.shelves.block(Occasions(*visit, day_part=block.day_part))
        self._values = stages.choice.values(block)

    def repricing(self, factor: float, lasting: bool = True) -> Response:
        """In units. A change that is not `lasting` is a deal."""

        def reprice(shelf: Shelf, column: int) -> None:
            shelf.price[:, column] *= factor
            shelf.regular[:, column] *= factor if lasting else 1

        return self._response(reprice, in_units=True)

    def removal(self) -> Response:
        """In purchases."""

        def remove(shelf: Shelf, column: int) -> None:
            shelf.available[:, column] = False

        return self._response(remove, in_units=False)

    def _response(self, change: Callable[[Shelf, int], None], in_units: bool) -> Response:
        before, purchases = self._sales(self._plain.shelf.copy(), in_units)
        response = Response(before, np.zeros((len(self.asked), len(before))), np.zeros(len(self.asked)))
        for row, column in enumerate(self.asked):
            change(shelf := self._plain.shelf.copy(), column)
            after, left = self._sales(shelf, in_units)
            response.change[row], response.leaving[row] = after - before, purchases - left
        return response

    def _sales(self, shelf: Shelf, in_units: bool) -> tuple[np.ndarray, float]:
        """Each product's sales, and the number of purchases."""
        stages = self.stages
        block = stages.offered(replace(self._plain, shelf=shelf))
        block.values = stages.choice.revalued(block, self._values)
        purchases = self.trips * expected_purchases(stages, block)
        sales = purchases * stages["checkout"].units(block) if in_units else purchases
        return sales.sum(axis=0), purchases.sum()


class ClosedForm:
    """A block's choice probabilities, and how they move when one product's utility does.

    Under either rule one consumer's other products keep their proportions (independence of irrelevant
    alternatives), so a matrix product sums all the moves.
    """

    def __init__(self, stages: Stages, block: Block, asked: np.ndarray, trips: np.ndarray) -> None:
        self.block, self.columns, self.trips = block, asked, trips
        self._choice, self._demand, self._checkout = stages.choice, stages.demand, stages["checkout"]
        choice = stages.choice
        self.asked = slice(None) if len(asked) == block.shape[1] else asked  # a slice copies nothing
        self.values = choice.values(block)
        self.utility = utility = choice.utility(block, self.values)()
        self.logit = bool(choice.coefficients.logit[block.segment[0]])
        self.available = block.shelf.available[block.row]
        (self.deliberate, self.chance), trembling, *copying = choice.coefficients.by_mode(
            block, self.values, block.segment
        )
        # Prices do not move these modes. A copier whose only model is removed turns to any product.
        self.other_modes = [
            trembling,
            *((chance, (1 - _STRAY) * shares + _STRAY * trembling[1]) for chance, shares in copying),
        ]
        self.lift = np.broadcast_to(stages.demand.lift(block), len(block))[:, None]
        self.buys = self._buying(0.0, lasting=False)
        # A favourite may hold all the probability, so the shelf without it is worked out on its own.
        favourite = utility.argmax(axis=1)[:, None] == np.arange(utility.shape[1])
        others = np.where(favourite, ABSENT, utility)
        self.second_choice, self.is_favourite = probabilities(others, self.logit), favourite[:, self.asked]
        self.worth, self.second_worth = (
            inclusive_value(u, np.array(self.logit))[:, None] for u in (utility, others)
        )

    def _buying(self, gained: np.ndarray | float, lasting: bool) -> np.ndarray:
        """The purchases per trip, once the shelf's worth has `gained` so much."""
        demand, consumer = self._demand, self.block.consumer[:, None]
        if not demand.responds:
            return np.ones((1, 1))
        attraction = demand.attraction[consumer] + lasting * demand.lasting_attraction[consumer]
        return demand.buy_probability(consumer, self.lift + attraction * gained)

    def _moved(self, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The change in each asked product's probability, and in the inclusive value, as its utility shifts.

        This is the incremental logit: a shift d takes p to p e^d / (1 + g), where g = p (e^d - 1).
        """
        own = self.chance[:, self.asked].astype(float)
        if self.logit:
            rest = np.where(self.is_favourite, np.exp(self.second_worth - self.worth), 1 - own)
            growth = own * np.expm1(shift.clip(max=50)) / np.maximum(own + rest, _TINY)
            return growth * rest / np.maximum(1 + growth, _TINY), np.log1p(growth.clip(-1 + 1e-16))
        rest = np.where(self.is_favourite, self.second_worth, self.worth)
        utility = self.utility[:, self.asked]
        wins = np.where(shift == 0, own, utility + shift > rest) * self.available[:, self.asked]
        return wins - own, (np.maximum(utility + shift, rest) - self.worth).clip(-1e3, 1e3)

    def repricing(self, factor: float, lasting: bool = True) -> Response:
        """In units. No term reads rivals, so all prices can be moved at once."""
        choice, shelf = self._choice, self.block.shelf
        dearer = replace(
            self.block,
            shelf=replace(
                shelf, price=shelf.price * factor, regular=shelf.regular * (factor if lasting else 1)
            ),
        )
        shift = (choice.utility(dearer, choice.revalued(dearer, self.values))() - self.utility)[:, self.asked]
        moved, gained = self._moved(shift)
        if self._demand.by_price_level:  # each price counts in that index by its product's share
            shares = sum(
                (chance * shares for chance, shares in self.other_modes), self.deliberate * self.chance
            )
            gained = -np.log(factor) * shares[:, self.asked]
        units, new_units = self._checkout.units(self.block), self._checkout.units(dearer)
        return self._response(moved, self._buying(gained, lasting), units, new_units, stays=True)

    def removal(self) -> Response:
        """In purchases."""
        own = self.chance[:, self.asked].astype(float)
        if self._demand.by_price_level:  # which a removal does not move
            rest = np.zeros_like(own)
        elif self.logit:
            rest = np.where(
                self.is_favourite, self.second_worth - self.worth, np.log1p(-own * ~self.is_favourite)
            )
        else:
            rest = np.where(self.is_favourite, self.second_worth - self.worth, 0)
        one = np.ones((1, self.block.shape[1]), np.float32)
        return self._response(-own, self._buying(rest.clip(-1e3), lasting=True), one, one, stays=False)

    def _response(
        self, moved: np.ndarray, buying: np.ndarray, units: np.ndarray, new_units: np.ndarray, stays: bool
    ) -> Response:
        asked, own = self.asked, self.chance[:, self.asked]
        on_shelf = self.available.sum(axis=1, keepdims=True)
        left = on_shelf if stays else on_shelf - self.available[:, asked]
        buys = (self.trips * self.buys * (on_shelf > 0)).astype(np.float32)
        extra_chance = buying * (left > 0) - self.buys * (on_shelf > 0)
        more = (self.trips * extra_chance).astype(np.float32)
        buys_now = buys + more
        moved = moved.astype(np.float32)
        # How many more purchases go to the other products, and in which proportions.
        others = self.deliberate * (more * (1 - own) - buys_now * moved)
        flows = [
            (others * ~self.is_favourite / np.maximum(1 - own, 0.5), self.chance),
            (others * self.is_favourite, self.second_choice),
        ]
        mixed = self.deliberate * self.chance
        for chance, shares in self.other_modes:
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
