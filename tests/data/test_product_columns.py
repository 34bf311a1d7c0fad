"""What a log says about its products: costs and attributes."""

import pandas as pd
import pytest

import footfall
from calibration.data import DataSpec, load_dataset
from footfall.examples import examples_folder

LOG = pd.DataFrame(
    {
        "customer": "a",
        "product": ["x", "x", "x", "y"],
        "Trans Date": ["2025-01-02", "2025-01-03", "2025-01-01", "2025-01-01"],
        "quantity": [1, 3, 1, 1],
        "price": 5.0,
    }
)


def products(log, **settings):
    return load_dataset(DataSpec(transactions=log, **settings)).products


@pytest.mark.parametrize(
    ("header", "cells", "costs"), [("Unit Cost (£)", [2, 3, 1, 4], [3, 4]), ("Cost", [2, 6, 1, 4], [2, 4])]
)
def test_a_product_takes_its_latest_cost_per_unit(header, cells, costs):
    assert list(products(LOG.assign(**{header: cells}))["cost"]) == costs


def test_a_cost_without_a_price_is_not_the_sellers():
    assert products(LOG.drop(columns="price").assign(cost=9.0)).filter(["cost"]).isna().all(axis=None)


@pytest.mark.parametrize(("header", "columns"), [("primary_cuisine", {}), ("Küche", {"cuisine": "Küche"})])
def test_cuisine_is_found_under_other_headers(header, columns):
    log = LOG.assign(**{header: ["Thai", "Thai", "Thai", "Greek"]})
    assert list(products(log, columns=columns)["cuisine"]) == ["Thai", "Greek"]


def test_a_table_of_costs_takes_the_usual_headers():
    costs = pd.DataFrame({"SKU": ["value"], "Unit Cost (£)": [0.0]})
    rise = [{"kind": "price", "change": 0.05}]
    small = {"steps": 1, "consumers.count": 100}
    result = footfall.compare(
        examples_folder() / "grocery.yaml", rise, costs=costs, overrides=small, replicates=1
    )
    free = result.measures.query("level == 'product' and name == 'value'").groupby("measure")["base"].first()
    assert free["margin"] == pytest.approx(free["revenue"])


def test_a_whole_store_without_a_category_is_pointed_out():
    log = LOG.assign(Category=["Tea", "Tea", "Tea", "Soap"])
    assert "Tea and Soap count as substitutes" in load_dataset(DataSpec(transactions=log)).warnings[0]
    assert not load_dataset(DataSpec(transactions=log, category="Tea")).warnings
