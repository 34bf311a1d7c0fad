"""A log and its side tables, read once and cut into categories."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from abm.runtime.errors import InputError
from calibration.data.categories import Categories, Wanted
from calibration.data.cautions import (
    crowd_warning,
    stray_text_notes,
    twin_warning,
    unlisted_warnings,
)
from calibration.data.columns import Columns
from calibration.data.dataset import Dataset, canonical
from calibration.data.joins import Joined, joined
from calibration.data.ledger import (
    KEPT,
    NO_CATEGORY,
    OTHER_CATEGORIES,
    OUTSIZED,
    ledger_of,
    loss_warnings,
)
from calibration.data.lines import Lines
from calibration.data.opening import check_mapping, lengthened, mapping, open_named
from calibration.data.other_categories import monthly_tallies
from calibration.data.products import Descriptions
from calibration.data.shaping import choices_of, no_purchases, purchases_of, sales_of
from calibration.data.side_tables import read_keyed, read_network, read_prices, read_promotions
from calibration.data.spec import SIDE_TABLES, Category, DataSpec
from calibration.data.spellings import ROLES
from calibration.data.strays import outsized


class Source:
    """Every table of a job. `dataset` cuts out one category without reading anything again."""

    category_column = "category"
    """The column that a bare `category` value refers to."""

    def __init__(self, spec: DataSpec) -> None:
        self.spec = spec
        names = [spec.log, *(name for name in SIDE_TABLES if getattr(spec, name) is not None)]
        tables = {name: open_named(spec, name) for name in names}
        log = lengthened(tables.pop(spec.log), spec.log, spec)
        columns = Columns(log, spec.log, mapping(spec), strict=False)
        check_mapping(spec, columns, tables)
        self.sources = list(dict.fromkeys(p for n in names if isinstance(p := getattr(spec, n), Path)))
        self.log = Lines(columns, spec)
        # Side tables most likely call their keys what the log calls them.
        keys = {role: columns.found[role] for role in ("customer", "product", "store") if role in columns}
        self._columns = {name: Columns(table, name, keys | mapping(spec)) for name, table in tables.items()}
        self._joined = {name: self._read_side(name) for name in tables}
        self._side = {name: side.frame for name, side in self._joined.items()}
        self._categories = Categories(self.log, self._columns.get("products"), self.category_column)
        self._descriptions = Descriptions(self.log, spec.attributes, self._refine)

    def categories(self, column: str | None = None) -> pd.Series:
        """The number of usable lines for each value of a column in the log or the products table."""
        counts = self._categories.of_lines(column or self.category_column)[self.log.kept].value_counts()
        counts.index = counts.index.astype(str)
        return counts[counts > 0].sort_index().sort_values(ascending=False, kind="stable").rename("rows")

    def size(self, category: Category | None) -> int:
        """The number of usable lines in a category."""
        chosen = [
            self._categories.lines_in(column, values)
            for column, values in self._categories.wanted(category).items()
        ]
        return int(np.all([self.log.kept, *chosen], axis=0).sum())

    def dataset(self, category: Category | None = None) -> Dataset:
        """One category's tables. By default, those of the job's own `category`, or of the whole log."""
        wanted = self._categories.wanted(self.spec.category if category is None else category)
        warnings = list(self.log.columns.warnings)
        inside, reason = self._reasons(wanted, warnings)
        lines = self.log.frame[inside].assign(reason=reason[inside])
        ledger = ledger_of(self.log.frame, reason, self.log.table.skipped)
        if not (reason == KEPT).any():
            dropped = ", ".join(f"{row.reason}: {row.rows:,}" for row in ledger[2:].itertuples())
            raise InputError(f"{self.log.table.label}: no purchases are left. Rows dropped: {dropped}.")
        self._check_currency(reason == KEPT)
        offers = sales = None
        if self.log.kind == "choices":
            purchases, offers = choices_of(self.log, lines)
        elif self.log.kind == "sales":
            purchases, sales = no_purchases(lines), sales_of(self.log, lines)
        else:
            purchases = purchases_of(lines)
        seen = next(table for table in (offers, sales, purchases) if table is not None)["product"].unique()
        notes = [*self.log.columns.notes, *self._unused_columns()]
        if not wanted and self._categories.has("category") and len(names := self.categories("category")) > 1:
            warnings.append(
                f"The log mixes categories, so {names.index[0]} and {names.index[1]} count as substitutes. "
                "If they are not, choose one with `data.category`."
            )
        products = self._products(pd.Index(seen), wanted, notes)
        notes += stray_text_notes(products.drop(columns="product"))
        warnings += [*loss_warnings(ledger), *crowd_warning(purchases), *twin_warning(pd.Index(seen))]
        warnings += unlisted_warnings(lines.loc[lines["reason"] == KEPT, "product"], self._side)
        warnings += [warning for side in self._joined.values() for warning in side.warnings()]
        side_ledgers = [side.ledger(products["product"]) for side in self._joined.values()]
        return Dataset(
            purchases=purchases,
            products=products,
            ledger=ledger,
            side_ledger=pd.concat(side_ledgers, ignore_index=True) if side_ledgers else None,
            consumers=self._side.get("consumers"),
            promotions=self._about("promotions", products["product"]),
            prices=self._about("prices", products["product"]),
            network=self._side.get("network"),
            ideal_points=self._side.get("ideal_points"),
            offers=offers,
            sales=sales,
            promotion_kinds=self.log.promotion_kinds,
            numbers_weeks=bool(self.log.calendar.period_days),
            stores=self._side.get("stores"),
            trips=self._trips_beyond(purchases) if wanted else None,
            other_categories=self._other_categories(inside, products, wanted),
            matched=self.log.columns.matched,
            notes=notes,
            warnings=warnings,
            sources=self.sources,
        )

    def _reasons(self, wanted: Wanted, warnings: list[str]) -> tuple[np.ndarray, pd.Series]:
        """Which lines are inside a category, and each line's reason when only those are wanted."""
        log = self.log
        inside, unknown = np.ones(len(log.frame), bool), np.ones(len(log.frame), bool)
        for column, values in wanted.items():
            selected = self._categories.lines_in(column, values)
            inside &= selected
            unknown &= selected | self._categories.of_lines(column).isna().to_numpy()
        reason = log.frame["reason"].mask(~inside, OTHER_CATEGORIES).mask(unknown & ~inside, NO_CATEGORY)
        if log.kind == "transactions" and (huge := outsized(log.frame[inside & log.kept])).any():
            rows = huge.index[huge]
            reason[rows] = OUTSIZED
            where = log.name_rows(rows, "revenue" if log.frame["revenue"][rows].notna().all() else "quantity")
            warnings.append(f"Left out, as out of all proportion to the other lines: {where}.")
        return inside, reason

    def _check_currency(self, kept: pd.Series) -> None:
        table = self.log.table
        for column in filter(None, map(table.find, ("currency", "currency_code"))):
            found = sorted(set(table.labels(column)[kept].dropna().str.upper()))
            if len(found) > 1 and self.log.frame["price"].notna().any():
                raise InputError(
                    f"{table.label}: it has several currencies ({', '.join(found[:8])}). Keep one, as "
                    f"in `category: {{{column}: {found[0]}}}`, or convert them and remove the column."
                )

    def _read_side(self, name: str) -> Joined:
        columns, log = self._columns[name], self.log
        if name in ("promotions", "prices"):
            frame = (read_prices if name == "prices" else read_promotions)(columns, log)
        elif name == "network":
            frame = read_network(columns)
        else:
            frame = read_keyed(columns, ROLES[name].split()[0])
        return joined(columns, frame, log.frame, log.frame["date"][log.kept] if "date" in log.frame else None)

    def _unused_columns(self) -> list[str]:
        """In the other side tables, every column is an attribute."""
        tables = [
            self._columns[name] for name in ("promotions", "prices", "network") if name in self._columns
        ]
        return [
            f"These columns of {columns.kind} play no part: {', '.join(map(columns.header, columns.others))}."
            for columns in tables
            if columns.others
        ]

    def _about(self, name: str, products: pd.Series) -> pd.DataFrame | None:
        return self._joined[name].about(products) if name in self._joined else None

    def _products(self, seen: pd.Index, wanted: Wanted, notes: list[str]) -> pd.DataFrame:
        listed = self._side.get("products", pd.DataFrame({"product": seen})).set_index("product")
        if unlisted := len(seen.difference(listed.index)):
            notes.append(
                f"{unlisted:,} products in the log are not in the products table, so lack attributes."
            )
        members = seen.union(self._categories.products_in(wanted, listed.index)).sort_values()
        return self._descriptions.of(listed.reindex(members).rename_axis("product"), wanted)

    def _refine(self, products: pd.DataFrame) -> pd.DataFrame:
        """A hook for attributes that depend on the category."""
        return products

    def _trips_beyond(self, purchases: pd.DataFrame) -> pd.DataFrame | None:
        if self.log.kind != "transactions" or "date" not in purchases:
            return None
        return (
            self._trips if len(self._trips) > len(purchases[self._trips.columns].drop_duplicates()) else None
        )

    def _other_categories(
        self, inside: np.ndarray, products: pd.DataFrame, wanted: Wanted
    ) -> pd.DataFrame | None:
        lines = self.log.frame
        others = ~inside & self.log.kept
        if self.log.kind != "transactions" or "date" not in lines or not others.any():
            return None
        names = products.select_dtypes(exclude="number").columns.difference(["product", "name", "market"])
        labels = {n: self._categories.of_lines(n)[others] for n in names if self._categories.has(n)}
        category = self._categories.of_lines(next(iter(wanted)))[others]
        return monthly_tallies(lines.loc[others, ["customer", "date", "price"]], category, labels)

    @cached_property
    def _trips(self) -> pd.DataFrame:
        lines = self.log.frame
        keys = [name for name in ("customer", "date", "store") if name in lines]
        return canonical(lines.loc[self.log.kept, keys].drop_duplicates(), "date")
