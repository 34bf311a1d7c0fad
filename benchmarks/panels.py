"""The Yogurt scanner panel and the Akeed orders, against published and reference figures."""

import argparse
import sys
from pathlib import Path

import footfall

PLAIN_LOGIT = {
    "terms": ["appeal", "price_level", "promotion"],
    "shrinkage": False,
    "fixed": {"trembling_hand": 0},
    "holdout": {"fraction": 0},
}
PUBLISHED = {"log-likelihood": -2656.888, "price": -0.3666, "promotion": 0.4914}  # the R package logitr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="holds yogurt_choices.csv, akeed_orders.csv, akeed_vendors.csv"
    )
    parser.add_argument("--quick", action="store_true", help="Yogurt alone")
    arguments = parser.parse_args()
    yogurt = {"data": {"choices": arguments.folder / "yogurt_choices.csv"}}
    plain = footfall.calibrate(yogurt | PLAIN_LOGIT).summary
    found = {
        "log-likelihood": -plain["training"]["loss"] * plain["training"]["purchases"],
        "price": -plain["coefficients"]["price_level"],
        "promotion": plain["coefficients"]["promotion"],
    }
    matches = True
    for name, value in found.items():
        print(f"Yogurt, plain logit: {name} {value:.4f} (published {PUBLISHED[name]})")
        matches &= abs(value - PUBLISHED[name]) < (2e-3 if name == "log-likelihood" else 1e-4)
    jobs = {"Yogurt, full": yogurt, "Yogurt, habitual": yogurt | {"model": "habitual"}}
    if not arguments.quick:
        orders = {"transactions": arguments.folder / "akeed_orders.csv"}
        jobs["Akeed, full, orders alone"] = {"data": orders}
    for name, job in jobs.items():
        summary = footfall.calibrate(job).summary
        ours, last = summary["holdout"], summary["baselines"]["last_choice"]
        print(
            f"{name}: {ours['purchases']:,} held out, hit rate {ours['hit_rate']:.4f}, log loss "
            f"{ours['log_loss']:.4f}; last choice {last['hit_rate']:.4f} and {last['log_loss']:.4f}"
        )
    sys.exit(not matches)


if __name__ == "__main__":
    main()
