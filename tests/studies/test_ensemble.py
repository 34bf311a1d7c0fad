import numpy as np
import pandas as pd
import pytest

import footfall
from abm.day import Replicate
from abm.ensemble import Ensemble, batches
from abm.market import Market
from abm.model import MarketModel
from abm.stages.sales import PurchaseLog
from footfall.studies.runs import finish

TERMS = "ideal_point price promotion social memory memory:brand last_choice frequency taste lookalikes trend"
EVENTS = [
    {"kind": "promotion", "products": ["sku1"], "discount": 0.6, "stores": ["north"], "end": 1},
    {"kind": "price", "products": ["sku2"], "change": 0.2, "segments": ["loose"]},
    {"kind": "delist", "products": ["sku3"], "start": 2},
    {"kind": "launch", "product": {"product": "new", "brand": "brand1", "price": 2}, "start": 3},
]


@pytest.fixture(scope="module")
def fit():
    """Like a fitted market: a history, many terms, trips that seldom end in a purchase, and uncertainty."""
    written = {
        "steps": 3,
        "products": {"generate": 6, "brands": 3},
        "consumers": {"count": 300},
        "stores": {"north": {}, "south": {}},
        "segments": {"strict": {"choice": "max"}, "loose": {}},
    }
    past = footfall.run(written, transactions=True)
    log, names = past.transactions, ["price", "memory", "attraction", "quantity_elasticity"]
    return written | {
        "products": past.market.catalog.table.assign(appeal=np.linspace(0, 1, 6), appeal_error=0.4),
        "history": log[["customer", "product"]].assign(day=(log["date"] - log["date"].max()).dt.days - 1),
        "behavior": {"weights": dict.fromkeys([*TERMS.split(), "trembling_hand"], 0.1)},
        "demand": {"attraction": 0.8, "buy_probability": 0.05, "quantity": 1.5, "quantity_elasticity": -1},
        "uncertainty": {"names": names, "covariance": (0.1 * np.eye(4)).tolist()},
        "events": EVENTS,
    }


def purchases(model):
    days = []
    model.stages.replace(log=PurchaseLog(days))
    model.run() if isinstance(model, Ensemble) else finish(model)
    names = ("day", "consumer", "product", "quantity")
    return pd.concat([pd.DataFrame({n: getattr(day, n) for n in names}) for day in days], ignore_index=True)


def test_runs_in_an_ensemble_buy_what_they_buy_alone(fit):
    market, runs = Market(fit), [Replicate(0), Replicate(0, True), Replicate(3, True)]
    assert batches(market, runs) == [runs]
    together = purchases(Ensemble(market, runs))
    number, together["consumer"] = divmod(together["consumer"], len(market.population))
    for each, run in enumerate(runs):
        alone = purchases(MarketModel(market, replicate=run.number, uncertain=run.uncertain))
        assert len(alone) > 300
        assert together[number == each].to_numpy().tolist() == alone.to_numpy().tolist()


def test_runs_that_would_see_each_other_stay_apart(shelf):
    assert len(batches(Market(shelf | {"network": {"kind": "complete"}}), [Replicate(0), Replicate(1)])) == 2


def test_skipping_hopeless_trips_changes_no_purchase(fit):
    thorough = MarketModel(fit)
    thorough.stages.demand.followed = 1.0
    pd.testing.assert_frame_equal(purchases(MarketModel(fit)), purchases(thorough))


def test_a_sample_of_trips_gives_the_sales_of_all(fit):
    market = fit | {"uncertainty": None, "replicates": 12}
    expected = footfall.compare(market | {"events": []}, EVENTS).effects.set_index("product")["variant_units"]
    drawn = footfall.run(market).totals.set_index("product")["units"]
    assert (expected - drawn).abs().sum() < 0.05 * drawn.sum()


def test_a_stated_category_elasticity_has_none_of_the_fits_uncertainty(jars):
    doubt = {"names": ["price", "attraction"], "covariance": [[0.2, 0], [0, 0.2]]}
    market = jars | {"uncertainty": doubt, "demand": {"category_elasticity": -0.5}}
    found = footfall.elasticities(market).summary["category_elasticity"]
    assert [found["low"], found["high"]] == pytest.approx([-0.5, -0.5], abs=0.01)


def test_tastes_that_are_summed_once_give_the_same_effects(fit, monkeypatch):
    once = footfall.compare(fit | {"events": []}, EVENTS, replicates=2).effects
    monkeypatch.setattr("abm.ensemble.MOST_FIXED_CELLS", 0)
    daily = footfall.compare(fit | {"events": []}, EVENTS, replicates=2).effects
    pd.testing.assert_frame_equal(once, daily, rtol=1e-3)


def test_a_large_market_gets_fewer_replicates(jars, monkeypatch):
    rise = [{"kind": "price", "products": ["big"], "change": 0.1}]
    for enough, replicates in ((1e6, 10), (17_000, 6), (100, 4)):  # a run has 3,000 purchases
        monkeypatch.setattr("footfall.studies.comparison.PURCHASES_ENOUGH", enough)
        assert footfall.compare(jars, rise).summary["replicates"] == replicates
