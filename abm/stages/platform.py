"""From a policy's scores to each product's place in the list."""

import numpy as np
import pandas as pd

from abm.platform.levels import MAX_CELLS
from abm.platform.rankings import RANKINGS, Visits
from abm.platform.spec import PlatformSpec
from abm.runtime.errors import InputError
from abm.stages.base import Stage
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases

MAX_ITEMS = 2000


class Platform(Stage):
    """Puts the shelf in order for each visit, and learns from the orders."""

    def __init__(self, market: MarketState, spec: PlatformSpec) -> None:
        self.market, self.spec = market, spec
        assert market.delivery is not None
        self.delivery = market.delivery
        if spec.by == "cuisine" and spec.by not in market.catalog.table:
            raise InputError("the products have no cuisine. Give them one, or rank `by: product`.")
        labels = market.catalog.column(spec.by).fillna("other").astype(str)
        self.items = pd.Index(sorted(labels.unique(), key=lambda label: (label.casefold(), label)))
        if len(self.items) > min(MAX_ITEMS, MAX_CELLS // len(self.delivery.places)):
            raise InputError(
                f"{len(self.items):,} values of '{spec.by}' are too many. Rank a coarser column."
            )
        self.item = self.items.get_indexer(labels)
        """Each product's place in `items`."""
        self.ranking = RANKINGS[spec.ranking](market, spec, self.items)
        for purchases in market.history():
            self.observe(purchases)

    def _visits(self, occasions: Block | Purchases, local: np.ndarray | int) -> Visits:
        district = self.delivery.district(occasions.consumer, local)
        return Visits(occasions.consumer, district, self.delivery.day_part(occasions), occasions.key)

    def offer(self, block: Block) -> None:
        block.position = self.positions(block)

    def positions(self, block: Block) -> np.ndarray:
        """(occasions, products), from 1. An item with nothing on the shelf takes up no place."""
        items, column = np.unique(self.item[block.products], return_inverse=True)
        scores = np.asarray(self.ranking.scores(self._visits(block, block.local)), float)
        try:
            scores = np.broadcast_to(scores, shape := (len(block), len(self.items)))[:, items]
        except ValueError:
            raise InputError(
                f"ranking {self.spec.ranking}: its scores have the shape {scores.shape}. "
                f"Return a row per visit and a column per item, here {shape}."
            ) from None
        shelves, products = np.nonzero(block.shelf.available)
        offered = np.zeros((len(block.shelf.available), len(items)), bool)
        offered[shelves, column[products]] = True
        offered = offered[block.row]
        order = np.lexsort((-scores, ~offered))
        place = np.empty(order.shape, np.int16)
        np.put_along_axis(place, order, np.arange(1, len(items) + 1, dtype=np.int16), axis=1)
        place[~offered] = 1
        return place[:, column]

    def observe(self, bought: Purchases) -> None:
        orders = self._visits(bought, self.market.catalog.local[bought.product])
        self.ranking.observe(orders, self.item[bought.product])
