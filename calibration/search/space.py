"""Samplers work in the unit cube; the loss sees natural units."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite

import numpy as np

from abm.runtime.errors import InputError


@dataclass(frozen=True)
class Dimension:
    """A parameter to search, bounds included. Equal bounds hold it fixed."""

    name: str
    low: float
    high: float
    log: bool = False
    integer: bool = False

    def __post_init__(self) -> None:
        bounds = f"'{self.name}' runs from {self.low:g} to {self.high:g}."
        if not isfinite(self.high - self.low) or self.low > self.high:
            raise InputError(f"{bounds} Give two finite bounds, the lower one first.")
        if self.log and self.low <= 0:
            raise InputError(f"{bounds} It is searched on a log scale, so give bounds above 0.")
        if self.integer and ceil(self.low) > floor(self.high):
            raise InputError(f"{bounds} Give bounds that hold a whole number.")


class Space:
    """The map between natural units and a unit cube over the dimensions that are not fixed."""

    def __init__(self, dimensions: Sequence[Dimension]) -> None:
        self.integer = np.array([each.integer for each in dimensions], bool)
        self.log = np.array([each.log for each in dimensions], bool)
        self.low = np.array([ceil(each.low) if each.integer else each.low for each in dimensions], float)
        self.high = np.array([floor(each.high) if each.integer else each.high for each in dimensions], float)
        self.free = self.low < self.high
        self.size = int(self.free.sum())
        margin = 0.5 * self.integer  # gives the end values as wide a cell as the others
        self.origin, end = self._warped(np.array([self.low - margin, self.high + margin]))
        self.span = end - self.origin

    def _warped(self, values: np.ndarray) -> np.ndarray:
        return np.log(values, out=values.copy(), where=self.log)

    def natural(self, points: np.ndarray) -> np.ndarray:
        values = np.zeros((len(points), len(self.free)))
        values[:, self.free] = points
        values = self.origin + values * self.span
        np.exp(values, out=values, where=self.log)
        return self.nearest(values)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """The closest allowed values. Adding 0 turns -0 into 0."""
        return np.where(self.integer, np.rint(values), values).clip(self.low, self.high) + 0.0

    def unit(self, values: np.ndarray) -> np.ndarray:
        return ((self._warped(values) - self.origin)[:, self.free] / self.span[self.free]).clip(0, 1)
