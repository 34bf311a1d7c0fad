"""Held-out scores, backtests and price responses on the Complete Journey panel, with default settings."""

import argparse

import pandas as pd

import footfall
from calibration.calibrate import calibrate
from calibration.data import load_source
from calibration.job import Job
from footfall.reports.calibration.result import Calibration

FIVE = {
    "juice": "DAIRY CASE 100% PURE JUICE - O",
    "mayo": "SEMI-SOLID SALAD DRESSING MAY",
    "body wash": "BODY WASH",
    "peanut butter": "PEANUT BUTTER",
    "salad dressing": "POURABLE SALAD DRESSINGS",
}
# No setting was chosen on these, or on any held-out period.
OTHERS = {
    "cottage cheese": "COTTAGE CHEESE",
    "kids' cereal": "KIDS CEREAL",
    "paper towels": "PAPER TOWELS & HOLDERS",
    "tortilla chips": "TORTILLA/NACHO CHIPS",
    "canned pasta": "PASTA: CANNED",
    "sour cream": "SOUR CREAMS",
}


def job_for(category: str, **settings) -> Job:
    data = {"example": "complete_journey", "category": category}
    return Job.model_validate({"data": data, "holdout": {"from": "2017-10-01"}, **settings})


def datasets(categories: dict[str, str]):
    source = load_source(job_for(next(iter(categories.values()))).data)
    return {name: source.dataset(category) for name, category in categories.items()}


def figures(dataset, category: str) -> dict:
    row = {}
    for model in ("max_utility", "habitual", "full"):
        fitted = Calibration.of(calibrate(dataset, job_for(category, model=model)))
        row[model] = fitted.summary["holdout"]["hit_rate"]
    summary, price = fitted.summary, fitted.summary["unconstrained_price"]
    own = footfall.elasticities(fitted.scenario).own
    # Elasticities scale with the coefficient, so its unconstrained interval carries over to them.
    per_unit = (own["elasticity"] @ own["units"]) / own["units"].sum() / summary["coefficients"]["price"]
    return row | {
        **{name: summary["baselines"][name]["hit_rate"] for name in ("popular", "last_choice", "frequency")},
        "log_loss": summary["holdout"]["log_loss"],
        "baseline_log_loss": min(scores["log_loss"] for scores in summary["baselines"].values()),
        "backtest": summary["backtest"]["error"],
        "naive": summary["backtest"]["naive_error"],
        "ratio": summary["backtest"]["error"] / summary["backtest"]["naive_error"],
        **{f"price_{end}": price[end] for end in ("estimate", "low", "high")},
        "elasticity": per_unit * price["estimate"],
        "attraction": summary["demand"].get("attraction", {}).get("estimate"),
        "segments": summary["segments"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="mayo alone")
    for categories in [{"mayo": FIVE["mayo"]}] if parser.parse_args().quick else [FIVE, OTHERS]:
        rows = {name: figures(dataset, categories[name]) for name, dataset in datasets(categories).items()}
        table = pd.DataFrame(rows).T.astype(float)
        table.loc["mean"] = table.mean()
        print(table.T.round(3).to_string(), "\n")


if __name__ == "__main__":
    main()
