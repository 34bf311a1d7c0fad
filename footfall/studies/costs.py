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
from footfall.studies.wording import some_of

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
        given = self._table
        prices = pd.concat([pd.Series(each.catalog.price, each.catalog.ids) for each in markets])
        prices = prices[~prices.index.duplicated()]
        if self.costs is not None:
            with blame(name_of(self.costs, "costs")):
                refuse_respelled(given.index, prices.index, "product")
                if not given.index.isin(prices.index).any():
                    markets[0].catalog.rows(given.index)
        assumed = prices * (np.nan if self.margin is None else 1 - self.margin)
        return [
            given.reindex(ids).fillna(pd.Series(each.catalog.cost, ids)).fillna(assumed).to_numpy(float)
            for each in markets
            for ids in [each.catalog.ids]
        ]

    def notes(self, markets: list[Market]) -> list[str]:
        """What became of the costs that were given, and of those that were not."""
        return [*self._table_notes(markets), *self._missing_notes(markets)]

    def _table_notes(self, markets: list[Market]) -> list[str]:
        catalog, given, notes = markets[0].catalog, self._table, []
        unknown = given.index.difference(np.concatenate([market.catalog.ids for market in markets]))
        if len(unknown):
            notes.append(f"The costs table lists products that are not in this market: {some_of(unknown)}.")
        if len(losing := catalog.ids[given.reindex(catalog.ids).to_numpy() > catalog.price]):
            notes.append(
                f"The costs table puts the cost above the price of {some_of(losing)}. Check its unit."
            )
        return notes

    def _missing_notes(self, markets: list[Market]) -> list[str]:
        known = self.model_copy(update={"margin": None}).per_unit(markets)
        lacking = pd.Index([]).append(
            [
                m.catalog.ids[np.isnan(cost) & (m.catalog.price > 0)]
                for m, cost in zip(markets, known, strict=True)
            ]
        )
        if not len(lacking):
            return (
                []
                if self.margin is None
                else ["Every product has a cost, so the assumed margin is not used."]
            )
        which = some_of(lacking.unique()) if np.isfinite(known[0]).any() else "every product"
        if self.margin is None:
            outcome = f"so the market's margin is left out. {HOW_TO_GIVE_COSTS}"
        else:
            outcome = f"so a margin of {100 * self.margin:g}% of the regular price is assumed."
        return [f"A cost is missing for {which}, {outcome}"]

    @cached_property
    def _table(self) -> pd.Series:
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
