"""A log's ratings or rewards, and the public ratings that its platform showed."""

import numpy as np
import pandas as pd

LISTING = ["mean_rating", "rating_count"]


def outcomes_of(log: pd.DataFrame) -> np.ndarray | None:
    """What each line gave, NaN where that is not known."""
    given = (name for name in ("rating", "reward") if name in log and log[name].notna().any())
    return next((log[name].to_numpy(float) for name in given), None)


def outcome_scales(training: pd.DataFrame) -> dict[str, float]:
    if (outcomes := outcomes_of(training)) is None:
        return {}
    return {"outcome_mean": float(np.nanmean(outcomes)), "outcome_spread": float(np.nanstd(outcomes)) or 1.0}


def listings_of(log: pd.DataFrame) -> np.ndarray | None:
    """What each line's product showed. Without dates, one line's listing may lie in another's future."""
    if "date" not in log or "mean_rating" not in log:
        return None
    return log.reindex(columns=LISTING).to_numpy(float)


def without_later_ratings(products: pd.DataFrame, log: pd.DataFrame) -> pd.DataFrame:
    """The products, by id, without their public ratings unless the orders show that those came first.

    A table is usually exported after its log, and its ratings then hold the held-out orders.
    """
    if "mean_rating" in products and listings_of(log) is not None:
        shown = log.sort_values("date").groupby("product")[[name for name in LISTING if name in log]]
        first, last = shown.first(), shown.last()
        listed = products.reindex(index=first.index, columns=first.columns)
        listed = listed.apply(pd.to_numeric, errors="coerce")
        later = ((listed - last).abs().sum() < (listed - first).abs().sum()).any()
        if not later and not (listed.filter(["rating_count"]) - first).gt(0).any(axis=None):
            return products
    # In a log without ratings, a mean rating is a fact like any other. A count still counts its orders.
    unrated = outcomes_of(log) is None and listings_of(log) is None
    return products.drop(columns="rating_count" if unrated else LISTING, errors="ignore")
