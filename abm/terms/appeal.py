import numpy as np

from abm.runtime.errors import InputError
from abm.state.occasions import Block
from abm.terms.base import Term

MAX_APPEAL = 1e6


class Appeal(Term):
    """The products' `appeal` column: a constant per product, added to utility with no weight of its own."""

    name = "appeal"
    personal = False
    reads_shelf = False

    def prepare(self) -> None:
        self.appeal = self.market.catalog.appeal[0]
        if np.abs(self.appeal).max() > MAX_APPEAL:
            raise InputError(
                f"a product's appeal may be {MAX_APPEAL:,.0f} at most, either way. Most are under 10."
            )

    def miss_by(self, standard_errors: np.ndarray) -> None:
        self.appeal = self.appeal + standard_errors * self.market.catalog.appeal[1]

    def values(self, block: Block) -> np.ndarray:
        return self.appeal[block.products]
