"""From an order log to one row of measures per order. A measure that the log cannot give is all NaN."""

import numpy as np
import pandas as pd

from abm.runtime.errors import InputError

NUMBERS = ("rating", "price", "delivery_time", "mean_rating", "rating_count", "rating_variance")
LABELS = ("cuisine", "market")
FEWEST_RATINGS_FOR_VARIANCE = 5
ENTROPY_WINDOW = 4


def measure_orders(orders: pd.DataFrame, restaurants: pd.DataFrame | None = None) -> pd.DataFrame:
    """Each customer's orders in sequence, with ids as integer codes."""
    log = _in_sequence(orders, restaurants)
    if "date" in log and log["rating"].notna().any():
        for name, derived in _earlier_ratings(log).items():
            if log[name].isna().all():
                log[name] = derived
    by_customer = log.groupby("customer", sort=False)
    log["past_orders"] = by_customer.cumcount()
    log["total_orders"] = by_customer["product"].transform("size")
    pair = log["customer"] * (log["product"].max() + 1) + log["product"]
    log["new"] = (~pair.duplicated()).astype(float)
    # A first order is new by definition, and a last one cannot be followed by a return.
    log["explores"] = log["new"].where(log["past_orders"] > 0)
    orders_left = log["total_orders"] - log["past_orders"] - 1
    log["returns"] = pair.duplicated(keep="last").astype(float).where(orders_left > 0)
    log["entropy"] = np.where(
        orders_left >= ENTROPY_WINDOW, _entropy_ahead(log["product"].to_numpy()), np.nan
    )
    log["error"] = log["rating"] - log["mean_rating"]
    log["city"] = log["market"].cat.codes.astype(np.int64)
    return log.assign(**_against_other_restaurants(log))


def _in_sequence(orders: pd.DataFrame, restaurants: pd.DataFrame | None) -> pd.DataFrame:
    clock = [name for name in ("date", "order") if name in orders and orders[name].notna().any()]
    if not clock or not {"customer", "product"} <= set(orders):
        raise InputError("An order log needs orders, with the columns customer, product, and date or order.")
    orders = orders.dropna(subset=["customer", "product"]).reset_index(drop=True)
    product, names = pd.factorize(orders["product"], sort=True)
    log = pd.DataFrame({"customer": pd.factorize(orders["customer"], sort=True)[0], "product": product})
    for name in clock:
        log[name] = orders[name]
    facts = pd.DataFrame() if restaurants is None else restaurants.set_index("product").reindex(names)
    for name in (*NUMBERS, *LABELS):
        if name in orders and orders[name].notna().any():
            log[name] = _typed(orders[name], name)
        elif name in facts and name != "rating":
            log[name] = _typed(facts[name], name).iloc[product].set_axis(log.index)
        else:
            log[name] = _typed(pd.Series(np.nan, log.index), name)
    # Ties are broken by content, so that the order of the rows does not matter.
    log = log.sort_values(["customer", *clock, "product", "rating"], ignore_index=True)
    return log[~_same_order_as_above(log, clock)].reset_index(drop=True)


def _typed(column: pd.Series, name: str) -> pd.Series:
    try:
        return column.astype("category" if name in LABELS else float)
    except ValueError as error:
        raise InputError(f"The column '{name}' must hold numbers or blanks: {error}.") from None


def _same_order_as_above(log: pd.DataFrame, clock: list[str]) -> pd.Series:
    """Lines with one order number or time of day are one order. Two lines on a bare date may be two."""
    keys = log[["customer", "product", *clock]]
    same = (keys == keys.shift()).all(axis=1)
    if "order" in clock:
        return same
    return same & (log["date"].dtype.kind == "M" and log["date"] != log["date"].dt.normalize())


def _earlier_ratings(log: pd.DataFrame) -> dict[str, np.ndarray]:
    """The count, mean and variance of the ratings that a restaurant had strictly before each order."""
    moment, moments = pd.factorize(log["date"], sort=True, use_na_sentinel=False)
    first_moment = log["product"].to_numpy() * len(moments)
    keys, place = np.unique(first_moment + moment, return_inverse=True)
    start = np.searchsorted(keys, keys - keys % len(moments))[place]
    centre = log["rating"].mean()
    rating = (log["rating"] - centre).fillna(0).to_numpy()

    def earlier_sum(values: np.ndarray) -> np.ndarray:
        totals = np.concatenate([[0], np.bincount(place, values).cumsum()])
        return totals[place] - totals[start]

    count = earlier_sum(log["rating"].notna().to_numpy())
    average = earlier_sum(rating) / np.where(count > 0, count, np.nan)
    freedom = np.where(count >= FEWEST_RATINGS_FOR_VARIANCE, count - 1, np.nan)
    variance = (earlier_sum(rating**2) - count * average**2) / freedom
    # Rounded, so that a rating equal to the mean is no surprise.
    return {
        "rating_count": count,
        "mean_rating": (average + centre).round(8),
        "rating_variance": variance.round(8),
    }


def _entropy_ahead(product: np.ndarray) -> np.ndarray:
    """Shannon entropy, in nats, of the next few rows."""
    ahead = [np.roll(product, -step) for step in range(1, ENTROPY_WINDOW + 1)]
    surprisal = -np.log(np.arange(1, ENTROPY_WINDOW + 1) / ENTROPY_WINDOW)
    return np.mean([surprisal[sum(one == other for other in ahead) - 1] for one in ahead], axis=0)


def _against_other_restaurants(log: pd.DataFrame) -> dict[str, pd.Series]:
    """Measures relative to a city or a cuisine, in which every restaurant counts once."""
    outlet = pd.factorize(log["product"] * (log["city"].max() + 2) + log["city"] + 1)[0]
    by_outlet = log.groupby(outlet)
    outlets = by_outlet[["price", "mean_rating", "rating_variance"]].mean()
    city, cuisine = by_outlet["city"].first(), by_outlet["cuisine"].first().cat.codes
    median_price = outlets["price"].groupby(city).transform("median")
    outlets["price"] = outlets["price"] / median_price.where(median_price > 0) - 1
    typical = outlets.groupby(cuisine).transform("mean").where(cuisine >= 0)

    def per_order(values: pd.Series) -> pd.Series:
        return pd.Series(values.to_numpy()[outlet])

    time = log["delivery_time"]
    standard_time = (time - time.mean()) / (time.std() or 1)
    return {
        "choices": per_order(city.groupby(city).transform("size")),
        "relative_price": per_order(outlets["price"]),
        "cuisine_price": per_order(outlets["price"] - typical["price"]),
        "value_difference": log["mean_rating"] - per_order(typical["mean_rating"]),
        "relative_variance": log["rating_variance"] - per_order(typical["rating_variance"]),
        "delivery_time": standard_time,
        "delivery_time_squared": standard_time**2,
    }
