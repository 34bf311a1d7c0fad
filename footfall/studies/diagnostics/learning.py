"""How customers change with experience, and after a meal that was better or worse than its mean rating."""

import numpy as np
import pandas as pd

from footfall.studies.diagnostics.estimates import (
    FEWEST_CLUSTERS,
    Findings,
    correlation,
    correlation_of_points,
    curve,
    difference,
    mean,
)
from footfall.studies.diagnostics.published import LANDMARK_ORDERS

LAST_ORDER_SHOWN = 30


def over_time(log: pd.DataFrame, found: Findings, min_orders: int, max_orders: int) -> None:
    who, past, rating = log["customer"], log["past_orders"], log["rating"]
    regular = log["total_orders"].between(min_orders, max_orders)
    explores = log["explores"].where(regular)
    # Someone who picks blindly among the city's restaurants has missed a given one this often.
    random = ((1 - 1 / log["choices"]) ** past).where(explores.notna())
    new, known = rating.where(log["new"] == 1), rating.where(log["new"] == 0)
    found.estimates |= {
        "rating_trend": correlation(past, rating.where(regular), who),
        "exploration_trend": correlation(past, explores, who),
        **{f"new_at_order_{n}": mean(explores.where(past == n - 1), who) for n in LANDMARK_ORDERS},
        "exploration_over_random": mean(explores - random, who),
        "rating_new": mean(new, who),
        "rating_known": mean(known, who),
        "rating_new_minus_known": difference(new, known, who),
    }
    number = (past + 1).where(regular & (past < LAST_ORDER_SHOWN))
    found.curves |= {
        ("exploration", "Customers"): curve(number, explores, who, bins=None),
        ("exploration", "Random explorer"): curve(number, random, who, bins=None),
        ("rating", ""): curve(number, rating, who, bins=None),
    }
    found.followed = (regular & (past == 0)).sum(), min_orders, max_orders


def after_surprises(log: pd.DataFrame, found: Findings) -> None:
    log = log.loc[log["error"].notna(), ["customer", "error", "returns", "entropy", "past_orders"]]
    who, error, returns, entropy = log["customer"], log["error"], log["returns"], log["entropy"]
    after_good, after_bad = entropy.where(error > 0), entropy.where(error < 0)
    gaps = _cohens_d(after_bad, after_good, log["past_orders"])
    found.estimates |= {
        "reorder_after_good": mean(returns.where(error > 0), who),
        "reorder_after_bad": mean(returns.where(error < 0), who),
        "reorder_by_error": correlation(error, returns, who),
        "entropy_after_good": mean(after_good, who),
        "entropy_after_bad": mean(after_bad, who),
        "entropy_bad_minus_good": difference(after_bad, after_good, who),
        "entropy_gap_trend": correlation_of_points(gaps.index.to_series(), gaps),
    }
    found.curves |= {("reorder", ""): curve(error, returns, who), ("entropy", ""): curve(error, entropy, who)}


def _cohens_d(first: pd.Series, second: pd.Series, by: pd.Series) -> pd.Series:
    a, b = (values.groupby(by).agg(["mean", "var", "count"]) for values in (first, second))
    pooled = (a["var"] * (a["count"] - 1) + b["var"] * (b["count"] - 1)) / (a["count"] + b["count"] - 2)
    enough = (np.minimum(a["count"], b["count"]) >= FEWEST_CLUSTERS) & (pooled > 0)
    return ((a["mean"] - b["mean"]) / np.sqrt(pooled))[enough]
