"""A log's ratings or rewards, and the public ratings that its platform showed."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from abm.io.documents import Document
from abm.terms import term_class
from abm.terms.listing import PRIOR_RATINGS
from calibration.learners.hours import with_hours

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


def with_world(log: pd.DataFrame, products: pd.DataFrame, terms: Iterable[str]) -> Document:
    """The `world` and `delivery` in which fitted customers go on. It completes `products` for them."""
    if not any(term_class(name.removeprefix("untried:")).learns for name in terms):
        return with_hours(log, products)
    _rewind_listings(log, products)
    return with_hours(log, products) | _with_quality(log, products)


def _with_quality(log: pd.DataFrame, products: pd.DataFrame) -> Document:
    if (outcomes := outcomes_of(log)) is None:
        return {}
    known = np.isfinite(outcomes)
    seen = pd.Series(outcomes[known]).groupby(log["product"].to_numpy()[known])
    mean, count = float(outcomes[known].mean()), seen.count()
    quality = (seen.sum() + PRIOR_RATINGS * mean) / (count + PRIOR_RATINGS)
    products["true_quality"] = products["product"].map(quality).fillna(mean).round(4)
    noise = float(np.sqrt((seen.var(ddof=0) * count).sum() / max((count - 1).sum(), 1)))
    if np.isin(outcomes[known], [0, 1]).all():
        return {"world": {"outcomes": "bernoulli"}}
    if "rating" in log and np.isin(outcomes[known], range(1, 6)).all():
        return {"world": {"outcomes": "rating", "noise": noise, "share_rated": float(known.mean())}}
    return {"world": {"outcomes": "gaussian", "noise": noise}}


def _rewind_listings(log: pd.DataFrame, products: pd.DataFrame) -> None:
    """Set public ratings so that the history's own ratings bring them to what was last shown."""
    if listings_of(log) is None or "rating_count" not in log:
        return
    last = log.dropna(subset=LISTING).groupby("product")[["day", *LISTING]].last()
    earlier = log[log["day"] < log["product"].map(last["day"])]
    outcomes = outcomes_of(earlier)
    given = pd.Series(outcomes, earlier.index, float).groupby(earlier["product"]).agg(["count", "sum"])
    given = given.reindex(last.index, fill_value=0)
    count = (last["rating_count"] - given["count"]).clip(lower=0)
    mean = (last["mean_rating"] * last["rating_count"] - given["sum"]) / count.where(count > 0)
    shown = products["product"].isin(last.index)
    for name, values in zip(LISTING, (mean, count), strict=True):
        products.loc[shown, name] = products["product"].map(values).round(6)
