"""What-ifs, recommendations and exported logs, in markets of learners and copiers."""

import numpy as np
import pandas as pd
import pytest
import yaml

import footfall
from abm.market import Market
from footfall.studies.export import calibration_files

# Most last chose the dearest product, so copying pulls against price. A day never sees itself.
COPIERS = {
    "steps": 1,
    "step": "day",
    "products": [{"product": name, "price": price} for name, price in zip("abc", (2, 3, 4), strict=True)],
    "consumers": {"count": 2000, "purchase_rate": 30},
    "network": {"kind": "small_world"},
    "behavior": {"weights": {"price": 0.5, "copying": 0.4, "trembling_hand": 0.1}, "conformity": 2},
    "history": [{"customer": str(i + 1), "product": "cccba"[i % 5], "day": -1} for i in range(2000)],
}
DEARER, GONE = {"kind": "price", "products": ["a"], "change": 0.3}, {"kind": "delist", "products": ["c"]}


def drawn(*events):
    log = footfall.run(COPIERS | {"events": list(events)}, transactions=True).transactions
    return log["product"].value_counts(normalize=True).reindex(list("abc"), fill_value=0).to_numpy()


def test_what_ifs_and_recommendations_count_those_who_copy():
    before, dearer, gone = drawn(), drawn(DEARER), drawn(GONE)
    assert before[2] > 0.3  # price alone would leave it 6%
    effects = footfall.compare(COPIERS, [DEARER], replicates=1).effects
    total = effects["base_units"].sum()
    assert list(effects["base_units"] / total) == pytest.approx(before, abs=0.006)
    assert list(effects["change"] / total) == pytest.approx(dearer - before, abs=0.006)
    found = footfall.elasticities(COPIERS, change=0.3)
    assert list(found.matrix().loc["a"]) == pytest.approx((dearer / before - 1) / 0.3, rel=0.06)
    diverted = found.diversion.query("removed == 'c'")["share"][:2]
    assert list(diverted) == pytest.approx((gone - before)[:2] / before[2], abs=0.015)
    chances = footfall.Recommender(COPIERS).table(top=3).groupby("product")["probability"].mean()
    assert list(chances) == pytest.approx(before, abs=0.006)


def test_purchases_move_the_chances_of_the_segments_by_bayes_rule():
    people = [
        {"customer": "unsure", "segment_thrifty": 0.3, "segment_careless": 0.7},
        {"customer": "known", "segment_thrifty": 0.3, "segment_careless": 0.7, "segment": "careless"},
    ]
    recommender = footfall.Recommender(
        {
            "products": [{"product": "cheap", "price": 1}, {"product": "dear", "price": 3}],
            "consumers": {"table": people},
            "network": {"kind": "none"},
            "behavior": {"weights": {"price": 1}},
            "segments": {"thrifty": {"sharpness": 2}, "careless": {"sharpness": 0}},
        }
    )
    cheap = np.array([0.9, 0.5])

    def chance(customer):
        return recommender.recommend(customer).loc["cheap", "probability"]

    def expected(prior, likelihood):
        return pytest.approx(np.average(cheap, weights=prior * likelihood), abs=1e-5)

    recommender.observe([{"customer": name, "product": "cheap"} for name in ("unsure", "unsure", "known")])
    assert chance("unsure") == expected([0.3, 0.7], cheap**2)
    recommender.observe([{"customer": "new", "product": "dear"}])  # rebuilds the market
    assert chance("unsure") == expected([0.3, 0.7], cheap**2)
    assert chance("new") == expected([0.15, 0.85], 1 - cheap)
    assert chance("stranger") == expected([0.15, 0.85], np.ones(2))
    assert chance("known") == pytest.approx(0.5)


def test_an_exported_job_knows_who_is_in_business_and_what_cannot_be_fitted():
    products = [{"product": "a"}, {"product": "b", "first_step": 3}, {"product": "c", "last_step": 1}]
    scenario = {
        "steps": 4,
        "products": [row | {"price": 10} for row in products],
        "consumers": {"count": 50},
        "delivery": {},
        "world": {},
        "behavior": {"weights": {"tracker_mean": 1}, "noise_variance": 3},
        "segments": {"x": {"prior_mean": 1, "prior_variance": 2}, "y": {"prior_mean": 1}},
    }
    files = calibration_files(Market(scenario))
    assert set(files) == {"job.yaml", "products.csv", "consumers.csv", "prices.csv"}
    assert yaml.safe_load(files["job.yaml"])["fixed"] == {"prior_mean": 1}
    prices = files["prices.csv"]
    week = (prices["start"] - pd.Timestamp("2024-01-01")).dt.days / 7 + 1
    changes = set(zip(prices["product"], week, prices["available"], strict=True))
    assert changes == {("a", 1, 1), ("b", 1, 0), ("b", 3, 1), ("c", 1, 1), ("c", 2, 0)}
    assert "network.csv" in calibration_files(Market(COPIERS))


def test_an_untried_fact_counts_until_ones_own_first_order():
    scenario = COPIERS | {
        "behavior": {"weights": {"untried:price": 1}, "sharpness": 1},
        "scales": {"price": 3},
    }
    chances = (
        footfall.Recommender(scenario).table([5, 1], top=3).set_index(["customer", "product"]).sort_index()
    )
    for customer, odds in {"5": [1, 1, 3 / 4], "1": [3 / 2, 1, 1]}.items():  # they have had a, and c
        assert list(chances.loc[customer, "probability"]) == pytest.approx(np.divide(odds, sum(odds)))
    with pytest.raises(footfall.InputError, match="untried:price"):
        footfall.run(COPIERS | {"behavior": {"weights": {"untried": 1}}})
