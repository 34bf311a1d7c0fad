"""A small market with a known price response, whose prices move from week to week."""

import numpy as np
import pandas as pd

import footfall

PRICE, PROMOTION, SHARPNESS = 0.3, 0.05, 10  # weights; a coefficient is a weight times the sharpness
PRODUCTS = pd.DataFrame(
    {
        "product": list("abcdef"),
        "brand": list("AABBCC"),
        "price": [3.5, 3.8, 2.9, 3.1, 2.4, 4.2],
        "sweetness": [0.1, 0.5, 0.3, 0.9, 0.7, 0.4],
    }
)


def scenario(consumers=8000, weeks=60, seed=1):
    generator, events = np.random.default_rng(seed), []
    for week in range(1, weeks + 1):
        for product in PRODUCTS["product"]:
            when = {"products": [product], "start": week, "end": week}
            if (draw := generator.random()) < 0.1:
                events.append({"kind": "promotion", "discount": generator.choice([0.1, 0.2, 0.3]), **when})
            elif draw < 0.25:
                events.append({"kind": "price", "change": generator.choice([-0.2, -0.1, 0.15]), **when})
    weights = {"ideal_point": 0.3, "price": PRICE, "promotion": PROMOTION, "memory": 0.35}
    return {
        "seed": seed,
        "start": "2024-01-01",
        "steps": weeks,
        "products": PRODUCTS,
        "consumers": {"count": consumers, "purchase_rate": 0.25},
        "behavior": {"weights": weights, "sharpness": SHARPNESS, "memory_half_life": 40},
        "events": events,
    }


def totals(market):
    """Week, product, units, price and promotion, as a retailer would send them."""
    sales = footfall.run(market, replicates=1).sales
    promoted = {(e["start"], *e["products"]) for e in market["events"] if e["kind"] == "promotion"}
    return pd.DataFrame(
        {
            "week": pd.Timestamp(market["start"]) + pd.to_timedelta(7 * (sales["step"] - 1), unit="D"),
            "product": sales["product"],
            "units": sales["units"],
            "price": (sales["revenue"] / sales["units"]).round(4),
            "promotion": [
                int(cell in promoted) for cell in zip(sales["step"], sales["product"], strict=True)
            ],
        }
    )


def log_job(folder, market):
    """The market's transactions and price list, as the `data` of a job."""
    footfall.run(market, replicates=1, transactions=True, out=folder)
    return {name: folder / f"{name}.csv" for name in ("transactions", "products", "prices", "promotions")}
