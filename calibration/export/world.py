"""The outcomes and opening hours of a fitted market, in which its customers go on learning."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from abm.io.documents import Document
from abm.state.delivery import HOURS
from abm.terms.base import classes_in
from abm.terms.listing import PRIOR_RATINGS
from calibration.replay.hours import hour_of, opening_hours
from calibration.replay.outcomes import LISTING, listings_of, outcomes_of


def with_world(log: pd.DataFrame, products: pd.DataFrame, terms: Iterable[str]) -> Document:
    """The `world` and `delivery` in which fitted customers go on. It completes `products` for them."""
    if not any(kind.learns for name in terms for kind in classes_in(name)):
        return _with_hours(log, products)
    _rewind_listings(log, products)
    return _with_hours(log, products) | _with_quality(log, products)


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


def _with_hours(log: pd.DataFrame, products: pd.DataFrame) -> Document:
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
