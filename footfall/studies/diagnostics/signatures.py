"""Every analysis of one order log."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from abm.runtime.progress import report_progress
from footfall.studies.diagnostics import features, generalization, learning
from footfall.studies.diagnostics.estimates import Findings
from footfall.studies.diagnostics.orders import measure_orders

TASK = "Analysing orders"


def exploration_signatures(
    orders: pd.DataFrame,
    restaurants: pd.DataFrame | None = None,
    *,
    seed: int = 0,
    min_orders: int = 5,
    max_orders: int = 100,
) -> Findings:
    """Analyse a clean log: customer, product, and date (a date or a day number) or order.

    Optional columns are rating and, here or per product in `restaurants`, price, delivery_time, mean_rating,
    rating_count, rating_variance, cuisine and market. Trends follow customers within the two limits.
    """
    analyses: list[Callable[[pd.DataFrame, Findings], None]] = [
        partial(learning.over_time, min_orders=min_orders, max_orders=max_orders),
        learning.after_surprises,
        partial(features.by_features, seed=seed),
        partial(features.by_uncertainty, seed=seed),
        generalization.across_cuisines,
        partial(generalization.across_cities, seed=seed),
    ]
    report_progress(TASK, 0, len(analyses))
    log, found = measure_orders(orders, restaurants), Findings()
    for done, analyse in enumerate(analyses, 1):
        analyse(log, found)
        report_progress(TASK, done, len(analyses))
    found.absent = set(log.columns[log.isna().all()])
    customers, restaurants_seen = log["customer"].nunique(), log["product"].nunique()
    found.counts = {"orders": len(log), "customers": customers, "restaurants": restaurants_seen}
    return found
