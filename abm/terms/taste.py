"""A consumer's lasting liking, told from all their real purchases, whenever they made them.

Without these, memory would take the credit for taste, and a promotion would seem to last.
"""

import numpy as np

from abm.ragged import Entries
from abm.rules import ABSENT, probabilities
from abm.state.occasions import Block, Purchases
from abm.terms.counts import MarketCounts
from abm.terms.habit import Frequency, OwnPurchases
from abm.terms.popularity import POPULARITY_HALF_LIFE
from abm.values import Form, Sparse, Values

PRIOR_PURCHASES = 6  # spread as the market's shares, before a consumer's own count
NEARNESS = 3  # a product at the typical distance lends e^-3 of what an identical one does


class Lasting(OwnPurchases):
    """Nobody has bought a launched product, so it borrows their liking for the products like it."""

    stable = True

    def prepare(self) -> None:
        super().prepare()
        catalog = self.market.catalog
        group = np.arange(len(catalog)) if self._alike is None else self._alike
        self._untold = np.flatnonzero(~np.isin(group, group[catalog.listed]))

    def values(self, block: Block) -> Form | Values:  # type: ignore[override]
        own, products = self.own_values(block), block.products
        if not len(self._untold):
            return own
        launched = self._untold[(self._untold >= products.start) & (self._untold < products.stop)]
        borrowed = [own.dot(np.tile(self._stand_ins(row, products), (len(block), 1))) for row in launched]
        edges = np.arange(len(block) + 1) * len(launched)
        columns = np.tile(launched - products.start, len(block)).astype(np.int32)
        return [own, Sparse(edges[:-1], edges[1:], columns, np.array(borrowed, np.float32).T.ravel())]

    def own_values(self, block: Block) -> Form:
        return super().values(block)

    def _stand_ins(self, product: int, products: slice) -> np.ndarray:
        """Shares of the listed products, by their appeal and their nearness to this one."""
        catalog = self.market.catalog
        squares = ((catalog.space.positions[products] - catalog.space.positions[product]) ** 2).sum(axis=1)
        nearness = np.where(
            catalog.listed[products], catalog.appeal[0][products] - NEARNESS * squares, ABSENT
        )
        return probabilities(nearness[None].astype(np.float32), logit=True)[0]


class Taste(Lasting):
    """Lasting liking: how much more than the market the consumer has bought it, or its brand or the like.

    The value is log(1 + own purchases / (6 × market share)).
    """

    name = "taste"
    measures_taste = True
    state = "fixed"
    reads_shelf = False
    parameters = (POPULARITY_HALF_LIFE,)
    popularity_half_life: float

    def prepare(self) -> None:
        super().prepare()
        self._market = MarketCounts(self.market.catalog.listed, self.popularity_half_life)

    def observe(self, purchases: Purchases) -> None:
        super().observe(purchases)
        self._market.add(purchases.shareable())

    def strength(self, entries: Entries, block: Block) -> np.ndarray:
        shares = self._market.shares(block.products)
        if self._alike is not None:
            listed = shares * self.market.catalog.listed[block.products]
            shares = np.maximum(np.bincount(self._alike[block.products] - block.products.start, listed), 1e-6)
        return np.log1p(entries.fields[0] / (PRIOR_PURCHASES * shares[entries.key]))


class Loyalty(Lasting, Frequency):
    """The product's share of the consumer's real purchases. Simulated ones do not move it."""

    name = "loyalty"
    state = "fixed"
    reads_shelf = False
