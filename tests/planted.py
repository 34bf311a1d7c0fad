"""Markets with known parameters, whose logs the tests and benchmarks calibrate on."""

from datetime import date

import numpy as np
import yaml

from abm.market import Market
from abm.model import MarketModel
from abm.stages.sales import PurchaseLog, transaction_table
from footfall.studies.export import calibration_files, dated

WEIGHTS = {
    "ideal_point": 0.25,
    "price": 0.3,
    "promotion": 0.05,
    "social": 0.05,
    "memory": 0.3,
    "trembling_hand": 0.05,
}


def planted(seed=1, consumers=1500, weeks=40, products=10, weights=WEIGHTS, **changes):
    """Each week some products are promoted, some only discounted, and some dearer than usual."""
    luck = np.random.default_rng(seed)
    rows = [
        {
            "product": f"p{i}",
            "brand": "ABC"[i % 3],
            "price": round(luck.uniform(2.8, 3.6), 2),
            "sweetness": round(luck.random(), 2),
            "size": round(luck.random(), 2),
        }
        for i in range(products)
    ]
    events = []
    for week in range(1, weeks):  # the log ends at regular prices
        for row in rows:
            when, draw = {"products": [row["product"]], "start": week, "end": week}, luck.random()
            if draw < 0.08:
                events.append({"kind": "promotion", "discount": float(luck.choice([0, 0.1, 0.25])), **when})
            elif draw < 0.2:
                events.append(
                    {"kind": "price", "change": float(luck.choice([-0.25, -0.1, 0.1, 0.15])), **when}
                )
    return {
        "seed": seed,
        "steps": weeks,
        "start": date(2024, 1, 1),
        "products": rows,
        "consumers": {"count": consumers, "purchase_rate": 0.5},
        "behavior": {"weights": weights, "memory_half_life": 30},
        "events": events,
    } | changes


def job_for(scenario):
    """The job that `footfall run --transactions` writes, with its tables in memory."""
    market, days = Market(scenario), []
    model = MarketModel(market)
    model.stages.replace(log=PurchaseLog(days))
    model.run_model()
    files = calibration_files(market) | {"transactions.csv": dated(market, transaction_table(market, days))}
    job = yaml.safe_load(files["job.yaml"])
    return job | {"data": {name: files[path] for name, path in job["data"].items()}}


def default_job(scenario, *tables):
    """What an analyst would have: the log, the products, and the named tables."""
    data = job_for(scenario)["data"]
    return {"data": {name: data[name] for name in ("transactions", "products", *tables)}}
