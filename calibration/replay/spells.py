"""Values that hold for a product, in a store or in all, from one day to another."""

from functools import reduce

import numpy as np
import pandas as pd

from abm.events.timeline import FOREVER
from calibration.replay.panel import Panel


class Spells:
    """Stored as changes, and read day after day. Overlapping spells give their mean."""

    def __init__(self, panel: Panel, table: pd.DataFrame, value: np.ndarray) -> None:
        store, product = panel.stores_of(table), panel.market.catalog.ids.get_indexer(table["product"])
        first, last = np.full(len(table), -FOREVER), np.full(len(table), FOREVER)
        if panel.dated:
            first = np.nan_to_num(panel.days_of(table["start"]), nan=-FOREVER)
            last = np.nan_to_num(panel.days_of(table["end"]), nan=FOREVER) if "end" in table else last
        kept = (store >= 0) & (product >= 0) & np.isfinite(value)
        self.by_store = bool(store[kept].any())
        self._shape = len(panel.market.stores) if self.by_store else 1, len(panel.market.catalog)
        day = np.concatenate([first[kept], last[kept] + 1])
        order = np.argsort(day, kind="stable")
        self._day, self._cell = (
            day[order],
            np.tile(store[kept] * np.int64(self._shape[1]) + product[kept], 2)[order],
        )
        self._sign = np.repeat([1.0, -1.0], kept.sum())[order]
        self._value = self._sign * np.tile(value[kept], 2)[order]

    def at(self, day: np.ndarray, store: np.ndarray, product: np.ndarray) -> np.ndarray:
        """1 where any spell runs, for single lines of a log."""
        order = np.lexsort((self._day, self._cell))
        keys = (self._cell[order] << 32) + self._day[order].astype(np.int64)
        running = np.concatenate([[0], np.cumsum(self._sign[order])])  # each cell's spells sum to zero
        cells = [product.astype(np.int64), store * np.int64(self._shape[1]) + product]
        found = [running[np.searchsorted(keys, (cell << 32) + day, side="right")] for cell in cells]
        return np.any(found, axis=0).astype(float)

    def reader(self) -> "SpellReader":
        return SpellReader(self)


class SpellReader:
    """Moves forward through the days, for one pass over a log."""

    def __init__(self, spells: Spells) -> None:
        self._spells, self._done = spells, 0
        self._count, self._sum = np.zeros(spells._shape), np.zeros(spells._shape)

    def on(self, day: int, stores: np.ndarray, products: slice) -> np.ndarray:
        """(stores, products), NaN where no spell runs. A store's own spell overrides one for all stores."""
        spells = self._spells
        due = slice(self._done, int(np.searchsorted(spells._day, day, side="right")))
        if due.stop > due.start:
            np.add.at(self._count.reshape(-1), spells._cell[due], spells._sign[due])
            np.add.at(self._sum.reshape(-1), spells._cell[due], spells._value[due])
            self._done = due.stop
        rows = stores if spells.by_store else np.zeros_like(stores)
        own = self._count[rows, products] > 0
        count = np.where(own, self._count[rows, products], self._count[0, products])
        total = np.where(own, self._sum[rows, products], self._sum[0, products])
        return np.divide(total, count, out=np.full(count.shape, np.nan), where=count > 0).astype(np.float32)


def listed_on(layers: list[SpellReader], day: int, stores: np.ndarray, products: slice) -> np.ndarray:
    """(stores, products) from the last layer that has a value."""
    values = [layer.on(day, stores, products) for layer in layers]
    return reduce(lambda below, above: np.where(np.isfinite(above), above, below), values)


def price_spells(panel: Panel, column: str) -> list[Spells]:
    """A price list's column as layers: rows that last until the next one, then rows with their own end."""
    prices = panel.dataset.prices
    if prices is None or column not in prices:
        return []
    ended = prices["end"].notna() if "end" in prices else pd.Series(False, prices.index)
    lasting = prices[~ended].sort_values("start", na_position="first", kind="stable")
    if panel.dated:
        following = lasting.groupby(["product", "store"], dropna=False)["start"].shift(-1)
        lasting = lasting.assign(end=following - pd.Timedelta(days=1))
    return [
        Spells(panel, rows, rows[column].to_numpy(float)) for rows in (lasting, prices[ended]) if len(rows)
    ]
