"""Rows of prices, promotions and availability over one local market's products."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from abm.rules import ABSENT
from abm.values import Rows


@dataclass(eq=False)
class Shelf:
    """Each array is (shelves, products). A price is NaN where it is not known."""

    regular: np.ndarray
    price: np.ndarray
    promotion: np.ndarray  # float32: 1 where a promotion of any kind runs
    available: np.ndarray  # bool
    kinds: dict[str, np.ndarray] = field(default_factory=dict)  # as `promotion`, for each kind that runs

    @classmethod
    def plain(cls, price: np.ndarray, available: np.ndarray | None = None) -> "Shelf":
        available = np.ones(price.shape, bool) if available is None else available
        return cls(price, price.copy(), np.zeros(price.shape, np.float32), available)

    def take(self, rows: Rows) -> "Shelf":
        arrays = (self.regular, self.price, self.promotion, self.available)
        regular, price, promotion, available = (array[rows] for array in arrays)
        return Shelf(
            regular, price, promotion, available, {kind: on[rows] for kind, on in self.kinds.items()}
        )

    def copy(self) -> "Shelf":
        return self.take(np.arange(len(self.price)))

    def narrowed(self, row: np.ndarray) -> tuple["Shelf", np.ndarray]:
        """Without the rows that no occasion visits, when they are many."""
        if len(self.price) == 1 or 4 * len(self.price) < len(row):
            return self, row
        used, row = np.unique(row, return_inverse=True)
        return self.take(used), row.astype(np.int32)

    @cached_property
    def absent(self) -> np.ndarray:
        return np.where(self.available, np.float32(0), ABSENT)
