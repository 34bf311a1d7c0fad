"""Decaying counts of what everyone bought."""

import numpy as np

from abm.state.occasions import Purchases

PRIOR_COUNT = 0.6  # of every product, so that one which has not sold yet still has a share


class MarketCounts:
    """A count per row and product. New purchases weigh ever more, which spares decaying the old ones."""

    def __init__(self, listed: np.ndarray, half_life: float, rows: int = 1) -> None:
        self._counts, self._half_life, self._listed = np.zeros((rows, len(listed))), half_life, listed
        self._origin: int | None = None
        self._day = 0
        self._shares: dict[int, np.ndarray] = {}  # by each local market's first product, until the next sale

    def add(self, purchases: Purchases, row: np.ndarray | int = 0, amount: np.ndarray | float = 1) -> None:
        self._day, self._shares = purchases.day, {}
        if self._origin is None or self._fade(self._day) < 1e-30:
            self._counts *= self._fade(self._day)
            self._origin = self._day
        cells = np.int64(self._counts.shape[1]) * row + purchases.product
        np.add.at(self._counts.reshape(-1), cells, amount / self._fade(self._day))

    def _fade(self, day: int) -> float:
        return 1.0 if self._origin is None else 0.5 ** max(0, (day - self._origin) / self._half_life)

    def counts(self, products: slice, rows: np.ndarray | int = 0, day: int | None = None) -> np.ndarray:
        """As of `day`; by default as of the latest purchase."""
        return self._counts[rows, products] * self._fade(self._day if day is None else day)

    def shares(self, products: slice) -> np.ndarray:
        """Smoothed, and measured against the listed products so that a launch does not move them."""
        if products.start not in self._shares:
            counts = self.counts(products) + PRIOR_COUNT
            self._shares[products.start] = counts / counts.sum(where=self._listed[products])
        return self._shares[products.start]
