"""What a unit costs the seller. Costs are the user's to give, and are never guessed."""

from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from abm.errors import InputError, blame
from abm.market import Market
from abm.schema import Strict, TableSource
from abm.tables import as_text, open_table
from calibration.data.columns import Columns, spellings

HOW_TO_GIVE_COSTS = "Give a `costs` table (product, cost) or an assumed `margin`, such as 0.3."


class Costs(Strict):
    costs: TableSource | None = None
    """A table of `product` and `cost` per unit. It comes before the products' own `cost`."""
    margin: float | None = Field(None, gt=-10, lt=1)
    """For products without a cost: the assumed margin as a share of the regular price, such as 0.3."""

    def per_unit(self, markets: list[Market]) -> list[np.ndarray]:
        """Each market's costs, NaN where unknown. An assumed margin holds at the first one's prices."""
        given = self._table()
        prices = pd.concat([pd.Series(each.catalog.price, each.catalog.ids) for each in markets])
        prices = prices[~prices.index.duplicated()]
        if len(given) and not given.index.isin(prices.index).any():
            with blame(str(self.costs) if isinstance(self.costs, Path) else "costs"):
                markets[0].catalog.rows(given.index)
        assumed = prices * (np.nan if self.margin is None else 1 - self.margin)
        return [
            given.reindex(ids).fillna(pd.Series(each.catalog.cost, ids)).fillna(assumed).to_numpy(float)
            for each in markets
            for ids in [each.catalog.ids]
        ]

    def _table(self) -> pd.Series:
        if self.costs is None:
            return pd.Series(dtype=float)
        opened = open_table(self.costs, expected=spellings("products"), name="costs")
        columns = Columns(opened, "products", {})
        product, cost = (columns.found.get(role, [role])[0] for role in ("product", "cost"))
        table = pd.DataFrame(
            {
                "product": as_text(opened.ids(opened.require(product))),
                "cost": opened.numbers(opened.require(cost)),
            }
        )
        table = table.dropna().drop_duplicates()
        for wrong in table["product"][table["product"].duplicated() | (table["cost"] < 0)][:1]:
            raise InputError(f"costs: give '{wrong}' one cost, of 0 or more.")
        return table.set_index("product")["cost"]
