"""The products: their rows, their local markets, and their places in attribute space."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from abm.io.tables import read_table, snake_case
from abm.runtime.errors import InputError, blame, positions_of, suggest
from abm.state.products import MAX_PRODUCTS, ProductsSpec, made_up
from abm.state.space import AttributeSpace, Scales

NUMBERS = ["price", "cost", "appeal", "appeal_error", "reference_price", "lowest_price", "highest_price"]
HIDDEN = ["true_quality", "true_noise"]
NUMBERS += [*HIDDEN, "mean_rating", "rating_count", "opens_at", "closes_at", "first_step", "last_step"]
NUMBERS += [
    "off_shelf",
    "price_sensitivity",
    "price_sensitivity_error",
    "deal_response",
    "promotion_response",
]
NUMBERS += ["drift_sd", "shock_sd", "store_noise_sd"]  # for forecast bands
NOT_ATTRIBUTES = {"product", "name", "market", "launched", *NUMBERS}
CHEAPEST_LAUNCH = 0.5  # of similar products' price; less tells of what the attributes miss, such as size


def is_attribute(column: str) -> bool:
    """Whether a column has no meaning of its own."""
    return column.partition("=")[0] not in NOT_ATTRIBUTES


def product_table(
    spec: ProductsSpec, labels: list[str], launches: Mapping[str, Mapping], seed: int, steps: int
) -> pd.DataFrame:
    """The listed products, then the new ones that `launches` holds by their events' keys.

    `labels` are the columns that hold text although they may look like numbers.
    """
    if spec.table is None:
        table = made_up(spec, seed, steps)
        table = table.astype(dict.fromkeys(table.columns.intersection(labels), str))
    else:
        ids = ["product", "name", "market", "brand", *labels]
        table = read_table(spec.table, ids=ids, numbers=NUMBERS, required=["product"], name="products")
    if not 0 < len(table) <= MAX_PRODUCTS:
        raise InputError(f"products: there are {len(table):,}. Give between 1 and {MAX_PRODUCTS:,}.")
    parts = [table.assign(launched=False)]
    for key, product in launches.items():
        with blame(key):
            parts.append(_new_product(table, product).assign(launched=True))
    return _checked(pd.concat(parts, ignore_index=True))


def _new_product(table: pd.DataFrame, product: Mapping) -> pd.DataFrame:
    numeric = list(table.select_dtypes("number"))
    row = pd.DataFrame([product], dtype=object)
    row = read_table(row, ids=table.columns.difference(numeric), numbers=numeric + NUMBERS, name="product")
    positions_of(row.columns, table.columns.union([*NUMBERS, "name"]), "product column")
    needed = {"price", "market"} & set(table.dropna(axis=1, how="all"))
    for column in needed - set(row.dropna(axis=1)):
        raise InputError(f"give the new product's `{column}`.")
    return row


def _checked(table: pd.DataFrame) -> pd.DataFrame:
    for repeated in table["product"][table["product"].duplicated()][:1]:
        raise InputError(f"products: '{repeated}' is listed twice. Give each product its own id.")
    for column in {"price", "reference_price"} & set(table):
        for product in table["product"][table[column] <= 0][:1]:
            raise InputError(f"products: the {column} of '{product}' must be above 0.")
    for column in {"fee", "true_noise", "rating_count"} & set(table.select_dtypes("number")):
        for product in table["product"][table[column] < 0][:1]:
            raise InputError(f"products: the {column} of '{product}' cannot be negative.")
    if {"first_step", "last_step"} <= set(table):
        for product in table["product"][table["last_step"] < table["first_step"]][:1]:
            raise InputError(f"products: the last_step of '{product}' is before its first_step.")
    if "market" in table and table["market"].isna().any():
        raise InputError("products: some have no `market`. Give one to all of them, or to none.")
    return table


class Catalog:
    """Products sorted by local market and id, so that each market's are one slice, whatever the row order.

    Every reference value comes from the products that are listed from the start: a launch moves none.
    """

    def __init__(self, table: pd.DataFrame, attributes: list[str] | None, scales: Scales) -> None:
        """By default the attributes are the columns that have no meaning of their own."""
        self.table = table.sort_values([c for c in ("market", "product") if c in table], ignore_index=True)
        self.ids = pd.Index(self.table["product"], name="product")
        self.listed = ~self.table.pop("launched").to_numpy(bool)
        local, self.markets = pd.factorize(self.table.get("market", pd.Series("", self.table.index)))
        self.local = local.astype(np.int32)
        edges = np.searchsorted(local, np.arange(len(self.markets) + 1)).tolist()
        self.slices = [slice(first, last) for first, last in pairwise(edges)]
        self.price, self.cost = self.numbers("price"), self.numbers("cost")
        if attributes is None:
            attributes = [column for column in self.table if is_attribute(column)]
        self.attributes = [self.column(name).name for name in attributes]
        self.scales = scales

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, products: Sequence[str] | pd.Series) -> np.ndarray:
        return positions_of(products, self.ids, "product")

    def column(self, name: str) -> pd.Series:
        if snake_case(name) in HIDDEN:
            raise InputError(f"'{name}' is hidden from consumers, who have to learn it. Use another column.")
        if snake_case(name) not in self.table:
            raise InputError(f"the products have no column '{name}'. {suggest(name, self.table)}")
        return self.table[snake_case(name)]

    def named(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with each product's `name` beside its id, where the products have names."""
        if "name" not in self.table:
            return table
        table, names = table.copy(), self.table["name"].set_axis(self.ids)
        table.insert(list(table).index("product") + 1, "name", table["product"].map(names))
        return table

    def numbers(self, name: str) -> np.ndarray:
        """An optional numeric column; NaN where it is not given."""
        if name not in self.table:
            return np.full(len(self), np.nan)
        try:
            return self.table[name].to_numpy(float)
        except ValueError:
            raise InputError(f"products: the column '{name}' must hold numbers.") from None

    def factors(self, name: str) -> np.ndarray:
        """An optional column that multiplies something. A launch without one is like similar products."""
        return self.like(self.numbers(name))[0] if name in self.table else np.ones(len(self))

    def having(self, attribute: str, values: Sequence[str]) -> np.ndarray:
        column = self.column(attribute)
        wanted = pd.to_numeric(pd.Series(values), errors="coerce") if column.dtype.kind == "f" else values
        positions_of(wanted, pd.Index(column.dropna().unique()), attribute)
        return column.isin(wanted).to_numpy()

    def require_known(self, favourites: pd.DataFrame) -> None:
        """Refuse a header, such as `size` or `brand=A`, or a favourite level that no product has."""
        for header, cells in favourites.items():
            attribute, _, level = header.partition("=")
            if self.column(attribute).dtype.kind != "f":
                self.having(attribute, [level] if level else list(cells.dropna().unique()))
            elif cells.dtype.kind != "f" and cells.notna().any():
                raise InputError(f"the column '{header}' must hold numbers.")

    def first_alike(self, attribute: str) -> np.ndarray:
        """For each product, the first in its market with the same attribute; itself where that is missing."""
        rows = pd.Series(np.arange(len(self)))
        return (
            rows.groupby([self.local, self.column(attribute)])
            .transform("min")
            .fillna(rows)
            .to_numpy(np.int32)
        )

    @cached_property
    def space(self) -> AttributeSpace:
        return AttributeSpace(self.table[self.attributes], self.listed, self.scales)

    def like(self, values: np.ndarray) -> tuple[np.ndarray, float]:
        """`values`, with the missing and the launched products' predicted from attributes; and the error."""
        known = self.listed & np.isfinite(values)
        if known.all():
            return values, 0.0
        predicted, error = self.space.predict(
            values, known, np.nan_to_num(self.numbers("appeal_error"), nan=0.0)
        )
        return np.where(known, values, predicted), error

    @cached_property
    def reference_price(self) -> np.ndarray:
        """A launched product's is what products like it cost, so that its own price counts."""
        if self.scales.price != "product":
            priced = self.price[self.listed & np.isfinite(self.price)]
            return np.full(len(self), self.scales.price or (priced.mean() if len(priced) else 1.0))
        given = self.numbers("reference_price")
        own = np.where(np.isnan(given), self.price, given)
        alike = np.fmin(np.exp(self.like(np.log(own))[0]), self.price / CHEAPEST_LAUNCH)
        return np.where(self.listed | np.isfinite(given), own, alike)

    @cached_property
    def appeal(self) -> tuple[np.ndarray, np.ndarray]:
        """Each product's constant and its standard error. Where none is given, attributes predict it."""
        given = self.numbers("appeal")
        predicted, error = self.like(given)
        stated = np.nan_to_num(self.numbers("appeal_error"))
        return np.where(np.isnan(given), predicted, given), np.where(np.isnan(given), error, stated)
