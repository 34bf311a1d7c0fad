"""Terms that follow what really sells. They stand in for distribution, season and other unseen causes.

All are stable: a simulated promotion must not feed on the sales that it made.
"""

import numpy as np

from abm.runtime.errors import InputError
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases
from abm.terms.base import Parameter, Term
from abm.terms.counts import MarketCounts
from abm.values import Table

PRIOR_PURCHASES = 30  # spread as the market's shares, before a store or a week shows its own
STORE_HALF_LIVES = 4  # a store's sales are few, so they are remembered this many times longer
TREND_HALF_LIFE = 7
MAX_STORE_CELLS = 20_000_000  # stores x products: a budget of 160 MB
POPULARITY_HALF_LIFE = Parameter(
    "popularity_half_life",
    50,
    1,
    100_000,
    "Days in which a sale's part in popularity halves.",
    log=True,
    fit=False,
    half_life_of="others",
)


class Popularity(Term):
    """The logarithm of recent sales. `popularity:store` is how far the shopper's store departs from that."""

    name = "popularity"
    state = "fixed"
    personal = False
    parameters = (POPULARITY_HALF_LIFE,)
    takes_argument = stable = across_customers = is_log_sales = True
    tracks_appeal = 1.0
    reads_shelf = False
    popularity_half_life: float

    @classmethod
    def suits(cls, market: MarketState, argument: str, dated: bool) -> bool:
        """It takes two stores for one to differ. The first of `stores` stands for none in particular."""
        return not argument or 2 < len(market.stores) <= MAX_STORE_CELLS / len(market.catalog)

    def prepare(self) -> None:
        if self.argument not in ("", "store"):
            raise InputError("write it as 'popularity' or 'popularity:store'.")
        listed, stores = self.market.catalog.listed, len(self.market.stores) if self.argument else 0
        self._market = MarketCounts(listed, self.popularity_half_life)
        self._stores = MarketCounts(listed, STORE_HALF_LIVES * self.popularity_half_life, stores)

    def observe(self, purchases: Purchases) -> None:
        self._market.add(purchases)
        if self.argument:
            self._stores.add(purchases, purchases.store)

    def values(self, block: Block) -> np.ndarray | Table:
        if not self.argument:
            return np.log(self._market.shares(block.products))
        stores, row = block.store, np.arange(len(block))
        if len(block) > 1:
            stores, row = np.unique(stores, return_inverse=True)
        lift = _lift(self._stores.counts(block.products, stores), self._market.shares(block.products))
        return Table(
            (lift * self.market.catalog.listed[block.products]).astype(np.float32), row.astype(np.int32)
        )


class Trend(Term):
    """How far the last week or two depart from `popularity`. It fades once real purchases stop."""

    name = "trend"
    personal = False
    parameters = (POPULARITY_HALF_LIFE,)
    stable = across_customers = reads_this_week = True
    tracks_appeal = 0.5  # a judgement: the rest of a recent swing fades within weeks
    reads_shelf = False
    popularity_half_life: float

    @classmethod
    def suits(cls, market: MarketState, argument: str, dated: bool) -> bool:
        return dated

    def prepare(self) -> None:
        self._market = MarketCounts(self.market.catalog.listed, self.popularity_half_life)
        self._lately = MarketCounts(self.market.catalog.listed, TREND_HALF_LIFE)

    def observe(self, purchases: Purchases) -> None:
        self._market.add(purchases)
        self._lately.add(purchases)

    def values(self, block: Block) -> np.ndarray:
        return _lift(self._lately.counts(block.products, day=block.day), self._market.shares(block.products))


class PastDeals(Term):
    """The mean discount of recent sales. Its negative weight takes out of `popularity` what was bought."""

    name = "past_deals"
    state = "fixed"
    personal = False
    parameters = (POPULARITY_HALF_LIFE,)
    signed = stable = across_customers = is_correction = True
    tracks_appeal = 1.0
    reads_shelf = False
    popularity_half_life: float

    @classmethod
    def suits(cls, market: MarketState, argument: str, dated: bool) -> bool:
        return dated

    def prepare(self) -> None:
        self._sums = MarketCounts(self.market.catalog.listed, self.popularity_half_life, rows=2)

    def observe(self, purchases: Purchases) -> None:
        paid = np.maximum(purchases.price / self.market.catalog.reference_price[purchases.product], 1e-9)
        self._sums.add(purchases, 0)
        self._sums.add(purchases, 1, np.nan_to_num(-np.log(paid)).clip(-1, 1))

    def values(self, block: Block) -> np.ndarray:
        sales, deals = self._sums.counts(block.products, np.arange(2))
        return deals / (sales + 0.5)


def _lift(counts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The logarithm of each row's smoothed shares over the market's."""
    return np.log(
        (counts / shares + PRIOR_PURCHASES) / (counts.sum(axis=-1, keepdims=True) + PRIOR_PURCHASES)
    )
