"""Terms that read the shelf."""

from collections.abc import Sequence

import numpy as np

from abm.runtime.draws import normal
from abm.runtime.errors import InputError, suggest
from abm.state.market_state import MarketState
from abm.state.occasions import Block
from abm.terms.base import Parameter, Term
from abm.values import Table

DEAL_HALF_LIFE = Parameter(
    "deal_half_life", 14, 1, 365, "Days in which a past deal's effect halves.", log=True, fit=False
)
MOST_SENSITIVE = 100


class _Money(Term):
    """The product's and the consumer's `price_sensitivity` multiply its values, where they have one."""

    def prepare(self) -> None:
        population = self.market.population
        self._of_product = self.market.catalog.factors("price_sensitivity").clip(0)[None]
        """(runs, products)"""
        self._of_consumer = None
        if "price_sensitivity" in population.table:
            self._of_consumer = population.numbers("price_sensitivity", 1, 0, MOST_SENSITIVE)
            vars(self)["personal"] = True

    def draw_errors(self, keys: Sequence[np.uint64 | None]) -> None:
        error = np.nan_to_num(self.market.catalog.numbers("price_sensitivity_error"))
        if error.any():
            products = self.market.product_keys.astype(np.uint64)
            draws = [0 * error if key is None else normal(products, int(key), "sensitivity") for key in keys]
            self._of_product = self._of_product * np.exp(np.array(draws) * error)

    def scaled(self, block: Block, by_shelf: np.ndarray) -> Table:
        of_product = self._of_product[:, block.products]
        if self._of_consumer is None and len(of_product) == 1:
            return block.per_shelf(by_shelf * of_product)
        run, consumer = np.divmod(block.consumer, self.market.people)  # an ensemble repeats the consumers
        values = by_shelf[block.row] * (of_product[run] if len(of_product) > 1 else of_product)
        if self._of_consumer is not None:
            values *= self._of_consumer[consumer, None]
        return Table(values.astype(np.float32), np.arange(len(block), dtype=np.int32))


def saturated(cheapness: np.ndarray) -> np.ndarray:
    """The share saved below the reference price, and minus the log above it.

    Each side is the milder of the two forms, so neither a deep cut nor a steep rise runs away.
    """
    return np.where(cheapness > 0, -np.expm1(-cheapness), cheapness)


class Price(_Money):
    """Cheapness: -log(price / the reference price). A price that is not known counts as the reference."""

    name = "price"
    personal = False
    is_price = describes_listing = True
    reads_rivals = False

    def values(self, block: Block) -> Table:
        catalog = self.market.catalog
        cheapness = np.log(catalog.reference_price[block.products] / block.shelf.price)
        if catalog.scales.price_cuts == "linear":
            cheapness = saturated(cheapness)
        cheapness[np.isnan(cheapness)] = 0
        return self.scaled(block, cheapness)


class Deal(_Money):
    """The share that a temporary cut takes off the regular price: what a deal does beyond its lower price.

    The products' column `deal_response` multiplies it.
    """

    name = "deal"
    signed = True
    personal = reads_rivals = False

    def prepare(self) -> None:
        super().prepare()
        self._response = self.market.catalog.factors("deal_response")

    def values(self, block: Block) -> Table:
        return self.scaled(block, block.shelf.cut * self._response[block.products])


class RecentDeals(Term):
    """The fading mean depth of the product's deals in earlier weeks. With a negative weight it sells less."""

    name = "recent_deals"
    parameters = (DEAL_HALF_LIFE,)
    signed = True
    personal = reads_rivals = False

    def values(self, block: Block) -> Table:
        shelf = block.shelf
        return block.per_shelf(
            np.zeros_like(shelf.promotion) if shelf.recent_cut is None else shelf.recent_cut
        )


class Promotion(Term):
    """1 while a product is promoted. `promotion:display` counts that kind alone.

    The products' column `promotion_response`, or `promotion_response=display`, multiplies it.
    """

    name = "promotion"
    reads_rivals = False
    personal = False
    takes_argument = is_promotion = True

    @classmethod
    def arguments(cls, market: MarketState, labels: list[str]) -> list[str]:
        return list(market.promotion_kinds)

    def prepare(self) -> None:
        kinds = self.market.promotion_kinds
        self._response = self.market.catalog.factors(
            "=".join(filter(None, ["promotion_response", self.argument]))
        )
        if self.argument and self.argument not in kinds:
            raise InputError(
                f"'{self.argument}' is not among `promotion_kinds`. {suggest(self.argument, kinds)}"
            )

    def values(self, block: Block) -> Table:
        shelf = block.shelf
        running = shelf.kinds.get(self.argument) if self.argument else shelf.promotion
        if running is None:
            return block.per_shelf(np.zeros_like(shelf.promotion))
        return block.per_shelf(running * self._response[block.products])


class PriceLevel(Term):
    """Minus the price itself, as in a textbook logit. Use it in place of `price`."""

    name = "price_level"
    reads_rivals = False
    personal = False

    def values(self, block: Block) -> Table:
        price = block.shelf.price
        usual = self.market.catalog.reference_price[block.products]
        return block.per_shelf(-np.nan_to_num(np.where(np.isnan(price), usual, price)))
