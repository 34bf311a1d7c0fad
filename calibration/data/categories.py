"""Which lines and products belong to a category, by a column of the log or of the products table."""

import numpy as np
import pandas as pd

from abm.io.tables import as_text
from abm.runtime.errors import InputError, suggest
from calibration.data.columns import Columns
from calibration.data.lines import Lines
from calibration.data.spec import Category

Wanted = dict[str, list[str]]
"""By column, the values to keep."""


class Categories:
    def __init__(self, log: Lines, products: Columns | None, default_column: str) -> None:
        self.log, self._products, self.default_column = log, products, default_column
        self._labels: dict[str, pd.Series] = {}

    def has(self, column: str) -> bool:
        return bool(self.log.table.find(column) or (self._products and self._products.table.find(column)))

    def products_in(self, wanted: Wanted, listed: pd.Index) -> pd.Index:
        """Those of the products table that belong, whether or not they sold."""
        for column, values in wanted.items():
            labels = self.of_products(column)
            listed = (
                listed[:0] if labels is None else listed.intersection(labels.index[_has_any(labels, values)])
            )
        return listed

    def wanted(self, category: Category | None) -> Wanted:
        if category is None:
            return {}
        pairs = category if isinstance(category, dict) else {self.default_column: category}
        return {
            c: [str(v).strip() for v in (vs if isinstance(vs, list) else [vs])] for c, vs in pairs.items()
        }

    def of_products(self, column: str) -> pd.Series | None:
        """A column of the products table as typed, by product."""
        columns = self._products
        if columns is None or not (found := columns.table.find(column)):
            return None
        labels = columns.table.labels(found).set_axis(as_text(columns.ids("product")))
        return labels[~labels.index.duplicated()]

    def of_lines(self, column: str) -> pd.Series:
        if column not in self._labels:
            self._labels[column] = self._read(column)
        return self._labels[column]

    def _read(self, column: str) -> pd.Series:
        log = self.log
        if column in log.columns:
            return log.table.labels(log.columns[column])
        if found := log.table.find(column):
            return log.table.labels(found)
        if (labels := self.of_products(column)) is None:
            known = [*log.table.headers, *(self._products.table.headers if self._products else [])]
            raise InputError(
                f"data.category: neither {log.table.label} nor a products table has a column '{column}'. "
                f"Write `category: {{COLUMN: VALUE}}`. {suggest(column, known)}"
            )
        product = log.frame["product"].cat
        by_code = labels.reindex(product.categories).array
        return pd.Series(by_code.take(product.codes.to_numpy(), allow_fill=True), log.frame.index)

    def lines_in(self, column: str, values: list[str]) -> np.ndarray:
        labels = self.of_lines(column)
        for value in values:
            if not _is_any(labels.cat.categories, [value]).any():
                raise InputError(
                    f"data.category: no {column} is '{value}'. {suggest(value, labels.cat.categories)}"
                )
        return _has_any(labels, values)


def _is_any(levels: pd.Index, values: list[str]) -> np.ndarray:
    """Categories are words, so their case does not count."""
    return levels.str.lower().isin([value.lower() for value in values])


def _has_any(labels: pd.Series, values: list[str]) -> np.ndarray:
    return np.append(_is_any(labels.cat.categories, values), False)[labels.cat.codes]
