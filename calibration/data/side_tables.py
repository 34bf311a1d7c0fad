"""The optional tables beside a log."""

import re

import pandas as pd

from abm.io.tables import Table, as_text
from abm.runtime.errors import InputError
from calibration.data.calendar import Calendar
from calibration.data.columns import Columns
from calibration.data.dataset import canonical
from calibration.data.lines import Lines

_FARTHEST_DAYS = pd.Timestamp("1900-01-01").as_unit("us"), pd.Timestamp("2150-01-01").as_unit("us")


def describing(table: Table, column: str) -> pd.Series:
    """An attribute or demographic. Brands and codes are labels even where they are written as numbers."""
    table.reject_errors(column)
    if re.fullmatch("brand|manufacturer|store|market|segment|zip|postcode|[^=]*_(id|code)", column):
        return as_text(table.labels(column))
    return table.inferred(column)


def read_keyed(columns: Columns, key: str) -> pd.DataFrame:
    """A table with one row per product or customer."""
    frame = pd.DataFrame({key: as_text(columns.filled_ids(key))})
    for role in ("price", "cost"):
        if role in columns:
            frame[role] = _money(columns, role)
    if "market" in columns:
        frame["market"] = as_text(columns.ids("market"))
    parts = columns.found[key] if len(columns.found[key]) > 1 else []
    for column in [*parts, *columns.others]:
        if column not in frame:
            frame[column] = describing(columns.table, column)
    frame = frame.drop_duplicates()
    columns.table.reject(
        frame.duplicated(key), columns[key], "is listed again with other values. Keep one row"
    )
    return frame.sort_values(key, ignore_index=True)


def read_promotions(columns: Columns, log: Lines) -> pd.DataFrame:
    """A promotion calendar. One without ends lists single days or weeks; a blank end runs to the log's."""
    frame = _periods(columns, log)
    if "end" not in frame:
        if not re.fullmatch("date|day|week", columns["start"]):
            columns.require("end")
        frame["end"] = frame["start"] + pd.Timedelta(days=log.calendar.days_in(columns["start"]) - 1)
    frame["end"] = frame["end"].fillna(frame["start"].clip(lower=log.frame["date"][log.kept].max()))
    frame["kind"] = as_text(columns.ids("kind")).fillna("promotion") if "kind" in columns else "promotion"
    if "promotion" in columns:  # Elsewhere in a calendar, this header holds the promotion's name.
        frame = frame[~columns.table.matches(columns["promotion"], r"(?i:0(\.0)?|no?|false)")]
    return canonical(frame[["product", "start", "end", "store", "kind"]].drop_duplicates())


def read_prices(columns: Columns, log: Lines) -> pd.DataFrame:
    """A price list. Without a start, a price holds from the log's first day."""
    frame = _periods(columns, log)
    frame["price"] = _money(columns, "price")
    if "regular_price" in columns:
        frame["regular_price"] = _money(columns, "regular_price")
    if "available" in columns:
        frame["available"] = columns.numbers("available", 1, flags=True) != 0
    frame = frame.drop_duplicates()
    twice = frame.duplicated([name for name in ("product", "start", "end", "store") if name in frame])
    columns.table.reject(
        twice, columns["product"], "has a second price for the same store and days. Keep one"
    )
    return canonical(frame)


def read_network(columns: Columns) -> pd.DataFrame:
    """An edge list."""
    frame = pd.DataFrame({role: columns.filled_ids(role) for role in ("customer", "neighbour")})
    if "weight" in columns:
        frame["weight"] = columns.numbers("weight", 1)
        columns.table.reject(frame["weight"] < 0, columns["weight"], "is negative. Weights start at 0")
    return canonical(frame.drop_duplicates())


def _money(columns: Columns, role: str) -> pd.Series:
    values = columns.table.numbers(columns[role])
    columns.table.reject(values < 0, columns[role], "is negative. Correct it or leave it blank")
    return values


def _days(calendar: Calendar, table: Table, column: str) -> pd.Series:
    """9999-12-31 is a usual way to say "until further notice", and is beyond pandas' arithmetic."""
    return calendar.read(table, column).clip(*_FARTHEST_DAYS).dt.normalize()


def _periods(columns: Columns, log: Lines) -> pd.DataFrame:
    table, calendar = columns.table, log.calendar
    if "date" not in log.frame:
        raise InputError(
            f"{table.label}: {columns.kind} need a log with dates, and {log.table.label} has none."
        )
    frame = pd.DataFrame({"product": as_text(columns.filled_ids("product"))})
    if "start" in columns or columns.kind == "promotions":
        frame["start"] = _days(calendar, table, columns["start"])
        table.reject(frame["start"].isna(), columns["start"], "is blank. Give the first day")
    else:
        frame["start"] = log.frame["date"][log.kept].min()
    if "end" in columns:
        last_day = pd.Timedelta(days=calendar.days_in(columns["end"]) - 1 if calendar.period_days else 0)
        frame["end"] = _days(calendar, table, columns["end"]) + last_day
        table.reject(frame["end"] < frame["start"], columns["end"], "is before the start")
    stores = as_text(columns.ids("store")) if "store" in columns else frame["product"].mask(frame.index > 0)
    in_log = log.frame["store"].cat.categories if "store" in log.frame else []
    frame["store"] = stores.mask(stores.isin(["all", "All", "ALL", "*"]) & ~stores.isin(in_log))
    return frame
