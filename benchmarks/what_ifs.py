"""Two what-ifs that the Complete Journey panel can check: its held-out promotions, and launches."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import footfall
from benchmarks.accuracy import FIVE, OTHERS, datasets, job_for
from calibration.calibrate import calibrate

HOLDOUT = pd.Timestamp("2017-10-01")
QUARTER = pd.Timedelta(weeks=13)
FOLDS = 4  # of ten: each hides a tenth of the products that were on sale
LEAST_PURCHASES = 15


def promotion_lifts(dataset, category: str) -> pd.DataFrame:
    """By product: its share in weeks when most of its stores promoted it, over its share in other weeks."""
    weekly = calibrate(dataset, job_for(category)).backtest.weekly
    calendar, log = dataset.promotions, dataset.purchases
    traffic = log["store"].value_counts(normalize=True)
    spells = calendar.merge(weekly[["week"]].drop_duplicates(), how="cross")
    running = spells[spells["week"].between(spells["start"], spells["end"])].drop_duplicates(
        ["product", "store", "week"]
    )
    reach = running["store"].map(traffic).groupby([running["week"], running["product"]]).sum().rename("reach")
    weekly = weekly.join(reach, on=["week", "product"])
    weekly = weekly.assign(
        promoted=weekly["reach"] > 0.5, total=weekly.groupby("week")["actual"].transform("sum")
    )
    sums = weekly.groupby(["product", "promoted"])[["actual", "simulated", "total"]].sum().unstack().dropna()
    sums = sums[sums["actual"].sum(axis=1) >= LEAST_PURCHASES]
    shares = {name: (sums[name] + 0.5) / sums["total"] for name in ("actual", "simulated")}
    return pd.DataFrame({name: share[True] / share[False] for name, share in shares.items()})


def launches(dataset, category: str, cut: pd.Timestamp = HOLDOUT, folds: int = FOLDS) -> pd.DataFrame:
    """By hidden product: its share in the quarter after `cut`, the launch's, and an average product's."""
    log = dataset.purchases
    before, after = log[log["date"] < cut], log[log["date"].between(cut, cut + QUARTER, inclusive="left")]
    lately = before[before["date"] >= cut - QUARTER]
    prices = lately.groupby("product")["regular_price"].median()
    on_sale, rows = np.random.default_rng(1).permutation(prices.index.to_numpy()), []
    for fold in range(folds):
        hidden = on_sale[fold::10]
        known = before[~before["product"].isin(hidden)]
        products = dataset.products[dataset.products["product"].isin(known["product"])]
        job = job_for(category, holdout={"fraction": 0})
        scenario = calibrate(replace(dataset, purchases=known, products=products, trips=None), job).scenario
        described = dataset.products.set_index("product", drop=False).loc[hidden].assign(price=prices)
        events = [{"kind": "launch", "product": row.dropna().to_dict()} for _, row in described.iterrows()]
        sold = (
            footfall.run(scenario | {"steps": 13, "events": events}, replicates=8)
            .sales.groupby("product")["purchases"]
            .sum()
        )
        actual = after["product"].value_counts(normalize=True).reindex(hidden, fill_value=0)
        rows.append(
            pd.DataFrame(
                {"actual": actual, "launched": sold[hidden] / sold.sum(), "average": 1 / len(on_sale)}
            )
        )
    return pd.concat(rows)


def launch_errors(shares: pd.DataFrame) -> dict[str, float]:
    misses = shares[["launched", "average"]].sub(shares["actual"], axis=0) * 100
    return {
        "products": len(shares),
        **{f"{name}: mean absolute error": misses[name].abs().mean() for name in misses},
        **{f"{name}: root mean square": np.sqrt((misses[name] ** 2).mean()) for name in misses},
    }


def report(categories: dict[str, str], folds: int) -> None:
    data = datasets(categories)
    lifts = pd.concat(
        {
            name: promotion_lifts(dataset, categories[name])
            for name, dataset in data.items()
            if name != "body wash"
        }
    )
    logs = np.log(lifts)
    print("Lift of a product's share in its promoted weeks (geometric mean):")
    print(np.exp(logs.groupby(level=0).mean()).assign(products=logs.groupby(level=0).size()).round(2))
    print(
        f"All {len(logs)}: {np.exp(logs.mean()).round(2).to_dict()}, correlation "
        f"{logs.corr().iloc[0, 1]:.2f}\n"
    )
    shares = {name: launches(dataset, categories[name], folds=folds) for name, dataset in data.items()}
    print("Share errors of hidden products, in percentage points:")
    errors = {name: launch_errors(table) for name, table in (shares | {"all": pd.concat(shares)}).items()}
    print(pd.DataFrame(errors).round(2).to_string(), "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    for categories in [{"mayo": FIVE["mayo"]}] if quick else [FIVE, OTHERS]:
        report(categories, 1 if quick else FOLDS)


if __name__ == "__main__":
    main()
