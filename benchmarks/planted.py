"""Calibrate on a planted market's log, ask four what-ifs, and set each answer beside the true market's."""

import argparse

import pandas as pd

import footfall
from tests.planted import default_job, job_for, planted

WEEKS, AHEAD = 52, 12
NEW = {"product": "new", "brand": "A", "price": 3.1, "sweetness": 0.5, "size": 0.5}
JOBS = {
    "the true terms and ideal points": job_for,
    "full, with a price list": lambda scenario: default_job(scenario, "prices", "promotions"),
    "full, without one": lambda scenario: default_job(scenario, "promotions"),
}


def what_ifs(start: int) -> dict[str, tuple[dict, str]]:
    """Each event, and the product whose change in units is checked."""
    return {
        "price rise": ({"kind": "price", "products": ["p0"], "change": 0.1, "start": start}, "p0"),
        "promotion": (
            {"kind": "promotion", "products": ["p1"], "discount": 0.2, "start": start, "end": start + 1},
            "p1",
        ),
        "delisting": ({"kind": "delist", "products": ["p2"], "start": start}, "p5"),
        "launch": ({"kind": "launch", "product": NEW, "start": start}, "new"),
    }


def effects(scenario, start: int, replicates: int | None) -> pd.DataFrame:
    cases = what_ifs(start)
    variants = [{"name": name, "events": [event]} for name, (event, _) in cases.items()]
    found = footfall.compare(
        scenario, *variants, replicates=replicates, overrides={"steps": start - 1 + AHEAD}
    ).effects
    checked = [(name, product) for name, (_, product) in cases.items()]
    return (
        found.set_index(["variant", "product"]).loc[checked, ["change", "low", "high"]].droplevel("product")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markets", type=int, default=10)
    parser.add_argument("--quick", action="store_true")
    arguments, rows = parser.parse_args(), []
    for seed in range(101, 101 + (1 if arguments.quick else arguments.markets)):
        scenario = planted(seed, consumers=3000, weeks=WEEKS, products=12)
        truth = effects(scenario, WEEKS + 1, 12)["change"]
        for knowledge, job in JOBS.items():
            fitted = footfall.calibrate(job(scenario))
            rows.append(effects(fitted.scenario, 1, None).assign(truth=truth, knowledge=knowledge, seed=seed))
    table = pd.concat(rows).reset_index()
    table["error"] = table["change"] / table["truth"] - 1
    table["covered"] = table["truth"].between(table["low"], table["high"])
    summary = table.groupby(["knowledge", "variant"], sort=False).agg(
        mean_error=("error", "mean"),
        mean_absolute_error=("error", lambda errors: errors.abs().mean()),
        within_15_percent=("error", lambda errors: (errors.abs() <= 0.15).mean()),
        inside_90_percent_interval=("covered", "mean"),
    )
    print(summary.to_string(float_format="{:.0%}".format))


if __name__ == "__main__":
    main()
