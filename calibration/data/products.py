"""A category's products, described by the products table and by what the log says of them."""

import re
from collections.abc import Callable
from functools import cached_property

import pandas as pd

from abm.io.tables import as_text, snake_case
from abm.runtime.errors import InputError, suggest
from calibration.data.categories import Wanted
from calibration.data.dataset import canonical
from calibration.data.lines import Lines
from calibration.data.side_tables import describing

_NAMES = "(product|item|lineitem|article|sku)_(name|description|desc)|description"
_NOT_ATTRIBUTES = (
    "((product|item|article|sku)_?)?(name|description|desc|title|id|code)|sku|upc|ean|gtin|barcode|url"
    "|notes?|remarks?|comments?"
)
_ATTRIBUTES_IN_LOGS = ["brand", "manufacturer", "size", "pack_size", "flavour", "flavor", "cuisine"]


class Descriptions:
    def __init__(
        self, log: Lines, attributes: list[str] | None, refine: Callable[[pd.DataFrame], pd.DataFrame]
    ) -> None:
        self.log, self._asked, self._refine = log, attributes, refine

    def of(self, products: pd.DataFrame, wanted: Wanted) -> pd.DataFrame:
        """`products` are the category's rows of the products table, by id."""
        asked = self._asked
        key = self.log.columns.found["product"]
        for name in [*_ATTRIBUTES_IN_LOGS, *(key if len(key) > 1 else [])] if asked is None else asked:
            if snake_case(name) not in products and (found := self._column_in_log(name)):
                products[snake_case(name)] = self._attribute_in_log(found)
        if "cost" not in products and "cost" in self.log.columns:
            products["cost"] = self._costs
        products = self._refine(products)
        named = [column for column in [*products, *self.log.table.headers] if re.fullmatch(_NAMES, column)]
        for column in [each for each in named if each not in key and "name" not in products][:1]:
            products["name"] = products[column] if column in products else self._attribute_in_log(column)
        money = [name for name in ("price", "cost", "market", "name") if name in products]
        if asked is None:
            fixed = {snake_case(column) for column, values in wanted.items() if len(values) == 1}
            usable = [n for n in products if n not in fixed and products[n].notna().any()]
            asked = [name for name in usable if not re.fullmatch(_NOT_ATTRIBUTES, name)]
        for name in asked:
            if snake_case(name) not in products:
                raise InputError(f"data.attributes: there is no column '{name}'. {suggest(name, products)}")
        products = products[sorted({*map(snake_case, asked)} - {*money}) + money]
        return products.reset_index()

    def _column_in_log(self, name: str) -> str | None:
        if name in self.log.columns.extras:
            return self.log.columns[name]
        spellings = (name, f"{name}_name", f"{name}_type", f"primary_{name}", f"main_{name}")
        return next(filter(None, map(self.log.table.find, spellings)), None)

    def _attribute_in_log(self, column: str) -> pd.Series:
        """Each product's most frequent value."""
        pairs = pd.DataFrame(
            {"product": self.log.frame["product"], "value": describing(self.log.table, column)}
        )
        counts = pairs.groupby(["product", "value"], observed=True).size().sort_values(kind="stable")
        commonest = counts.reset_index(name="lines").drop_duplicates("product", keep="last")
        return commonest["value"].set_axis(as_text(commonest["product"]))

    @cached_property
    def _costs(self) -> pd.Series:
        """Each product's latest cost per unit in the log."""
        columns = self.log.columns
        lines = self.log.frame.assign(cost=columns.numbers("cost"))
        # In a log without prices, a cost may be what the customer paid.
        lines = lines[self.log.kept & (lines["cost"] >= 0) & lines["price"].notna()]
        if self.log.kind != "sales" and not re.search(
            "unit|price", columns["cost"]
        ):  # It may be the whole line's.
            lines = lines[lines["quantity"] == 1]
        latest = canonical(lines.filter(["date", "order", "cost", "product"]))
        return latest.groupby("product")["cost"].last()
