"""A plan: prices, promotions and range by product, store and week. What it leaves out stays as today."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from abm.io.tables import Table, as_text, open_table, snake_case
from abm.runtime.errors import InputError, blame, positions_of, suggest
from abm.runtime.memory import require_memory
from abm.state.clock import MAX_STEPS, WEEK, Clock
from abm.state.market_state import MarketState
from abm.state.price_paths import planned_regular
from abm.state.shelf import Shelf

EVERY = -1  # week or store
PROMOTION = "promotion"  # a promotion of the usual kinds, unless the market has a kind of this name
KEYS = ["product", "store", "week"]
CELL_BYTES = 200  # while the regular prices are worked out


def read_plan(source: Path | pd.DataFrame, market: MarketState) -> pd.DataFrame:
    """With `product`, `store` and `week` as positions from 0, and the other columns as numbers."""
    kinds = {snake_case(kind): kind for kind in (PROMOTION, *market.promotion_kinds)}
    numbers = {"price": "price", "cost": "cost", "available": "available"} | kinds
    table = open_table(source, expected=[*KEYS, *numbers], name="plan")
    for unknown in sorted(table.headers.keys() - {*KEYS, *numbers}):
        raise InputError(
            f"{table.label}: this market has no use for '{unknown}'. {suggest(unknown, [*KEYS, *numbers])}"
        )
    product = as_text(table.ids(table.require("product")))
    table.reject(product.isna(), "product", "is blank. Name the product or remove the row")
    plan = pd.DataFrame({"store": EVERY, "week": EVERY}, table.rows)
    with blame(table.label):
        plan["product"] = market.catalog.rows(product)
        if "store" in table.headers:
            stores = as_text(table.ids("store")).dropna()
            plan.loc[stores.index, "store"] = positions_of(stores, market.stores, "store")
    if "week" in table.headers:
        plan["week"] = _weeks(table, market.clock)
    for column in (column for column in numbers if column in table.headers):
        plan[numbers[column]] = values = table.numbers(column, flags=column not in ("price", "cost"))
        if column == "price":
            table.reject(values <= 0, column, "is no price. Give one above 0, or leave it blank")
        elif column == "cost":
            table.reject(values < 0, column, "is negative. Correct it or leave it blank")
        else:
            table.reject((values < 0) | (values > 1), column, "should be from 0 to 1")
    plan = plan.drop_duplicates()
    table.reject(plan.duplicated(KEYS), "product", "has another row for the same store and week. Keep one")
    if not plan.drop(columns=KEYS).notna().any(axis=None):
        raise InputError(f"{table.label}: it plans nothing. Give a price, `available` or a promotion.")
    return plan


def _weeks(table: Table, clock: Clock) -> pd.Series:
    if table.matches("week", "[0-9]{0,5}").all() and not table.numbers("week").max() > MAX_STEPS:
        week, first = table.numbers("week") - clock.first_week, f"week {clock.first_week}"
    elif clock.start is None:
        raise InputError(
            f"{table.label}: dates need a `start` in the scenario. Give one, or number the weeks."
        )
    else:
        week, first = (table.dates("week") - pd.Timestamp(clock.start)).dt.days // WEEK, str(clock.start)
    table.reject(week < 0, "week", f"is before the market starts, with {first}. Leave out past weeks")
    table.reject(week >= MAX_STEPS, "week", "is too far ahead. Check it")
    return week.fillna(EVERY).astype(int)


def laid_out(
    plan: pd.DataFrame, column: str, stores: np.ndarray, products: np.ndarray, weeks: int
) -> np.ndarray:
    """(stores, products, weeks), NaN where the plan is silent. A narrower row overrides a wider one."""
    stores, row = np.unique(stores, return_inverse=True)
    values = np.full((len(stores), len(products), weeks), np.nan)
    given = plan.dropna(subset=column) if column in plan else plan[:0].assign(**{column: np.nan})
    given = given[(given["week"] < weeks) & given["store"].isin([EVERY, *stores])]
    for (has_week, has_store), rows in given.groupby([given["week"] != EVERY, given["store"] != EVERY]):
        store = (
            stores.searchsorted(rows["store"])[:, None, None]
            if has_store
            else np.arange(len(stores))[:, None]
        )
        week = rows["week"].to_numpy()[:, None, None] if has_week else np.arange(weeks)
        values[store, products.searchsorted(rows["product"])[:, None, None], week] = rows[column].to_numpy()[
            :, None, None
        ]
    return values[row]


class PlannedShelves:
    """One local market's part of a plan. A short cut is a deal, and any other change is regular."""

    def __init__(
        self, plan: pd.DataFrame, today: Shelf, stores: np.ndarray, products: slice, mix: Mapping[str, float]
    ) -> None:
        """`stores` has the store of each of `today`'s rows. `mix` is each kind's share of promotions."""
        named = np.unique(plan["product"])
        self._columns, self._mix = named - products.start, mix
        self.weeks = int(plan["week"].max()) + 1
        """After these, only the rows without a week hold."""
        size = len(stores) * len(named) * (self.weeks + 1)
        require_memory({"Plan fewer weeks, stores or products.": size * CELL_BYTES})

        def of(column: str, rows: pd.DataFrame = plan) -> np.ndarray:
            return laid_out(rows, column, stores, named, self.weeks + 1)

        self._available = of("available")
        self._flags = {kind: np.nan_to_num(of(kind)) for kind in {PROMOTION, *mix} if kind in plan}
        flagged = sum(self._flags.values(), np.zeros(self._available.shape)) > 0
        price, standing = of("price"), of("price", plan[plan["week"] == EVERY])[..., -1]
        # A price for all weeks is regular, unless it is flagged as a promotion.
        base = np.where(np.isnan(standing) | flagged[..., -1], today.regular[:, self._columns], standing)
        self._regular = base[..., None].repeat(self.weeks + 1, axis=-1)
        dated = np.where(np.isnan(price), self._regular, price)
        if self.weeks:
            self._regular[..., :-1] = planned_regular(base, price[..., :-1], flagged[..., :-1])
        self._regular = np.where(np.isnan(price), base[..., None], np.fmax(self._regular, dated))
        self._price = dated

    def apply(self, shelf: Shelf, day: int) -> None:
        week, cells = min(max(day, 0) // WEEK, self.weeks), (slice(None), self._columns)
        shelf.regular[cells], shelf.price[cells] = self._regular[..., week], self._price[..., week]
        available = self._available[..., week]
        shelf.available[cells] = np.where(np.isnan(available), shelf.available[cells], available > 0)
        for name, flags in self._flags.items():
            shelf.promotion[cells] = np.maximum(shelf.promotion[cells], flags[..., week])
            for kind, share in ({name: 1.0} if name in self._mix else self._mix).items():
                running = shelf.kinds.setdefault(kind, np.zeros_like(shelf.promotion))
                running[cells] = np.maximum(running[cells], share * flags[..., week])
