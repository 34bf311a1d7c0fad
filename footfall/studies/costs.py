"""What a unit costs the seller. Costs are the user's to give, and are never guessed."""

from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import field_validator

from abm.io.documents import name_of
from abm.io.schema import Strict, TableSource
from abm.io.tables import as_text, open_table
from abm.market import Market
from abm.runtime.errors import InputError, blame
from calibration.data.columns import Columns
from calibration.data.spellings import spellings
from footfall.studies.ids import refuse_respelled
from footfall.studies.percentages import Share

HOW_TO_GIVE_COSTS = "Give a `costs` table (product, cost), or a `margin` to assume, such as 0.3."


class Costs(Strict):
    costs: TableSource | None = None
    """A table of `product` and `cost` per unit. It comes before the products' own `cost`."""
    margin: Share | None = None
    """For products without a cost: the assumed margin as a share of the regular price, such as 0.3 or 30%."""

    @field_validator("margin")
    @classmethod
    def _is_a_share(cls, margin: float | None) -> float | None:
        if margin is not None and margin >= 1:
            raise ValueError(f"give a share of the price, below 1. For {margin:g}%, write {margin / 100:g}")
        if margin is not None and margin <= -10:
            raise ValueError("give a share of the price, such as 0.3 or 30%")
        return margin

    @property
    def given(self) -> bool:
        return self.costs is not None or self.margin is not None

    def per_unit(self, markets: list[Market]) -> list[np.ndarray]:
        """Each market's costs, NaN where unknown. An assumed margin holds at the first one's prices."""
        given = self.given_costs
        prices = pd.concat([pd.Series(each.catalog.price, each.catalog.ids) for each in markets])
        prices = prices[~prices.index.duplicated()]
        if self.costs is not None:
            with blame(name_of(self.costs, "costs")):
                refuse_respelled(given.index, prices.index, "product")
                if not given.index.isin(prices.index).any():
                    markets[0].catalog.rows(given.index)
        assumed = prices * (np.nan if self.margin is None else 1 - self.margin)
        own = [pd.Series(each.catalog.cost, each.catalog.ids) for each in markets]
        return [given.reindex(cost.index).fillna(cost).fillna(assumed).to_numpy(float) for cost in own]

    @cached_property
    def given_costs(self) -> pd.Series:
        if self.costs is None:
            return pd.Series(dtype=float)
        opened = open_table(self.costs, expected=spellings("products"), name="costs")
        columns = Columns(opened, "products", {})
        product, cost = (opened.require(columns.found.get(role, [role])[0]) for role in ("product", "cost"))
        table = pd.DataFrame({"product": as_text(opened.ids(product)), "cost": opened.numbers(cost)})
        table = table.dropna(subset="cost").drop_duplicates()
        if table.empty:
            raise InputError(f"{opened.label}: it holds no costs. Give a row of product and cost for each.")
        opened.reject(table["product"].isna(), product, "is blank. Name the product or remove the row")
        opened.reject(table["cost"] < 0, cost, "is negative. Correct it or leave it blank")
        opened.reject(table.duplicated("product"), product, "is listed again with another cost. Keep one row")
        return table.set_index("product")["cost"]


def store_premiums(market: Market, cost: np.ndarray) -> np.ndarray | None:
    """(stores, products): how much more a store pays, where `cost` is the product's own one."""
    if market.assortment["cost"].isna().all():
        return None
    return np.nan_to_num(market.by_store("cost") - cost) * (cost == market.catalog.cost)
