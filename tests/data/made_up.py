"""A small shop's log and a choice table, written without the engine, to be saved in many shapes."""

import numpy as np
import pandas as pd

from calibration.data import DataSpec, load_dataset

RANGE = pd.DataFrame(
    {
        "product": list("ABCDEF"),
        "brand": np.repeat(["Alder", "Birch", "Cedar"], 2),
        "size": ["Small", "Large"] * 3,
        "regular": [2.4, 3.9, 2.2, 3.6, 2.9, 4.6],
    }
)


def _prices(rng, count):
    return (RANGE["regular"].to_numpy() * rng.choice([1, 1, 1, 0.8, 0.7], (count, 6))).round(2)


def shop_log(orders=900):
    """A row per line. A third of the orders have two."""
    rng = np.random.default_rng(1)
    prices, day = _prices(rng, 40), np.sort(rng.integers(0, 280, orders))
    utility = rng.gumbel(size=(orders, 6)) - 3 * np.log(prices[day // 7])
    order = np.repeat(np.arange(orders), rng.choice([1, 1, 2], orders))
    line = pd.Series(order).groupby(order).cumcount().to_numpy()
    product = np.argsort(-utility)[order, line]
    log = RANGE.iloc[product].reset_index(drop=True)
    return log.assign(
        basket=order + 1001,
        line=line,
        customer=rng.integers(1, 120, orders)[order],
        store=rng.integers(11, 15, orders)[order],
        date=(pd.Timestamp("2024-01-01") + pd.to_timedelta(day[order], unit="D")).strftime("%Y-%m-%d"),
        quantity=1 + rng.poisson(0.3, len(order)),
        price=prices[day[order] // 7, product],
    ).assign(revenue=lambda log: (log["price"] * log["quantity"]).round(2))


def choice_table(occasions=600, price_coefficient=3):
    """A row per offer. `shelved` is whether it was on the shelf, and only those are chosen."""
    rng = np.random.default_rng(2)
    prices, shelved = _prices(rng, occasions), rng.random((occasions, 6)) < 0.7
    shelved[:, 0] = True
    utility = np.where(shelved, rng.gumbel(size=prices.shape) - price_coefficient * np.log(prices), -np.inf)
    return pd.concat([RANGE.drop(columns="regular")] * occasions, ignore_index=True).assign(
        occasion=np.repeat(np.arange(occasions), 6),
        customer=np.repeat(np.arange(occasions) // 10, 6),
        chosen=(utility == utility.max(axis=1, keepdims=True)).ravel().astype(int),
        price=prices.ravel(),
        shelved=shelved.ravel().astype(int),
    )


def load(**keys):
    return load_dataset(DataSpec(**keys))


def kept(dataset):
    """Rows, units and revenue."""
    return dataset.ledger.set_index("reason").loc["kept"].round(2).tolist()


def counted(log):
    return [len(log), log["quantity"].sum(), round(log["revenue"].sum(), 2)]
