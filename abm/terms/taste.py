"""A consumer's lasting liking, told from all their real purchases, whenever they made them.

Without these, memory would take the credit for taste, and a promotion would seem to last.
"""

import numpy as np

from abm.market_counts import MarketCounts
from abm.occasions import Block, Purchases
from abm.ragged import Entries
from abm.terms.habit import Frequency, OwnPurchases
from abm.terms.popularity import POPULARITY_HALF_LIFE

PRIOR_PURCHASES = 6  # spread as the market's shares, before a consumer's own count


class Taste(OwnPurchases):
    """log(1 + own purchases / (6 × market share)): buying a rare product says more than buying a leader."""

    name = "taste"
    parameters = (POPULARITY_HALF_LIFE,)
    stable = True
    popularity_half_life: float

    def prepare(self) -> None:
        super().prepare()
        self._market = MarketCounts(self.market.catalog.listed, self.popularity_half_life)

    def observe(self, purchases: Purchases) -> None:
        super().observe(purchases)
        self._market.add(purchases.shareable())

    def strength(self, entries: Entries, block: Block) -> np.ndarray:
        shares = self._market.shares(block.products) * self.market.catalog.listed[block.products]
        if self._alike is not None:
            shares = np.bincount(self._alike[block.products] - block.products.start, shares)
        return np.log1p(entries.fields[0] / (PRIOR_PURCHASES * shares[entries.key]))


class Loyalty(Frequency):
    """`frequency`, from real purchases only."""

    name = "loyalty"
    stable = True
