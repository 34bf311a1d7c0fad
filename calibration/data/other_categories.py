"""What customers buy in the rest of the store, which tells their tastes before they buy in the category."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

COMMON = 0.1  # of the lines, for a level such as the store's own brand to tell customers apart
FARTHEST = 2.0  # in log price from the category's mean
PRIOR_LINES = 20  # at the usual price, before a customer's own count
PRIOR_PICKS = 3
ALIKE = 0.98


def monthly_tallies(
    lines: pd.DataFrame, category: pd.Series, labels: Mapping[str, pd.Series]
) -> pd.DataFrame:
    """Sums by customer and month: lines, `price` above the category's, and lines of each `attribute=level`.

    `category` and `labels` are categorical. No month's figures depend on another's.
    """
    month, months = pd.factorize(lines["date"].to_numpy().astype("datetime64[M]").view(np.int64))
    customers = lines["customer"].cat
    cell, cells = pd.factorize(customers.codes.to_numpy(np.int64) * len(months) + month)
    price = np.log(lines["price"].where(lines["price"] > 0))
    usual = price.groupby(category.cat.codes.to_numpy(np.int64) * len(months) + month).transform("mean")
    tallies = {
        "customer": customers.categories[cells // len(months)],
        "month": months[cells % len(months)].astype("datetime64[M]"),
        "lines": np.bincount(cell),
        "price": np.bincount(cell, (price - usual).fillna(0).clip(-FARTHEST, FARTHEST)),
    }
    for name, label in labels.items():
        code, levels = label.cat.codes.to_numpy(np.int64) + 1, len(label.cat.categories) + 1
        counts = np.bincount(code * len(months) + month, minlength=levels * len(months)).reshape(levels, -1)
        for level in np.flatnonzero((counts[1:] >= COMMON * counts.sum(axis=0)).any(axis=1)):
            tallies[f"{name}={label.cat.categories[level]}"] = np.bincount(cell, code == level + 1)
    return pd.DataFrame(tallies).sort_values(["customer", "month"], ignore_index=True)


def leanings(tallies: pd.DataFrame, before: pd.Timestamp) -> pd.DataFrame:
    """By customer, from the months that ended `before` a day: how far they lean to each thing tallied.

    For price that is in standard deviations among customers, and for a level in the log of its lift.
    """
    ended = tallies["month"] < before.to_period("M").start_time
    sums = tallies[ended].drop(columns="month").groupby("customer").sum()
    lines = sums.pop("lines")
    price = sums.pop("price") / (lines + PRIOR_LINES)
    found = {"price": price / price.std() if price.std() > 1e-3 else 0 * price}
    for name, picks in sums.items():
        if (share := picks.sum() / max(lines.sum(), 1)) >= COMMON:
            found[str(name)] = np.log((picks + PRIOR_PICKS) / (share * lines + PRIOR_PICKS))
    # Rounding lets consumers share rows of values.
    table = pd.DataFrame(found).round(2).round({"price": 1}).sort_index(axis=1)
    return _without_echoes(table.loc[:, table.any()])


def _without_echoes(table: pd.DataFrame) -> pd.DataFrame:
    """A store's own brand often shows in two attributes, whose weights could not be told apart."""
    attribute, alike = (
        pd.Series([name.partition("=")[0] for name in table], table.columns),
        table.corr() > ALIKE,
    )
    kept: list[str] = []
    for name in attribute.value_counts().index:
        own = list(attribute.index[attribute == name])
        kept += [] if alike.loc[own, kept].any(axis=None) else own
    return table[kept]
