"""Which product each shopper prefers, and why."""

from collections.abc import Iterable, Sequence

import numpy as np

from abm.rules import NOTHING, Utility
from abm.stages.base import Observer, Stage
from abm.state.market_state import MarketState
from abm.state.occasions import Block
from abm.terms.base import Term
from abm.terms.mixture import Coefficients
from abm.values import Values, as_values, dense


class Choice(Stage):
    """Weighs the terms' values. With several copies of a market, `coefficients` has each one's segments."""

    def __init__(self, market: MarketState, terms: Sequence[Term], coefficients: Coefficients) -> None:
        self.market, self.terms, self.coefficients = market, terms, coefficients

    def rule(self, block: Block) -> np.ndarray:
        """Each occasion's row of the coefficients."""
        market = self.market
        if market.copies == 1:
            return block.segment
        return block.segment + len(market.segments) * (block.consumer // np.int32(market.people))

    def values(self, block: Block) -> list[Values]:
        """Each term's values, in the order of `terms`. A term that has no weight is not asked."""
        if block.values is None:
            block.values = [
                as_values(term.values(block), block.shape) if used else []
                for term, used in zip(self.terms, self.coefficients.used, strict=True)
            ]
        return block.values

    def revalued(self, block: Block, values: list[Values] | None = None) -> list[Values]:
        """The values of the terms that read the shelf. The others are as in `values`, or left out."""
        others = values or [[] for _ in self.terms]
        return [
            as_values(term.values(block), block.shape) if term.reads_shelf and used else forms
            for term, used, forms in zip(self.terms, self.coefficients.used, others, strict=True)
        ]

    def utility(self, block: Block, values: list[Values]) -> Utility:
        return Utility(block.per_shelf(block.shelf.absent), values, self.coefficients.beta, self.rule(block))

    def probabilities(self, block: Block, values: list[Values] | None = None) -> np.ndarray:
        """(occasions, products): the chance of each choice, given a purchase."""
        return self.coefficients.probabilities(block, values or self.values(block), self.rule(block))

    def shop(self, block: Block) -> Block:
        modes = self.coefficients.modes
        mode = self.coefficients.draw_modes(self.rule(block), block.key)
        utility = Utility(block.per_shelf(block.shelf.absent), self.values(block), modes.beta, mode)
        preferred = utility.pick(modes.logit.take(mode), block.key, self.market.product_keys[block.products])
        block.preferred = preferred
        block.chosen = preferred if block.buys is None else np.where(block.buys, preferred, np.int32(NOTHING))
        return block

    def observers(self) -> list[Observer]:
        """Stable terms estimate what a promotion cannot change, so they learn from real purchases only."""
        return [term.observe for term in self.terms if not term.stable]

    def written_out(self, block: Block, which: Iterable[int], into: np.ndarray | None = None) -> np.ndarray:
        """(terms, occasions, products), with the values of `which` terms added in."""
        into = np.zeros((len(self.terms), *block.shape), np.float32) if into is None else into
        for number in which:
            dense(as_values(self.terms[number].values(block), block.shape), block.shape, into[number])
        return into

    def contributions(self, block: Block) -> np.ndarray:
        """(occasions, terms, products): each term's part of the utility."""
        values = self.written_out(block, np.flatnonzero(self.coefficients.used))
        return values.swapaxes(0, 1) * self.coefficients.beta[self.rule(block), :, None]


def shelf_average(values: np.ndarray, available: np.ndarray) -> np.ndarray:
    """(occasions, terms): the mean over each occasion's shelf, which a choice's reasons are set against."""
    weights = available.astype(values.dtype)
    return (values @ weights[..., None])[..., 0] / np.maximum(weights.sum(axis=1, keepdims=True), 1)
