"""What a unit costs the seller. Costs are the user's to give, and are never guessed."""

from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from abm.documents import name_of
from abm.errors import blame
from abm.market import Market
from abm.schema import Strict, TableSource
from abm.tables import as_text, open_table
from calibration.data.columns import Columns, spellings
from footfall.studies.wording import some_of

HOW_TO_GIVE_COSTS = "Give a `costs` table (product, cost), or a `margin` to assume, such as 0.3."


class Costs(Strict):
    costs: TableSource | None = None
    """A table of `product` and `cost` per unit. It comes before the products' own `cost`."""
    margin: float | None = Field(None, gt=-10)
    """For products without a cost: the assumed margin as a share of the regular price, such as 0.3."""

    @field_validator("margin")
    @classmethod
    def _is_a_share(cls, margin: float | None) -> float | None:
        if margin is not None and margin >= 1:
            raise ValueError(f"give a share of the price, below 1. For {margin:g}%, write {margin / 100:g}")
        return margin

    def per_unit(self, markets: list[Market]) -> list[np.ndarray]:
        """Each market's costs, NaN where unknown. An assumed margin holds at the first one's prices."""
        given = self._table
        prices = pd.concat([pd.Series(each.catalog.price, each.catalog.ids) for each in markets])
        prices = prices[~prices.index.duplicated()]
        if len(given) and not given.index.isin(prices.index).any():
            with blame(name_of(self.costs, "costs")):
                markets[0].catalog.rows(given.index)
        assumed = prices * (np.nan if self.margin is None else 1 - self.margin)
        return [
            given.reindex(ids).fillna(pd.Series(each.catalog.cost, ids)).fillna(assumed).to_numpy(float)
            for each in markets
            for ids in [each.catalog.ids]
        ]

    def notes(self, markets: list[Market]) -> list[str]:
        """Which products have no cost, and what was done about them."""
        known = self.model_copy(update={"margin": None}).per_unit(markets)
        lacking = pd.Index([]).append(
            [
                m.catalog.ids[np.isnan(cost) & (m.catalog.price > 0)]
                for m, cost in zip(markets, known, strict=True)
            ]
        )
        if not len(lacking):
            return []
        which = some_of(lacking.unique()) if np.isfinite(known[0]).any() else "every product"
        if self.margin is None:
            outcome = f"so the market's margin is left out. {HOW_TO_GIVE_COSTS}"
        else:
            outcome = f"so a margin of {self.margin:.0%} of the regular price is assumed."
        return [f"A cost is missing for {which}, {outcome}"]

    @cached_property
    def _table(self) -> pd.Series:
        if self.costs is None:
            return pd.Series(dtype=float)
        opened = open_table(self.costs, expected=spellings("products"), name="costs")
        columns = Columns(opened, "products", {})
        product, cost = (opened.require(columns.found.get(role, [role])[0]) for role in ("product", "cost"))
        table = pd.DataFrame({"product": as_text(opened.ids(product)), "cost": opened.numbers(cost)})
        table = table.dropna().drop_duplicates()
        opened.reject(table["cost"] < 0, cost, "is negative. Correct it or leave it blank")
        opened.reject(table.duplicated("product"), product, "is listed again with another cost. Keep one row")
        return table.set_index("product")["cost"]
