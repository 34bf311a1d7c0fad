"""Terms that read the shelf."""

import numpy as np

from abm.runtime.errors import InputError, suggest
from abm.state.market_state import MarketState
from abm.state.occasions import Block
from abm.terms.base import Term
from abm.values import Table


class Price(Term):
    """Cheapness: -log(price / the reference price). A price that is not known counts as the reference."""

    name = "price"
    is_price = describes_listing = told_by_totals = True
    reads_rivals = False
    personal = False

    def values(self, block: Block) -> Table:
        cheapness = np.log(self.market.catalog.reference_price[block.products] / block.shelf.price)
        cheapness[np.isnan(cheapness)] = 0
        return block.per_shelf(cheapness)


class Promotion(Term):
    """1 while a product is promoted. `promotion:display` counts that kind alone."""

    name = "promotion"
    reads_rivals = False
    personal = False
    takes_argument = is_promotion = told_by_totals = True

    @classmethod
    def arguments(cls, market: MarketState, labels: list[str]) -> list[str]:
        return list(market.promotion_kinds)

    def prepare(self) -> None:
        kinds = self.market.promotion_kinds
        if self.argument and self.argument not in kinds:
            raise InputError(
                f"'{self.argument}' is not among `promotion_kinds`. {suggest(self.argument, kinds)}"
            )

    def values(self, block: Block) -> Table:
        shelf = block.shelf
        running = shelf.kinds.get(self.argument) if self.argument else shelf.promotion
        return block.per_shelf(np.zeros_like(shelf.promotion) if running is None else running)


class PriceLevel(Term):
    """Minus the price itself, as in a textbook logit. Use it in place of `price`."""

    name = "price_level"
    reads_rivals = False
    personal = False

    def values(self, block: Block) -> Table:
        price = block.shelf.price
        usual = self.market.catalog.reference_price[block.products]
        return block.per_shelf(-np.nan_to_num(np.where(np.isnan(price), usual, price)))
