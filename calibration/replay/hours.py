"""Restaurants' opening hours, where a log's times of day bear them out."""

import numpy as np
import pandas as pd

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
