import numpy as np

from abm.occasions import Block
from abm.terms.base import Term


class Appeal(Term):
    """The products' `appeal` column: a constant per product, added to utility with no weight of its own."""

    name = "appeal"
    reads_shelf = False

    def prepare(self) -> None:
        self.appeal = self.market.catalog.appeal[0]

    def miss_by(self, standard_errors: np.ndarray) -> None:
        self.appeal = self.appeal + standard_errors * self.market.catalog.appeal[1]

    def values(self, block: Block) -> np.ndarray:
        return self.appeal[block.products]
