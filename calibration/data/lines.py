"""The lines of a log, each with the reason for keeping or dropping it."""

import re

import numpy as np
import pandas as pd

from abm.io.tables.table import TOTAL_LABEL
from abm.runtime.errors import InputError
from calibration.data import id_checks
from calibration.data.calendar import FIRST_MONDAY, Calendar, in_part_weeks
from calibration.data.choices import is_choice_table, unbought_offers
from calibration.data.columns import Columns, setting
from calibration.data.ledger import KEPT, MATTERS, first_reason
from calibration.data.money_checks import MoneyCheck
from calibration.data.orders import failed_statuses, for_whole_order, order_numbers
from calibration.data.spec import DataSpec
from calibration.data.spellings import PROMOTION_KINDS, role_spelt
from calibration.data.strays import far_off, longest_silence

MOSTLY = 0.9
SAMPLE_LINES = 30_000  # enough to test a column by
_DATABASE_BLANKS = ["NULL", "null", "\\N", "#N/A", "N/A", "n/a", "NaN", "nan", "<NA>"]
_RESERVED = {"reason", "revenue", "time", "occasion", "order"}
_DISCOUNT = "((line_?)?item_|line_)?discounts?(_amount|_percent|_pct|_rate)?"
_SHARE = r"(?i)|[01]([.,]0*)?|0?[.,][0-9]+|[0-9.,]+ ?%|yes|no|y|n|true|false"
_BLANKS = {
    "customer": "no customer id",
    "product": "no product id",
    "date": "no date or order",
    "order": "no date or order",
    "occasion": "no occasion",
}


def has_local_products(lines: pd.DataFrame) -> bool:
    """Whether each market's products are its own, as restaurants are, but for a few on a border."""
    markets = lines.groupby("product", observed=True)["market"].transform("nunique")
    return bool((markets == 1).mean() >= MOSTLY)


class Lines:
    """A whole log, parsed once. `frame` holds ids as categoricals, so a category is cheap to cut out."""

    def __init__(self, columns: Columns, spec: DataSpec) -> None:
        self.columns, self.table, self.kind = columns, columns.table, columns.kind
        self.calendar = Calendar()
        self._skip_subtotals()
        if self.table.rows.empty:
            raise InputError(f"{self.table.label}: there are no rows below the header.")
        self.frame = pd.DataFrame(index=self.table.rows)
        self._read_keys()
        self._check_columns()
        columns.checked = True
        self._read_money()
        self._read_details()
        self.promotion_kinds: list[str] = []
        if self.kind == "sales":
            self._read_promotions()
        drops = self._drops(spec)
        columns.raise_doubts()
        self.frame["reason"] = first_reason(drops, self.frame.index)
        self.kept = (self.frame["reason"] == KEPT).to_numpy()
        self._check_period()

    def name_rows(self, rows: pd.Index, role: str) -> str:
        """Where the first of some rows is, and what it holds."""
        value = self.frame.loc[rows[0], role]
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return f"row {rows[0]} ({role} {format(value, '%Y-%m-%d' if role == 'date' else 'g')}){more}"

    def _read_keys(self) -> None:
        columns, frame = self.columns, self.frame
        if self.kind == "transactions" and is_choice_table(Columns(self.table, "choices", {}, strict=False)):
            raise InputError(f"{self.table.label}: it lists offers, chosen or not. Give it as `choices`.")
        for role in {"sales": ["product"], "choices": ["customer", "product", "occasion"]}.get(
            self.kind, ["customer", "product"]
        ):
            frame[role] = self._ids(role)
        self._read_time()
        self._orders = order_numbers(columns, frame) if self.kind == "transactions" else None
        for name in frame.columns.drop("product"):
            frame[name] = for_whole_order(frame[name], self._orders)

    def _ids(self, role: str) -> pd.Series:
        ids = self.columns.ids(role)
        return ids.mask(ids.isin(_DATABASE_BLANKS))

    def _sample(self) -> pd.DataFrame:
        """All the lines of some customers or products, whatever the order of the rows."""
        codes = self.frame["customer" if "customer" in self.frame else "product"].cat.codes.astype(np.int64)
        return self.frame[(codes.clip(lower=0) % (len(codes) // SAMPLE_LINES + 1) == 0)]

    def _check_columns(self) -> None:
        columns = self.columns
        if self.kind == "choices":
            id_checks.check_positions(columns, self._sample())
            self.frame["product"] = self._ids("product")
            return
        if self.kind == "transactions":
            self._check_customer()
        sample = self._sample()
        money = MoneyCheck(columns, sample, self._orders)
        money.settle()
        id_checks.check_unnamed_products(columns, sample)
        if "product" not in columns.doubted:
            id_checks.check_coarse_products(columns, sample, money.unit_price())

    def _check_customer(self) -> None:
        columns, first = self.columns, self.columns.found["customer"]
        while id_checks.never_return(self._sample()):
            if "customer" in columns.stated or not columns.pass_over("customer"):
                columns.found["customer"] = first
                columns.ask(
                    ["customer"],
                    f"no {columns.quoted('customer')} comes back on another date, so it may number orders",
                    f"Name the customer's column, as in {setting(customer='YOUR_HEADER')}",
                )
                return
            self.frame["customer"] = for_whole_order(self._ids("customer"), self._orders)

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
            columns.notes.append(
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
        if self.kind == "sales":
            columns.require("quantity")
        price, revenue = columns.numbers("price"), columns.numbers("revenue")
        price /= columns.numbers("price_per", 1).clip(lower=1)
        if not (price.abs() > 0).any() and not (revenue.abs() > 0).any():
            price = revenue = price * np.nan
        quantity = columns.numbers("quantity").fillna((revenue / price.where(price != 0)).round(3))
        blank = 0 if self.kind == "sales" else 1
        if "quantity" in columns and self.kind != "choices" and quantity.isna().any():
            said = columns.warnings if blank and quantity.isna().mean() > MATTERS else columns.notes
            said.append(f"{quantity.isna().sum():,} rows have no quantity, and count as {blank}.")
        self.frame["quantity"] = quantity = quantity.fillna(blank)
        # Twelve digits take off what the division adds, in any unit of money.
        self.frame["price"] = price.fillna(_significant(revenue / quantity.where(quantity != 0), 12))
        self.frame["revenue"] = revenue.fillna(price * quantity)
        for role in ("quantity", "price", "revenue"):
            values = columns.numbers(role)
            if self.kind != "choices" and (values < 0).sum() > (values > 0).sum():
                problem = "is negative, as most of this column is. Sales must be positive: change the sign"
                self.table.reject(values < 0, columns[role], problem)
        self._note_unused_deals()

    def _note_unused_deals(self) -> None:
        """Columns that tell of deals, but not so that a fit could use them."""
        columns = self.columns
        gross = "price" in columns and "revenue" not in columns and "regular_price" not in columns
        for column in columns.others if self.kind == "transactions" else []:
            header = columns.header(column)
            if gross and re.fullmatch(_DISCOUNT, column) and self._is_often_set(column):
                columns.warnings.append(
                    f"{columns.quoted('price')} is taken as paid. If '{header}' is still to come off it, "
                    "add a column of line totals, or the fit will not see those price cuts."
                )
            elif role_spelt(column, "sales") in PROMOTION_KINDS and self._is_often_set(column):
                columns.notes.append(
                    f"'{header}' is not used, as it shows a promotion only where somebody bought. "
                    "Give a table of `promotions`."
                )

    def _is_often_set(self, column: str) -> bool:
        return bool((~self.table.matches(column, "(?i)[^1-9a-z]*|no?|false")).mean() > MATTERS)

    def _read_details(self) -> None:
        columns, frame = self.columns, self.frame
        for role in ("store", "market", "round"):
            if role in columns and role not in columns.extras:
                frame[role] = for_whole_order(columns.ids(role), self._orders)
        guessed_city = "market" in frame and "market" not in columns.stated and "city" in columns["market"]
        if guessed_city and not has_local_products(frame):
            del frame["market"], columns.found["market"]
        for role in ("regular_price", "rating", "mean_rating", "rating_count", "reward"):
            if role in columns:
                frame[role] = columns.numbers(role)
        if "rating" in frame and frame["rating"].dropna().between(0, 5).all() and frame["rating"].max() != 1:
            frame["rating"] = frame["rating"].replace(0, np.nan)
        if self.kind == "choices":
            frame["promotion"] = columns.numbers("promotion", 0, flags=True)
        for role in columns.extras:
            if role in _RESERVED:
                raise InputError(f"data.columns: '{role}' has no meaning for {self.kind}. Use another name.")
            frame[role] = self.table.inferred(columns[role])

    def _read_promotions(self) -> None:
        """In totals, a further column that the job names is a kind of promotion, unless it is a label."""
        columns, frame = self.columns, self.frame
        own = [role for role in columns.extras if self.table.matches(columns[role], _SHARE).all()]
        self.promotion_kinds = [*(kind for kind in PROMOTION_KINDS if kind in columns), *own]
        for kind in self.promotion_kinds:
            frame[kind] = share = columns.numbers(kind, 0, flags=True)
            self.table.reject((share < 0) | (share > 1), columns[kind], "should be from 0 to 1, or yes or no")
        if "cost" in columns:
            frame["cost"] = columns.numbers("cost")

    def _drops(self, spec: DataSpec) -> dict[str, pd.Series]:
        """By reason, in order of precedence, the rows that are not purchases."""
        frame = self.frame
        if getattr(spec, unused := "statuses" if self.kind == "choices" else "no_purchase"):
            raise InputError(f"data.{unused}: it has no meaning for {self.kind}. Remove it.")
        drops = {reason: frame[role].isna() for role, reason in _BLANKS.items() if role in frame}
        if self.kind == "choices":
            unbought = unbought_offers(self.columns, frame, spec.no_purchase)
            frame.loc[np.any(list(unbought.values()), axis=0), ["quantity", "revenue"]] = 0.0
            drops |= unbought
        else:
            failed = failed_statuses(self.columns, self._orders, spec.statuses)
            drops = {
                f"status: {status}": failed == status for status in sorted(failed.dropna().unique())
            } | drops
            drops["returns"] = (frame[["quantity", "price", "revenue"]] < 0).any(axis=1)
        if self.kind == "transactions":
            drops["voids"] = frame["quantity"] == 0
            drops["no value"] = frame["price"] == 0
        if "date" in frame:
            stray = far_off(frame["date"][~np.any(list(drops.values()), axis=0)])
            drops["far-off dates"] = stray.reindex(frame.index, fill_value=False)
            if stray.any():
                where = self.name_rows(stray.index[stray], "date")
                self.columns.warnings.append(f"Left out, as dated far from the rest of the log: {where}.")
        if self.kind == "sales":
            if "store" in frame:
                drops["no store"] = frame["store"].isna() & frame["store"].notna().any()
            part = in_part_weeks(frame["date"][~np.any(list(drops.values()), axis=0)])
            drops["incomplete weeks"] = part.reindex(frame.index, fill_value=False)
        return drops

    def _check_period(self) -> None:
        """Purchase rates are per day of the log, so days that were not exported would thin them out."""
        if "date" not in self.frame or not self.kept.any():
            return
        dates = self.frame["date"][self.kept]
        last, following, share = longest_silence(dates)
        silence = f"nothing sells between {last:%Y-%m-%d} and {following:%Y-%m-%d}"
        if share > 0.5 and following.year - last.year > 2:
            later = dates > last
            fewer = later if later.mean() < 0.5 else ~later
            problem = f"is far from the other dates: {silence}. Correct the dates, or export one period"
            self.table.reject(fewer, self.columns["date"], problem)
        elif share > 0.1:
            self.columns.warnings.append(
                f"In the log, {silence}. The fit takes that for a time without demand."
            )


def _significant(values: pd.Series, digits: int) -> pd.Series:
    scale = 10.0 ** (digits - np.ceil(np.log10(values.abs().where(values != 0, 1))))
    return (values * scale).round() / scale
