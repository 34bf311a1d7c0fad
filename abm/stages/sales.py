"""What a run sold."""

import numpy as np
import pandas as pd

from abm.runtime.kernels import kernel
from abm.stages.base import Stage
from abm.state.market_state import MarketState
from abm.state.occasions import Purchases

MEASURES = ("purchases", "units", "revenue")


class PurchaseLog(Stage):
    """Keeps every day's purchases."""

    def __init__(self, days: list[Purchases] | None = None) -> None:
        self.days = [] if days is None else days

    def observe(self, purchases: Purchases) -> None:
        self.days.append(purchases)


class Sales(Stage):
    """`totals[step - 1]` is (segments, products, MEASURES). A sale without a price adds no revenue."""

    def __init__(self, market: MarketState) -> None:
        self._market = market
        self.totals: list[np.ndarray] = []

    def open_step(self) -> None:
        self.totals.append(np.zeros((len(self._market.segments), len(self._market.catalog), len(MEASURES))))

    def observe(self, bought: Purchases) -> None:
        segment, price = self._market.population.segment, np.fmax(bought.price, 0)
        _tally(self.totals[-1], segment, bought.consumer, bought.product, bought.quantity, price)

    def table(self) -> pd.DataFrame:
        """A row per step and product."""
        ids = self._market.catalog.ids
        totals = np.reshape([step.sum(axis=0) for step in self.totals], (-1, len(MEASURES)))
        table = pd.DataFrame(totals, columns=MEASURES).astype({"purchases": int})
        if not (table["units"] % 1).any():
            table = table.astype({"units": int})
        steps = np.repeat(np.arange(1, len(self.totals) + 1), len(ids))
        products = ids[np.tile(np.arange(len(ids)), len(self.totals))]
        return table.assign(step=steps, product=products)[
            ["step", "product", "units", "revenue", "purchases"]
        ]


@kernel
def _tally(
    totals: np.ndarray,
    segment: np.ndarray,
    consumer: np.ndarray,
    product: np.ndarray,
    quantity: np.ndarray,
    price: np.ndarray,
) -> None:
    for i in range(len(consumer)):
        group = segment[consumer[i]] if len(totals) > 1 else 0
        cell = np.uint32(group), np.uint32(product[i])
        totals[(*cell, 0)] += 1
        totals[(*cell, 1)] += quantity[i]
        totals[(*cell, 2)] += quantity[i] * price[i]


def transaction_table(market: MarketState, days: list[Purchases]) -> pd.DataFrame:
    """Recorded purchases as a log: customer, day, product, quantity, price, and store and outcome if any.

    Where outcomes are stars, the log holds what a platform would: `rating`, blank where none was given,
    with the `mean_rating` and `rating_count` shown. A delivery market adds its places, times and cuisines.
    """
    bought = Purchases.join(days)
    columns = {
        "customer": market.population.ids[bought.consumer],
        "day": np.repeat([day.day for day in days], [len(day) for day in days]),
        "product": market.catalog.ids[bought.product],
        "quantity": bought.quantity,
        "price": bought.price,
        "store": market.stores[bought.store] if len(market.stores) > 1 else None,
        "outcome": bought.outcome if bought.rating is None else None,
        "rating": bought.rating,
    }
    table = pd.DataFrame({name: column for name, column in columns.items() if column is not None})
    if bought.listing is not None:
        table[["mean_rating", "rating_count"]] = bought.listing
    return table if market.delivery is None else table.join(market.delivery.describe(bought))
