from collections.abc import Sequence

import numpy as np

from abm.runtime.draws import normal
from abm.runtime.errors import InputError
from abm.state.occasions import Block
from abm.terms.base import Term
from abm.values import Table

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
        if np.abs(self.appeal).max() > MAX_APPEAL:
            raise InputError(
                f"a product's appeal may be {MAX_APPEAL:,.0f} at most, either way. Most are under 10."
            )

    def draw_errors(self, keys: Sequence[np.uint64 | None]) -> None:
        products, error = self.market.product_keys.astype(np.uint64), self.market.catalog.appeal[1]
        draws = [np.zeros(len(error)) if key is None else normal(products, int(key)) for key in keys]
        self.appeal = self.appeal + np.array(draws) * error

    def values(self, block: Block) -> np.ndarray | Table:
        if len(self.appeal) == 1:
            return self.appeal[0, block.products]
        run = block.consumer // np.int32(self.market.people)
        return Table(self.appeal[:, block.products].astype(np.float32), run)
