"""What an export says once for a whole order: its customer and date, and whether it went through."""

import re

import numpy as np
import pandas as pd

from abm.io.tables import Table, snake_case
from abm.runtime.errors import InputError, suggest
from calibration.data.columns import Columns

ALMOST_ALL = 0.98  # leaves room for a few slips of the trembling hand
_ORDER_WORDS = "order|invoice|transaction|trans|txn|receipt|basket|ticket|sale|purchase"
_ABOUT_THE_ORDER = (
    f"{_ORDER_WORDS}|line|lineitem|item|financial|payment|fulfil+ment|delivery|shipping|event|current"
)
_STATUS_HEADER = f"(({_ABOUT_THE_ORDER})_?)*status(_code|_id|_name)?"
_MAYBE_STATUS_HEADER = "(.*_)?(.*status|state|stage|type|result|outcome)"
_ENDED = "cancell?ed|cancellation|cancel|refunded|voided|void|returned|failed"
_FLAG_HEADER = f"((is|was|date|{_ABOUT_THE_ORDER})_)*(?P<what>{_ENDED})(_at|_on|_date|_time|_flag)?"
_NOT_SOLD = (
    "cancel|refund|fail|void|declin|reject|return(?!ing)|charge_?back|expired|abandon|fraud|denied|deleted"
    "|draft|revers|unavailable|unsuccessful|incomplete|undelivered|not_delivered"
)
_SOLD = (
    "paid|payment|complet|deliver|ship|fulfil|succe|process|pending|hold|authori|approv|accept|confirm|captur"
    "|settl|invoic|dispatch|transit|collect|pick|receiv|ready|prepar|placed|created|closed|finish|partial"
    "|^(ok|open|new|done|sale|sold|sent|order|purchase|valid|active)$"
)


def order_numbers(columns: Columns, lines: pd.DataFrame) -> pd.Series | None:
    """A code that the lines of one order share, where an export leaves its later lines undated.

    The order's column is the one under whose every value there stands one date and at most one customer.
    """
    if "date" not in lines or ("basket" in columns.stated and "basket" not in columns):
        return None
    undated = lines["date"].isna()
    if "basket" not in columns and not undated.any() and not _has_blank_statuses(columns):
        return None
    likeliest = sorted(columns.others, key=lambda column: not re.search(_ORDER_WORDS, column))
    for column in columns.found.get("basket", likeliest):
        labels = columns.table.labels(column)
        if re.search(_ORDER_WORDS, column) and labels.isna().equals(undated):
            labels = labels.ffill()  # The order's own number is on its first line only.
        codes = labels.cat.codes.astype(np.int64)
        codes = codes.where(codes >= 0, -1 - np.arange(len(codes)))
        if "basket" in columns or _holds_orders_together(lines, codes):
            columns.found["basket"] = [column]
            return codes
    return None


def _has_blank_statuses(columns: Columns) -> bool:
    return any(columns.table.matches(column, "").any() for column in _status_columns(columns))


def _holds_orders_together(lines: pd.DataFrame, codes: pd.Series) -> bool:
    orders = lines.filter(["customer", "date"]).groupby(codes)
    distinct = orders.nunique()[orders.size() > 1]
    whole = (distinct["date"] == 1) & (distinct.max(axis=1) == 1)
    return bool(whole.mean() >= ALMOST_ALL)


def for_whole_order(values: pd.Series, orders: pd.Series | None) -> pd.Series:
    """Blanks take the value that another line of the order has."""
    return values if orders is None else values.fillna(values.groupby(orders).transform("first"))


def failed_statuses(columns: Columns, orders: pd.Series | None, kept: list[str] | None) -> pd.Series:
    """The status of each line that was no sale, and NaN for the others. `kept` are the user's sales."""
    table = columns.table
    failed = pd.Series(np.nan, table.rows, object)
    seen: set[str] = set()
    for column in _status_columns(columns):
        table.reject_errors(column)
        if flag := re.fullmatch(_FLAG_HEADER, column):
            status = _flagged(table, column, flag["what"])
            # "Cancelled at" is said of an order, and "Returned" may be said of one line.
            status = for_whole_order(status, orders if "cancel" in column and "item" not in column else None)
        else:
            labels = table.labels(column).cat.remove_unused_categories()
            # A blank beside a line's own status is no word on the order.
            labels = for_whole_order(labels, orders if _once_per_order(labels, orders) else None)
            seen.update(labels.cat.categories)
            status = labels.where(labels.isin(_no_sales(columns, column, labels.cat.categories, kept)))
        if status.notna().any():
            failed = failed.where(failed.notna(), status.astype(object))
            if "status" not in columns.stated:
                columns.found.setdefault("status", []).append(column)
    for status in kept or []:
        if snake_case(status) not in map(snake_case, seen):
            raise InputError(f"data.statuses: no line has the status '{status}'. {suggest(status, seen)}")
    return failed


def _status_columns(columns: Columns) -> list[str]:
    if "status" in columns.stated:
        return columns.found.get("status", [])
    headers = f"{_STATUS_HEADER}|{_MAYBE_STATUS_HEADER}|{_FLAG_HEADER}"
    return [column for column in columns.others if re.fullmatch(headers, column)]


def _once_per_order(labels: pd.Series, orders: pd.Series | None) -> bool:
    return orders is not None and labels.groupby(orders).count().max() <= 1


def _flagged(table: Table, column: str, what: str) -> pd.Series:
    """A column such as "Cancelled at" or "Is refunded"."""
    unset = table.matches(column, r"(?i)|0(\.0)?|no?|f|false|null|nat|nan|none|n/?a|-|0000-00-00.*")
    return pd.Series(what, table.rows).mask(unset)


def _no_sales(columns: Columns, column: str, levels: pd.Index, kept: list[str] | None) -> list[str]:
    words = {level: snake_case(level) for level in levels}
    if kept and (named := set(map(snake_case, kept)) & set(words.values())):
        return [level for level, word in words.items() if word not in named]
    negated = "^(not?|non|partial(ly)?|partly)_(?!delivered)"
    failed = [
        level for level, word in words.items() if re.search(_NOT_SOLD, word) and not re.match(negated, word)
    ]
    unknown = [level for level, word in words.items() if not re.search(f"{_NOT_SOLD}|{_SOLD}", word)]
    if "status" not in columns.stated and not re.fullmatch(_STATUS_HEADER, column):
        # A membership can be cancelled too, so under such a header every value must speak of an order.
        sold = [word for level, word in words.items() if level not in failed and word != "active"]
        return failed if sold and not unknown else []
    if unknown and len(words) > 1:
        columns.doubts.append(
            f"{columns.table.label}: '{columns.header(column)}' has the statuses {', '.join(levels[:12])}. "
            f"List the sales, as in `statuses: [{unknown[0]}]`, or set `columns: {{status: null}}`."
        )
    return failed
