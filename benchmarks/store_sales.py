"""Forecasts of orange juice in 83 stores, from a file that ends before the held-out weeks."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

import footfall

HELD_OUT, KEYS = 24, ["week", "store", "product"]
TSPERF_ROUNDS = range(135, 158, 2)  # the last week of each fit, where the table's first is week 40


def forecast(earlier: pd.DataFrame, later: pd.DataFrame, products: Path, **job) -> pd.DataFrame:
    fit = footfall.calibrate({"data": {"sales": earlier, "products": products}} | job)
    rows = footfall.forecast(fit, later.drop(columns="units")).forecast
    return later[KEYS].assign(actual=later["units"]).merge(rows, how="left").fillna(0)


def errors(rows: pd.DataFrame, column: str) -> str:
    summed = rows.groupby(["week", "product"])[["actual", column]].sum()
    by_store, overall = (
        (each[column] - each["actual"]).abs().sum() / each["actual"].sum() for each in (rows, summed)
    )
    return f"{by_store:.3f} by store, {overall:.3f} summed over stores"


def lightgbm_seconds(sales: pd.DataFrame) -> float:
    import lightgbm

    prices = np.log(sales.pivot(index=["week", "store"], columns="product", values="price"))
    features = sales.join(
        prices.set_axis(range(prices.shape[1]), axis=1).add_prefix("price"), on=["week", "store"]
    )
    features = features.drop(columns="units").astype({"store": "category", "product": "category"})
    features["week"] = features["week"].rank(method="dense")
    began = time.process_time()
    lightgbm.train({"num_threads": 1, "verbose": -1}, lightgbm.Dataset(features, np.log(sales["units"])), 400)
    return time.process_time() - began


def tsperf(sales: pd.DataFrame, products: Path) -> float:
    """A lognormal's percentage error is least at its median times exp(−variance)."""
    week = (sales["week"] - sales["week"].min()).dt.days // 7 + 40
    scored = []
    for last in TSPERF_ROUNDS:
        later = sales[week.between(last + 1, last + 3)]
        rows = forecast(sales[week <= last], later, products, holdout={"fraction": 0})
        scored.append(rows[rows["week"] > later["week"].min()])
    rows = pd.concat(scored)
    spread = np.log(rows["high"] / rows["median"]) / ndtri(0.95)
    guess = (rows["median"] * np.exp(-(spread**2))).round().fillna(0)
    return float(((guess - rows["actual"]).abs() / rows["actual"]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds orange_juice_sales.parquet and its products")
    folder = parser.parse_args().folder
    products = folder / "orange_juice_products.csv"
    sales = pd.read_parquet(folder / "orange_juice_sales.parquet").astype({"store": str, "product": str})
    sales["week"] = pd.to_datetime(sales["week"])
    held_out = sales["week"] > sales["week"].max() - pd.Timedelta(weeks=HELD_OUT)
    earlier = sales[~held_out]
    rows = forecast(earlier, sales[held_out], products)
    recent = earlier[earlier["week"] > earlier["week"].max() - pd.Timedelta(weeks=13)]
    rows = rows.join(recent.groupby(KEYS[1:])["units"].mean().rename("naive"), on=KEYS[1:]).fillna(0)
    print(f"Footfall: {errors(rows, 'median')}")
    print(f"The last 13 weeks' mean: {errors(rows, 'naive')}")
    print(f"Inside the 90% bands: {rows['actual'].between(rows['low'], rows['high']).mean():.1%}")
    began = time.process_time()
    footfall.calibrate({"data": {"sales": sales, "products": products}})
    ours, theirs = time.process_time() - began, lightgbm_seconds(sales)
    print(f"Processor time: {ours:.1f} s, against {theirs:.1f} s for one LightGBM fit of 400 trees")
    print(f"TSPerf's mean absolute percentage error: {tsperf(sales, products):.2%}")


if __name__ == "__main__":
    main()
