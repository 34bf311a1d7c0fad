"""Restaurants' opening hours, where a log's times of day bear them out."""

import numpy as np
import pandas as pd

from abm.io.documents import Document
from abm.state.delivery import HOURS, is_open

MOST_SURPRISES = 0.002  # the share of later orders that the hours may be expected to rule out


def hour_of(log: pd.DataFrame) -> np.ndarray:
    return ((log["time"] - log["date"]) / pd.Timedelta(hours=1)).to_numpy()


def opening_hours(log: pd.DataFrame, products: pd.DataFrame) -> np.ndarray | None:
    """(2, products): when each opens and closes. One that took an order while shut counts as always open."""
    hours = products.reindex(columns=HOURS).to_numpy(float, copy=True).T
    if "time" not in log or np.isnan(hours).all():
        return None
    product = pd.Index(products["product"]).get_indexer(log["product"])
    while_shut = np.bincount(product, ~is_open(hour_of(log), *hours[:, product]), len(products))
    hours[:, while_shut > 0] = np.nan
    # Good and Turing's estimate: a restaurant's only such order would have been a surprise.
    return None if (while_shut == 1).sum() > MOST_SURPRISES * len(log) else hours % 24


def with_hours(log: pd.DataFrame, products: pd.DataFrame) -> Document:
    """The `delivery` of a market that keeps the log's times of day. It leaves `products` with its hours."""
    hours = opening_hours(log, products)
    # Steps in a products table count from the log's start, and a fitted market's from its end.
    for name in products.columns.intersection([*HOURS, "first_step", "last_step"]):
        del products[name]
    if hours is None:
        return {}
    products[HOURS], times = hours.T, pd.Series(hour_of(log))
    parts = {
        f"{whole:02.0f}h": {"hour": float(some.median()), "share": len(some)}
        for whole, some in times.groupby(times // 1)
    }
    return {"delivery": {"day_parts": parts, "crossing_minutes": 0}}
