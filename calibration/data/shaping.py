"""From a category's lines to purchases, offers or weekly sales."""

import numpy as np
import pandas as pd

from abm.io.tables import as_text
from calibration.data.calendar import week_of
from calibration.data.dataset import canonical
from calibration.data.ledger import KEPT, NOT_CHOSEN
from calibration.data.lines import Lines


def purchases_of(lines: pd.DataFrame) -> pd.DataFrame:
    """The kept lines, with `order` as a rank within each customer."""
    purchases = lines[lines["reason"] == KEPT].drop(columns=["reason", "revenue"])
    if "order" not in purchases:
        return canonical(purchases, "date", "time", "customer", "occasion")
    keys = [purchases["customer"], purchases["order"]]
    if "round" in purchases:  # Trials may count from the start again in every round.
        began = purchases.groupby(["customer", "round"], observed=True, dropna=False)["order"].transform(
            "min"
        )
        keys[1:1] = [began, _counted(purchases["round"]), purchases["round"]]
    moment = purchases.groupby(keys, observed=True, dropna=False).ngroup()
    purchases["order"] = moment - moment.groupby(purchases["customer"], observed=True).transform("min")
    return canonical(purchases, "customer", "order")


def _counted(labels: pd.Series) -> pd.Series:
    """The number in labels such as 7 or T7; all NaN unless they differ by that number alone."""
    labels = labels.cat.remove_unused_categories()
    parts = labels.cat.categories.str.extract(r"^(.*?)([0-9]+(?:\.0)?)$")
    if parts[1].isna().any() or parts[0].nunique() != 1:
        return pd.Series(np.nan, labels.index)
    return pd.Series(np.append(parts[1].astype(float), np.nan)[labels.cat.codes], labels.index)


def choices_of(log: Lines, lines: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The purchases and offers of a choice table, with occasions numbered from 0."""
    rows = lines[lines["reason"].isin([KEPT, NOT_CHOSEN])].copy()
    twice = rows.duplicated(["customer", "occasion", "product"])
    log.table.reject(
        twice, log.columns["product"], "is offered twice on one occasion. Remove one of the rows"
    )
    shelves = rows.groupby(["customer", "occasion"], observed=True)
    position = _counted(rows["occasion"])
    if position.isna().any() and ("date" in rows or "order" in rows):
        position = rows["occasion"].cat.codes
    elif position.isna().any():
        position = rows.index.to_series().groupby(shelves.ngroup()).transform("min")
    when = [shelves[name].transform("min") for name in ("date", "time", "order") if name in rows]
    bought = (rows["reason"] == KEPT).groupby(shelves.ngroup()).transform("any")
    number = rows.groupby([rows["customer"], *when, position, rows["occasion"]], observed=True).ngroup()
    rows = rows[bought].assign(occasion=pd.factorize(number[bought], sort=True)[0])
    if "date" not in rows:
        rows["order"] = rows["occasion"]
    offers = rows[["occasion", "product", "price", "promotion", *log.columns.extras]]
    return purchases_of(rows.drop(columns="promotion")), canonical(offers)


def sales_of(log: Lines, lines: pd.DataFrame) -> pd.DataFrame:
    """Totals by week, store and product. Price, cost and promotions are means over the units sold."""
    means = ["price", *lines.columns.intersection(["cost"]), *log.promotion_kinds]
    rows = canonical(
        lines.loc[lines["reason"] == KEPT].filter(["date", "store", "product", "quantity", *means])
    )
    rows["week"] = week_of(rows["date"])
    keys = [rows[name] for name in ("week", "store", "product") if name in rows]
    if not rows.duplicated([key.name for key in keys]).any():
        return rows.rename(columns={"quantity": "units"})[[*(key.name for key in keys), "units", *means]]
    sales = rows["quantity"].groupby(keys).sum().to_frame("units")
    for name in means:
        weight = rows["quantity"].where(rows[name].notna(), 0)
        mean = (rows[name] * weight).groupby(keys).sum() / weight.groupby(keys).sum()
        plain = rows[name].groupby(keys)
        sales[name] = mean.where(plain.nunique() > 1, plain.first()).fillna(plain.mean())
    return sales.reset_index()


def no_purchases(lines: pd.DataFrame) -> pd.DataFrame:
    """An empty purchases table with the usual columns."""
    empty = lines.iloc[:0][["product", "date", "quantity", "price"]]
    empty.insert(0, "customer", as_text(empty["product"]))
    return canonical(empty)
