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
    recent_cut: np.ndarray | None = None  # the fading mean of `cut` in earlier weeks, if a term reads it

    @classmethod
    def plain(cls, price: np.ndarray, available: np.ndarray | None = None) -> "Shelf":
        available = np.ones(price.shape, bool) if available is None else available
        return cls(price, price.copy(), np.zeros(price.shape, np.float32), available)

    def take(self, rows: Rows) -> "Shelf":
        return Shelf(
            self.regular[rows],
            self.price[rows],
            self.promotion[rows],
            self.available[rows],
            {kind: running[rows] for kind, running in self.kinds.items()},
            None if self.recent_cut is None else self.recent_cut[rows],
        )

    def copy(self) -> "Shelf":
        return self.take(np.arange(len(self.price)))

    def narrowed(self, row: np.ndarray) -> tuple["Shelf", np.ndarray]:
        """Without the rows that no occasion visits, when they are many."""
        if len(self.price) == 1 or 4 * len(self.price) < len(row):
            return self, row
        used, row = np.unique(row, return_inverse=True)
        return self.take(used), row.astype(np.int32)

    @property
    def cut(self) -> np.ndarray:
        """A deal's depth: the share that is taken off the regular price."""
        return np.nan_to_num(1 - self.price / self.regular).clip(0)

    @cached_property
    def absent(self) -> np.ndarray:
        return np.where(self.available, np.float32(0), ABSENT)
