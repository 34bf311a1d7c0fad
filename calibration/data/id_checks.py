"""Whether the columns taken for the customer and the product behave as those do."""

import re

import numpy as np
import pandas as pd

from abm.io.tables.headers import squash
from calibration.data.columns import Columns, setting
from calibration.data.ledger import MATTERS
from calibration.data.orders import ALMOST_ALL
from calibration.data.spellings import candidates

MANY_CUSTOMERS = 100  # were one in twenty to come back, none of so many would in under 1% of logs
LINES_PER_GROUP = 5  # with fewer, any column seems to explain the prices
_DESCRIBING = "(.*_)?(brand|manufacturer|size|flavou?r|colou?r|pack|variant|variation|price_point)(_.*)?"
_SELLERS = "(vendor|merchant|brand)(id)?"
_ABOUT_DEALS = "promo|discount|deal|coupon|offer"


def never_return(lines: pd.DataFrame) -> bool:
    """Whether each customer id belongs to one moment, as an order's number does."""
    moment = next((name for name in ("time", "date", "order") if name in lines), None)
    if moment is None or lines[moment].nunique() < 2:
        return False
    moments = lines.groupby("customer", observed=True)[moment].nunique()
    return len(moments) >= MANY_CUSTOMERS and moments.max() == 1


def check_unnamed_products(columns: Columns, lines: pd.DataFrame) -> None:
    """Lines without a product id may be goods or fees. If they are many and have a name, the user knows."""
    blank = lines["product"].isna()
    if "product" in columns.stated or blank.mean() <= MATTERS:
        return
    table = columns.table
    others = [(column, table.headers[column]) for column in columns.others]
    for name in (column for equals in candidates(others, columns.kind, "product") for column in equals):
        names = table.labels(name).loc[lines.index]
        if (blank & names.notna()).mean() > MATTERS:
            key = [columns.header(column) for column in _completed(columns, lines, name)]
            columns.ask(
                ["product"],
                f"{blank.mean():.0%} of the lines have no {columns.quoted('product')}, though they name an "
                f"item, such as '{names[blank].mode()[0]}'",
                f"To tell products by name, set {setting(product=key)}. To leave those lines out, set "
                f"{setting(product=columns.matched['product'])}",
            )
            return


def _completed(columns: Columns, lines: pd.DataFrame, name: str) -> list[str]:
    """The name, with a further column such as the variant if it takes both to tell the ids apart."""
    for key in ([name], *([name, other] for other in _text_columns(columns) if other != name)):
        groups = [_codes(columns, column, lines) for column in key]
        ids = lines["product"].groupby(groups).nunique()
        if len(ids) * LINES_PER_GROUP <= len(lines) and (ids <= 1).mean() >= ALMOST_ALL:
            return key
    return [name]


def check_coarse_products(columns: Columns, lines: pd.DataFrame, price: pd.Series) -> None:
    """A product has one regular price. A column that explains most of its prices tells products apart."""
    log_price = np.log(price.where(price > 0)).dropna()
    product = lines["product"].cat.codes.loc[log_price.index]
    if re.fullmatch(_SELLERS, squash(columns["product"])):
        suspects = [column for column in _text_columns(columns) if not re.search(_ABOUT_DEALS, column)]
    else:
        suspects = [column for column in columns.others if re.fullmatch(_DESCRIBING, column)]
    for column in suspects:
        finer = [product, _codes(columns, column, log_price)]
        if _variance_within(log_price, finer) < _variance_within(log_price, [product]) / 2:
            key = [*map(columns.header, columns.found["product"]), columns.header(column)]
            columns.ask(
                ["product"],
                f"one {columns.quoted('product')} has several prices, which go with its '{key[-1]}'",
                f"If those are different products, set {setting(product=key)}. If not, set "
                f"{setting(product=key[0])}",
            )
            return


def _variance_within(values: pd.Series, keys: list[pd.Series]) -> float:
    groups = values.groupby(keys)
    if len(values) < LINES_PER_GROUP * max(groups.ngroups, 1):
        return np.nan
    return round(((values - groups.transform("mean")) ** 2).sum() / (len(values) - groups.ngroups), 6)


def check_positions(columns: Columns, lines: pd.DataFrame) -> None:
    """In an unlabelled design, an alternative is a position, and its attributes are the product."""
    ids = lines["product"].cat.categories
    positional = columns["product"].startswith("alt") and ids.str.fullmatch("(?i)(alt|option)?.?.").all()
    suspects = [column for column in columns.others if positional or re.fullmatch(_DESCRIBING, column)]
    occasion = [lines[role].cat.codes for role in ("customer", "occasion")]
    varying = []
    for column in suspects:
        codes = _codes(columns, column, lines)
        usual = codes.groupby([lines["product"].cat.codes, codes]).size().groupby(level=0).max().sum()
        if usual < 0.8 * len(lines) and codes.groupby(occasion).nunique().max() > 1:
            varying.append(column)
    branded = any(re.search("brand|manufacturer", column) for column in varying)
    if branded and "product" not in columns.stated:
        why = f"the brand of each {columns.quoted('product')} changes, so that is only a position"
        columns.assign("product", varying, why)
    elif varying:
        headers = [columns.header(column) for column in varying]
        columns.ask(
            ["product"],
            f"the '{headers[0]}' of each {columns.quoted('product')} changes between occasions",
            f"If it is only a position, name what makes a product, as in {setting(product=headers)}. "
            f"If not, set {setting(product=columns.matched['product'])}",
        )


def _text_columns(columns: Columns) -> list[str]:
    """Those with words, as a number is more often a measure than a label."""
    table = columns.table
    worded = [column for column in columns.others if table.may_hold_text(column)]
    return [column for column in worded if table.matches(column, "(?s).*[A-Za-z]{2}.*").any()]


def _codes(columns: Columns, column: str, rows: pd.DataFrame | pd.Series) -> pd.Series:
    return columns.table.labels(column).cat.codes.loc[rows.index]
