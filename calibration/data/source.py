"""A log and its side tables, read once and cut into categories."""

import re
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from abm.errors import InputError, suggest
from abm.tables import as_text, snake_case
from calibration.data.columns import Columns, check_mapping, mapping, open_named
from calibration.data.dataset import Dataset, canonical
from calibration.data.elsewhere import monthly_tallies
from calibration.data.lines import Lines
from calibration.data.shaping import choices_of, no_purchases, purchases_of, sales_of
from calibration.data.side_tables import describing, read_keyed, read_network, read_prices, read_promotions
from calibration.data.spec import SIDE_TABLES, Category, DataSpec

_NAMES = "(product|item|article|sku)_(name|description|desc)|description"
_NOT_ATTRIBUTES = (
    "((product|item|article|sku)_?)?(name|description|desc|title|id|code)|sku|upc|ean|gtin|barcode|url"
    "|notes?|remarks?|comments?"
)
MIXED_CATEGORIES = "The log mixes categories"
_ATTRIBUTES_IN_LOGS = ["brand", "manufacturer", "size", "pack_size", "flavour", "flavor", "cuisine"]


class Source:
    """Every table of a job. `dataset` cuts out one category without reading anything again."""

    category_column = "category"
    """The column that a bare `category` value refers to."""

    def __init__(self, spec: DataSpec) -> None:
        self.spec = spec
        names = [spec.log, *(name for name in SIDE_TABLES if getattr(spec, name) is not None)]
        tables = {name: open_named(spec, name) for name in names}
        check_mapping(spec, tables)
        self.sources = list(dict.fromkeys(p for n in names if isinstance(p := getattr(spec, n), Path)))
        columns = Columns(tables.pop(spec.log), spec.log, mapping(spec))
        self.log = Lines(columns)
        # Side tables most likely call their keys what the log calls them.
        keys = {role: columns.found[role] for role in ("customer", "product", "store") if role in columns}
        self._columns = {name: Columns(table, name, keys | mapping(spec)) for name, table in tables.items()}
        self._side = {name: self._read_side(name) for name in tables}
        self._labels: dict[str, pd.Series] = {}

    def categories(self, column: str | None = None) -> pd.Series:
        """The number of usable lines for each value of a column in the log or the products table."""
        counts = self._line_labels(column or self.category_column)[
            self.log.frame["reason"] == 0
        ].value_counts()
        counts.index = counts.index.astype(str)
        return counts[counts > 0].sort_index().sort_values(ascending=False, kind="stable").rename("rows")

    def size(self, category: Category | None) -> int:
        """The number of usable lines in a category."""
        chosen = [self._select(column, values) for column, values in self._filter(category).items()]
        return int(np.all([self.log.frame["reason"] == 0, *chosen], axis=0).sum())

    def dataset(self, category: Category | None = None) -> Dataset:
        """One category's tables. By default, those of the job's own `category`, or of the whole log."""
        wanted = self._filter(self.spec.category if category is None else category)
        inside = np.ones(len(self.log.frame), bool)
        for column, values in wanted.items():
            inside &= self._select(column, values)
        lines, ledger = self.log.frame[inside], self.log.ledger(inside)
        if not (lines["reason"] == 0).any():
            dropped = ", ".join(f"{row.reason}: {row.rows:,}" for row in ledger[2:].itertuples())
            raise InputError(f"{self.log.table.label}: no purchases are left. Rows dropped: {dropped}.")
        offers = sales = None
        if self.log.kind == "choices":
            purchases, offers = choices_of(self.log, lines)
        elif self.log.kind == "sales":
            purchases, sales = no_purchases(lines), sales_of(self.log, lines)
        else:
            purchases = purchases_of(lines)
        seen = next(table for table in (offers, sales, purchases) if table is not None)["product"].unique()
        notes = [*self.log.notes, *_crowd_note(purchases)]
        if not wanted and self.log.table.find("category") and len(names := self.categories("category")) > 1:
            notes.append(
                f"{MIXED_CATEGORIES}, so {names.index[0]} and {names.index[1]} count as substitutes. "
                "If they are not, choose one with `data.category`."
            )
        products = self._products(pd.Index(seen), wanted, notes)
        return Dataset(
            purchases=purchases,
            products=products,
            ledger=ledger,
            consumers=self._side.get("consumers"),
            promotions=self._about("promotions", products["product"]),
            prices=self._about("prices", products["product"]),
            network=self._side.get("network"),
            ideal_points=self._side.get("ideal_points"),
            offers=offers,
            sales=sales,
            trips=self._trips_beyond(purchases) if wanted else None,
            elsewhere=self._elsewhere(inside, products, wanted),
            matched=self.log.columns.matched,
            notes=notes,
            sources=self.sources,
        )

    def _read_side(self, name: str) -> pd.DataFrame:
        columns = self._columns[name]
        dated = name in ("promotions", "prices")
        key = "product" if dated or name == "products" else "customer"
        if dated:
            frame = (read_prices if name == "prices" else read_promotions)(columns, self.log)
        else:
            frame = read_network(columns) if name == "network" else read_keyed(columns, key)
        for role in [key, "store"] if dated else [key]:
            theirs = frame[role].dropna()
            ours = self.log.frame[role].cat.categories if role in self.log.frame else []
            if not len(theirs) or not len(ours) or _among(theirs, ours).any():
                continue
            if name != "promotions":
                raise InputError(
                    f"{columns.table.label}: no {role} here, such as '{theirs.iloc[0]}', is in the log, "
                    f"which has ids such as '{ours[0]}'. Write them alike, or set `columns`."
                )
            self.log.notes.append(f"No {role} in the promotions, such as '{theirs.iloc[0]}', is in the log.")
        return frame

    def _about(self, name: str, products: pd.Series) -> pd.DataFrame | None:
        table = self._side.get(name)
        return None if table is None else table[_among(table["product"], products)].reset_index(drop=True)

    def _filter(self, category: Category | None) -> dict[str, list[str]]:
        if category is None:
            return {}
        pairs = category if isinstance(category, dict) else {self.category_column: category}
        return {
            c: [str(v).strip() for v in (vs if isinstance(vs, list) else [vs])] for c, vs in pairs.items()
        }

    def _product_labels(self, column: str) -> pd.Series | None:
        """A column of the products table as typed, by product."""
        columns = self._columns.get("products")
        if columns is None or not (found := columns.table.find(column)):
            return None
        labels = columns.table.labels(found).set_axis(as_text(columns.ids("product")))
        return labels[~labels.index.duplicated()]

    def _line_labels(self, column: str) -> pd.Series:
        if column not in self._labels:
            self._labels[column] = self._read_line_labels(column)
        return self._labels[column]

    def _read_line_labels(self, column: str) -> pd.Series:
        log = self.log
        if column in log.columns:
            return log.table.labels(log.columns[column])
        if found := log.table.find(column):
            return log.table.labels(found)
        if (labels := self._product_labels(column)) is None:
            known = [*log.table.headers, *self._side.get("products", [])]
            raise InputError(
                f"data.category: neither {log.table.label} nor a products table has a column '{column}'. "
                f"Write `category: {{COLUMN: VALUE}}`. {suggest(column, known)}"
            )
        product = log.frame["product"].cat
        by_code = labels.reindex(product.categories).array
        return pd.Series(by_code.take(product.codes.to_numpy(), allow_fill=True), log.frame.index)

    def _select(self, column: str, values: list[str]) -> np.ndarray:
        labels = self._line_labels(column)
        for value in values:
            if value not in labels.cat.categories:
                raise InputError(
                    f"data.category: no {column} is '{value}'. {suggest(value, labels.cat.categories)}"
                )
        return labels.isin(values).to_numpy()

    def _products(self, seen: pd.Index, wanted: dict[str, list[str]], notes: list[str]) -> pd.DataFrame:
        listed = self._side.get("products", pd.DataFrame({"product": seen})).set_index("product")
        if unlisted := len(seen.difference(listed.index)):
            notes.append(
                f"{unlisted:,} products in the log are not in the products table, so lack attributes."
            )
        members = listed.index
        for column, values in wanted.items():
            labels = self._product_labels(column)
            members = (
                members[:0] if labels is None else members.intersection(labels.index[labels.isin(values)])
            )
        products = listed.reindex(seen.union(members).sort_values()).rename_axis("product")
        asked = self.spec.attributes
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
        notes += _stray_text_notes(products)
        return products.reset_index()

    def _refine(self, products: pd.DataFrame) -> pd.DataFrame:
        """A hook for attributes that depend on the category."""
        return products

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
        lines = lines[(lines["reason"] == 0) & (lines["cost"] >= 0) & lines["price"].notna()]
        if not re.search("unit|price", columns["cost"]):  # It may be the whole line's.
            lines = lines[lines["quantity"] == 1]
        latest = canonical(lines.filter(["date", "order", "cost", "product"]))
        return latest.groupby("product")["cost"].last()

    def _trips_beyond(self, purchases: pd.DataFrame) -> pd.DataFrame | None:
        if self.log.kind != "transactions" or "date" not in purchases:
            return None
        return (
            self._trips if len(self._trips) > len(purchases[self._trips.columns].drop_duplicates()) else None
        )

    def _elsewhere(self, inside: np.ndarray, products: pd.DataFrame, wanted: dict) -> pd.DataFrame | None:
        lines = self.log.frame
        others = ~inside & (lines["reason"] == 0).to_numpy()
        if self.log.kind != "transactions" or "date" not in lines or not others.any():
            return None
        names = products.select_dtypes(exclude="number").columns.difference(["product", "name", "market"])
        tables = [self.log.table, self._columns.get("products", self.log.columns).table]
        labels = {n: self._line_labels(n)[others] for n in names if any(table.find(n) for table in tables)}
        category = self._line_labels(next(iter(wanted)))[others]
        return monthly_tallies(lines.loc[others, ["customer", "date", "price"]], category, labels)

    @cached_property
    def _trips(self) -> pd.DataFrame:
        lines = self.log.frame
        keys = [name for name in ("customer", "date", "store") if name in lines]
        return canonical(lines.loc[lines["reason"] == 0, keys].drop_duplicates(), "date")


def _among(ids: pd.Series, others: pd.Index | pd.Series) -> np.ndarray:
    """As `isin`, which is slow for long lists of text."""
    return pd.Index(others).get_indexer(ids) >= 0


def _stray_text_notes(products: pd.DataFrame) -> list[str]:
    notes = []
    for name in products.select_dtypes(exclude="number"):
        values = products[name].dropna()
        stray = values[~values.str.fullmatch("-?[0-9.,]+")]
        if 0 < len(stray) < len(values) / 2:
            notes.append(
                f"The attribute '{name}' is read as text, not numbers, because of '{stray.iloc[0]}'."
            )
    return notes


def _crowd_note(purchases: pd.DataFrame) -> list[str]:
    lines = purchases["customer"].value_counts()
    if len(lines) < 50 or lines.iloc[0] < 0.2 * len(purchases):
        return []
    return [
        f"Customer '{lines.index[0]}' has {lines.iloc[0] / len(purchases):.0%} of the purchases. "
        "If that id stands for unknown customers, leave those cells blank."
    ]
