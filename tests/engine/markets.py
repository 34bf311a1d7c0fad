"""Small markets, and ways to run them."""

import pandas as pd

from abm.model import MarketModel
from abm.stages.sales import PurchaseLog, transaction_table

JARS = [
    {"product": "classic", "brand": "A", "price": 3.5, "sweetness": 0.3},
    {"product": "light", "brand": "A", "price": 3.8, "sweetness": 0.5},
    {"product": "tangy", "brand": "B", "price": 3.1, "sweetness": 0.9},
    {"product": "value", "brand": "B", "price": 2.4, "sweetness": 0.7},
]


def jars(count=500, **changes):
    return {"steps": 4, "products": JARS, "consumers": {"count": count, "purchase_rate": 1}} | changes


def finish(model):
    model.run_model()
    return model


def log_of(source, **options):
    """Every purchase of a run, as a table."""
    model, days = source if isinstance(source, MarketModel) else MarketModel(source, **options), []
    model.stages.replace(log=PurchaseLog(days))
    return transaction_table(finish(model).market, days)


def units(source, **options) -> pd.DataFrame:
    """Steps by products."""
    return (
        finish(MarketModel(source, **options)).sales.table().pivot(index="step", columns="product")["units"]
    )


def shares(source, **options):
    sold = units(source, **options).sum()
    return sold / sold.sum()
