"""Sales totals as arrays of products by stores by consecutive weeks. NaN is what the tables do not say."""

from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np
import pandas as pd

from abm.runtime.errors import InputError
from abm.runtime.memory import require_memory
from calibration.data.dataset import Dataset

WEEK = pd.Timedelta(days=7)
LONGEST_HOLIDAY = 3  # weeks for which a store may shut without closing
CELL_BYTES = 600  # of a fit, whose design has some twenty columns
WEEK_PAIR_BYTES = 40  # a product's drift has some five matrices of weeks × weeks


@dataclass(frozen=True)
class WeeklySales:
    products: pd.Index
    stores: pd.Index  # one blank name, if the table has no stores
    weeks: pd.DatetimeIndex
    units: np.ndarray
    price: np.ndarray
    cost: np.ndarray
    kinds: dict[str, np.ndarray]  # of promotion, each from 0 to 1

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        assert dataset.sales is not None
        sales = dataset.sales if "store" in dataset.sales else dataset.sales.assign(store="")
        dated = pd.DatetimeIndex(sales["week"].unique()).sort_values()
        if len(dated) > 1 and (dated[1:] - dated[:-1]).min() > WEEK:
            raise InputError("The sales are further apart than a week. Give totals by week or by day.")
        weeks = pd.date_range(dated[0], dated[-1], freq=WEEK)
        product, products = pd.factorize(sales["product"], sort=True)
        store, stores = pd.factorize(sales["store"].fillna(""), sort=True)
        shape, cells = (
            (len(products), len(stores), len(weeks)),
            (product, store, weeks.get_indexer(sales["week"])),
        )
        size = prod(shape) * CELL_BYTES + len(products) * len(weeks) ** 2 * WEEK_PAIR_BYTES
        require_memory({"Choose one `category`, or give fewer stores or weeks.": size})

        def laid_out(column: str) -> np.ndarray:
            values = np.full(shape, np.nan)
            values[cells] = sales.get(column, np.nan)
            return values

        kinds = {kind: laid_out(kind) for kind in dataset.promotion_kinds}
        price = laid_out("price")
        table = cls(
            products,
            stores,
            weeks,
            laid_out("units"),
            np.where(price > 0, price, np.nan),
            laid_out("cost"),
            kinds,
        )
        return table._with_side_tables(dataset)

    def _with_side_tables(self, dataset: Dataset) -> Self:
        price, kinds = self.price, dict(self.kinds)
        if dataset.prices is not None:
            listed = dataset.prices[dataset.prices["price"] > 0]
            price = np.where(np.isnan(price), self._midweek(listed, listed["price"]), price)
        for kind, rows in () if dataset.promotions is None else dataset.promotions.groupby("kind"):
            running = np.nan_to_num(self._midweek(rows, np.ones(len(rows))))
            kinds[str(kind)] = np.fmax(kinds.get(str(kind), running), running)
        return replace(self, price=price, kinds=kinds)

    def _midweek(self, spells: pd.DataFrame, values: pd.Series | np.ndarray) -> np.ndarray:
        """What holds on each week's fourth day. A later spell overrides an earlier one."""
        held, middles = np.full(self.units.shape, np.nan), self.weeks + pd.Timedelta(days=3)
        spells = spells.assign(value=values).sort_values("start", kind="stable")
        first = middles.searchsorted(spells["start"])
        ends = spells["end"].fillna(middles[-1]) if "end" in spells else [middles[-1]] * len(spells)
        product = self.products.get_indexer(spells["product"])
        everywhere = spells["store"].isna() | (self.stores[0] == "")
        store = self.stores.get_indexer(spells["store"])
        rows = zip(
            product,
            store,
            everywhere,
            first,
            middles.searchsorted(ends, "right"),
            spells["value"],
            strict=True,
        )
        for each, where, in_all, start, stop, value in rows:
            if each >= 0 and (in_all or where >= 0):
                held[each, slice(None) if in_all else where, start:stop] = value
        return held

    def during(self, weeks: slice) -> Self:
        return self._cut(slice(None), slice(None), weeks)

    def selling(self) -> Self:
        """Without the products and the stores that sold nothing."""
        sold = self.units > 0
        return self._cut(sold.sum(axis=(1, 2)) > 0, sold.sum(axis=(0, 2)) > 0, slice(None))

    def still_open(self) -> np.ndarray:
        """By store. One has closed if it has had no row for longer than any store that came back."""
        has_rows = ~np.isnan(self.units).all(axis=0)
        weeks = np.arange(has_rows.shape[1])
        silence = weeks - np.maximum.accumulate(np.where(has_rows, weeks, -1), axis=1)
        came_back = has_rows[:, 1:] & np.logical_or.accumulate(has_rows, axis=1)[:, :-1]
        return silence[:, -1] <= silence[:, :-1][came_back].max(initial=LONGEST_HOLIDAY)

    def with_zeros(self) -> Self:
        """Where a table leaves out a slow seller's weeks without a sale, it gets them back."""
        has_row = ~np.isnan(self.units)
        begun = np.logical_or.accumulate(has_row, axis=2)
        goes_on = np.logical_or.accumulate(has_row[..., ::-1], axis=2)[..., ::-1]
        missing = ~has_row & has_row.any(axis=0) & begun
        skips_weeks = (missing & goes_on).any(axis=2, keepdims=True)
        return replace(self, units=np.where(missing & skips_weeks, 0, self.units))

    def _cut(self, products: np.ndarray | slice, stores: np.ndarray | slice, weeks: slice) -> Self:
        def cut(values: np.ndarray) -> np.ndarray:
            return values[products][:, stores][..., weeks]

        kinds = {kind: cut(flags) for kind, flags in self.kinds.items()}
        axes = self.products[products], self.stores[stores], self.weeks[weeks]
        return type(self)(*axes, cut(self.units), cut(self.price), cut(self.cost), kinds)

    def rows(self) -> pd.DataFrame:
        """week, store, product, units, price and the kinds, for the cells that the table has."""
        cells = product, store, week = np.nonzero(~np.isnan(self.units))
        keys = {"week": self.weeks[week], "store": self.stores[store], "product": self.products[product]}
        values = {"units": self.units, "price": self.price, **self.kinds}
        return pd.DataFrame(keys | {name: each[cells] for name, each in values.items()})
