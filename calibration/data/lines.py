"""The lines of a log, each with the reason for keeping or dropping it."""

import numpy as np
import pandas as pd

from abm.errors import InputError
from abm.tables.table import TOTAL_LABEL
from calibration.data.calendar import FIRST_MONDAY, Calendar
from calibration.data.columns import Columns

REASONS = [
    "kept",
    "other categories",
    "no customer id",
    "no product id",
    "no date or order",
    "no occasion",
    "not available",
    "offered but not chosen",
    "returns",
    "voids",
    "no value",
]
MOSTLY = 0.9
_DATABASE_BLANKS = ["NULL", "null", "\\N", "#N/A", "N/A", "n/a", "NaN", "nan", "<NA>"]
_RESERVED = {"reason", "revenue", "time", "occasion", "order"}


def has_local_products(lines: pd.DataFrame) -> bool:
    """Whether each market's products are its own, as restaurants are, but for a few on a border."""
    markets = lines.groupby("product", observed=True)["market"].transform("nunique")
    return bool((markets == 1).mean() >= MOSTLY)


class Lines:
    """A whole log, parsed once. `frame` holds ids as categoricals, so a category is cheap to cut out."""

    def __init__(self, columns: Columns) -> None:
        self.columns, self.table, self.kind = columns, columns.table, columns.kind
        self.notes: list[str] = []
        self.calendar = Calendar()
        self._skip_subtotals()
        if self.table.rows.empty:
            raise InputError(f"{self.table.label}: there are no rows below the header.")
        self.frame = pd.DataFrame(index=self.table.rows)
        for role in ["product"] if self.kind == "sales" else ["customer", "product"]:
            ids = columns.ids(role)
            self.frame[role] = ids.mask(ids.isin(_DATABASE_BLANKS))
        self._read_time()
        self._read_money()
        self._read_details()
        self.frame["reason"] = self._reasons()

    def _skip_subtotals(self) -> None:
        keys = [self.columns[role] for role in ("customer", "product", "date") if role in self.columns]
        if not keys:
            return
        worded = [key for key in {*keys, next(iter(self.table.headers))} if self.table.may_hold_text(key)]
        labelled = [self.table.matches(key, f"{TOTAL_LABEL}|.+ total") for key in worded]
        if labelled and (totals := pd.concat(labelled, axis=1).any(axis=1)).any():
            blanks = sum(self.table.matches(key, "") for key in keys)
            # Excel's subtotals are called "Alder Total". So is a toothpaste, whose lines have more filled in.
            named = sum(self.table.matches(key, TOTAL_LABEL) for key in worded) == 0
            self.table.skip(totals & (blanks >= 1 + named))

    def _read_time(self) -> None:
        columns, table = self.columns, self.table
        if "date" not in columns and "order" in columns:
            self.frame["order"] = columns.numbers("order")
            return
        if "date" not in columns and self.kind == "choices":
            return
        self.calendar = Calendar.of(
            table, columns["date"], self.kind == "sales" and "day" not in columns["date"]
        )
        if self.calendar.period_days:
            self.notes.append(
                f"'{columns['date']}' holds numbers, so 1 is placed on {FIRST_MONDAY:%Y-%m-%d}."
            )
        moments = self.calendar.read(table, columns["date"])
        self.frame["date"] = moments.dt.normalize()
        if "time" in columns and not (moments > self.frame["date"]).any():
            moments = moments + table.clocks(columns["time"]).fillna(pd.Timedelta(0))
        if (moments > self.frame["date"]).any():
            self.frame["time"] = moments

    def _read_money(self) -> None:
        columns = self.columns
        quantity = (
            self.table.numbers(columns["quantity"]) if self.kind == "sales" else columns.numbers("quantity")
        )
        blank = 0 if self.kind == "sales" else 1
        if "quantity" in columns and self.kind != "choices" and quantity.isna().any():
            self.notes.append(f"{quantity.isna().sum():,} rows have no quantity, and count as {blank}.")
        quantity = quantity.fillna(blank)
        price, revenue = columns.numbers("price"), columns.numbers("revenue")
        if not (price.abs() > 0).any() and not (revenue.abs() > 0).any():
            price = revenue = price * np.nan
        if ((price * quantity - revenue).abs() > 0.011 + 0.02 * revenue.abs()).mean() > 0.02:
            self.notes.append(
                f"'{columns['price']}' times the quantity often is not '{columns['revenue']}'. The price "
                "is used; to work it out from the line totals, set `columns: {price: null}`."
            )
        self.frame["quantity"] = quantity
        self.frame["price"] = price.fillna((revenue / quantity.where(quantity != 0)).round(10))
        self.frame["revenue"] = revenue.fillna(price * quantity)

    def _read_details(self) -> None:
        columns, frame = self.columns, self.frame
        for role in ("store", "market", "round", "occasion"):
            if role in columns and role not in columns.extras:
                frame[role] = columns.ids(role)
        guessed_city = "market" in frame and "market" not in columns.stated and "city" in columns["market"]
        if guessed_city and not has_local_products(frame):
            del frame["market"], columns.found["market"]
        for role in ("regular_price", "rating", "mean_rating", "rating_count", "reward"):
            if role in columns:
                frame[role] = columns.numbers(role)
        if "rating" in frame and frame["rating"].dropna().between(0, 5).all() and frame["rating"].max() != 1:
            frame["rating"] = frame["rating"].replace(0, np.nan)
        if self.kind != "transactions":
            frame["promotion"] = columns.numbers("promotion", 0, flags=True)
        for role in columns.extras:
            if role in _RESERVED:
                raise InputError(f"data.columns: '{role}' has no meaning for {self.kind}. Use another name.")
            frame[role] = self.table.inferred(columns[role])

    def _chosen(self) -> pd.Series:
        """Marked by a flag, or by naming the chosen product on each of the occasion's rows."""
        column = self.columns["chosen"]
        named = self.table.labels(column)
        flagged = self.table.matches(column, "(?i:[01]?|yes|no|true|false)").all()
        if not flagged and named.dropna().isin(self.frame["product"].cat.categories).all():
            return named.astype(object) == self.frame["product"].astype(object)
        flags = self.columns.numbers("chosen", 0, flags=True)
        self.table.reject(
            ~flags.isin([0, 1]), column, "should be 1 for the chosen product and 0 for the others"
        )
        return flags == 1

    def _reasons(self) -> np.ndarray:
        frame = self.frame
        blanks = {"customer": "no customer id", "product": "no product id", "date": "no date or order"}
        blanks |= {"order": "no date or order", "occasion": "no occasion"}
        drops = {reason: frame[role].isna() for role, reason in blanks.items() if role in frame}
        if self.kind == "choices":
            self.columns.require("occasion")
            chosen = self._chosen()
            drops["not available"] = (self.columns.numbers("available", 1, flags=True) == 0) & ~chosen
            drops["offered but not chosen"] = ~chosen
            frame.loc[~chosen, ["quantity", "revenue"]] = 0.0
        else:
            drops["returns"] = (frame[["quantity", "price", "revenue"]] < 0).any(axis=1)
        if self.kind == "transactions":
            drops["voids"] = frame["quantity"] == 0
            drops["no value"] = frame["price"] == 0
        return np.select(list(drops.values()), [REASONS.index(reason) for reason in drops], 0).astype(np.int8)

    def ledger(self, inside: np.ndarray) -> pd.DataFrame:
        """Rows, units and revenue by reason, when only the lines `inside` a category are wanted."""
        reason = np.where(inside, self.frame["reason"], REASONS.index("other categories"))
        weights = {"rows": None, "units": self.frame["quantity"], "revenue": self.frame["revenue"].fillna(0)}
        sums = pd.DataFrame({k: np.bincount(reason, w, len(REASONS)) for k, w in weights.items()}, REASONS)
        # Their figures repeat the lines above them, so they add no units or revenue.
        sums.loc["totals and notes"] = [self.table.skipped, 0, 0]
        sums = pd.concat([sums.sum().to_frame("read").T, sums[(sums["rows"] > 0) | (sums.index == "kept")]])
        return sums.round(4).astype({"rows": int}).rename_axis("reason").reset_index()
