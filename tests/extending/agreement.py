"""`run` draws purchases, `compare` adds up their chances, and `elasticities` runs nothing. All must agree."""

import numpy as np
import pandas as pd
import pytest

import footfall

PRODUCTS = ["sku1", "sku2", "sku3", "sku4"]
DEMANDS = {
    "fixed market": {},
    "category demand": {"category_elasticity": -0.8, "quantity": 1.3, "quantity_elasticity": -1},
}
PEOPLE, REPLICATES, RISE = 600, 2, 0.2


def market(weights, **changes):
    """Three busy days for two segments with a past, so that every term has something to go on."""
    rng, lines = np.random.default_rng(0), 3 * PEOPLE
    history = {
        "customer": rng.integers(1, PEOPLE + 1, lines),
        "product": rng.choice(PRODUCTS, lines, p=[0.3, 0.1, 0.2, 0.4]),
        "day": rng.choice([-20, -1], lines),
    }
    if "world" in changes:
        history["outcome"] = rng.normal(size=lines)
    return {
        "step": "day",
        "steps": 3,
        "replicates": REPLICATES,
        "products": {"generate": len(PRODUCTS), "brands": 2},
        "consumers": {"count": PEOPLE, "purchase_rate": 4},
        "history": pd.DataFrame(history),
        "network": {"kind": "random", "degree": 4},
        "behavior": {"weights": weights | {"trembling_hand": 0.05}, "sharpness": 4, "horizon": 6},
        "segments": {"keen": {"sharpness": 6}, "easy": {}},
    } | changes


def assert_studies_agree(scenario, tolerance=0.05):
    """Returns the own elasticity of the first product."""
    scenario = footfall.load_scenario(scenario)
    rise = [{"kind": "price", "products": ["sku1"], "change": RISE, "end": 1}]
    compared = footfall.compare(scenario, rise)
    expected = compared.effects.set_index("product")["base_units"]
    drawn = footfall.run(scenario).totals.set_index("product")["units"]
    standard_error = np.sqrt(1.5 * expected / REPLICATES)  # Poisson, widened by quantities and sampled trips
    assert ((drawn - expected) / standard_error).abs().max() < 4, (drawn, expected)

    first_day = compared.over_time.query("level == 'product' and step == 1").set_index("name")
    direct = first_day["change"] / first_day["base"] / RISE
    elasticities = footfall.elasticities(scenario, products=["sku1"], change=RISE).matrix().loc["sku1"]
    assert elasticities.tolist() == pytest.approx(direct[PRODUCTS].tolist(), rel=tolerance, abs=tolerance / 2)
    return elasticities["sku1"]
