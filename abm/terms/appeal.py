from collections.abc import Sequence

import numpy as np

from abm.runtime.draws import normal
from abm.runtime.errors import InputError
from abm.state.occasions import Block
from abm.terms.base import Term
from abm.values import Table, Values

MAX_APPEAL = 1e6


class Appeal(Term):
    """The products' `appeal` column: a constant per product, added to utility with no weight of its own."""

    name = "appeal"
    state = "consumer"  # each run has its own errors
    is_appeal = True
    personal = False
    reads_shelf = False

    def prepare(self) -> None:
        self.appeal = self.market.catalog.appeal[0][None]
        """(runs, products)"""
        self._by_store = None
        if self.market.assortment["appeal"].notna().any():
            self._by_store = np.nan_to_num(self.market.by_store("appeal")).astype(np.float32)
        if np.abs(self.appeal).max() > MAX_APPEAL:
            raise InputError(
                f"a product's appeal may be {MAX_APPEAL:,.0f} at most, either way. Most are under 10."
            )

    def draw_errors(self, keys: Sequence[np.uint64 | None]) -> None:
        products, error = self.market.product_keys.astype(np.uint64), self.market.catalog.appeal[1]
        draws = [np.zeros(len(error)) if key is None else normal(products, int(key)) for key in keys]
        self.appeal = self.appeal + np.array(draws) * error

    def values(self, block: Block) -> Values:
        several = len(self.appeal) > 1
        run = block.consumer // np.int32(self.market.people) if several else np.zeros(len(block), np.int32)
        values: Values = [Table(self.appeal[:, block.products].astype(np.float32), run)]
        if self._by_store is not None:
            values.append(Table(np.ascontiguousarray(self._by_store[:, block.products]), block.store))
        return values
