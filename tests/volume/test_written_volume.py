"""Stock, seasons, deals and plans in written markets."""

import numpy as np
import pandas as pd
import pytest

import footfall
from abm.forecast import Forecast
from abm.market import Market

JARS = {
    "steps": 12,
    "start": "2025-01-06",
    "products": [
        {"product": name, "price": price, "size": size} for name, price, size in [("a", 2, 1), ("b", 3, 2)]
    ],
    "attributes": [],
    "consumers": {"count": 4000, "purchase_rate": 0.3},
    "network": {"kind": "none"},
    "behavior": {"weights": {"price": 0.2, "deal": 0.1}, "sharpness": 3},
    "scales": {"price": "product"},
}
RESPONDS = {"attraction": 0.8, "response": "exponential", "buy_probability": 0.4}
STOCK = RESPONDS | {"stock_weight": 0.8, "stock_size": "size"}
COHORTS = {"consumers": {"count": 100, "purchase_rate": 40}}
DEAL = {"kind": "promotion", "products": "a", "discount": 0.4, "start": 2, "end": 2}


def weekly(scenario):
    return footfall.run(scenario, replicates=3).sales.groupby("step")["units"].sum().to_numpy() / 3


def expected(scenario):
    return Forecast(Market(scenario), scenario["steps"]).units.sum(axis=1)


@pytest.mark.parametrize("rate", [0.05, 0.3, 40])
def test_stock_leaves_the_usual_rate_alone(rate):
    market = JARS | {
        "demand": STOCK,
        "steps": 30,
        "consumers": {"count": int(600 / rate), "purchase_rate": rate},
    }
    assert weekly(market).mean() == pytest.approx(600, rel=0.06)


@pytest.mark.parametrize("people", [{}, COHORTS])
def test_a_dip_follows_a_deal_only_with_stock(people):
    def change(demand):
        base = JARS | people | {"demand": demand}
        return expected(base | {"events": [DEAL]}).sum(axis=1) / expected(base).sum(axis=1) - 1

    assert change(STOCK)[1] > 0.5
    assert change(STOCK)[2] < -0.03
    assert change(RESPONDS)[2:] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("people", [{}, COHORTS])
def test_a_forecast_is_the_mean_of_the_runs(people):
    market = JARS | people | {"demand": STOCK | {"season": [1, 1.5, 0.5], "growth": 0.02}, "events": [DEAL]}
    assert expected(market).sum(axis=1) == pytest.approx(weekly(market), rel=0.07)


def test_a_season_repeats_and_growth_compounds():
    units = expected(JARS | {"demand": {"season": [1, 2], "growth": 0.1}}).sum(axis=1)
    assert units == pytest.approx(1200 * np.tile([1, 2], 6) * 1.1 ** np.arange(12), rel=1e-4)


@pytest.mark.parametrize("demand", [STOCK, STOCK | {"attraction": None}, {"stock_weight": 0.5}])
def test_a_stated_category_elasticity_is_the_lasting_one(demand):
    base = JARS | COHORTS | {"steps": 30, "demand": demand | {"category_elasticity": -0.4}}
    dearer = expected(base | {"events": [{"kind": "price", "change": 0.01}]})
    assert 100 * (dearer[-1].sum() / expected(base)[-1].sum() - 1) == pytest.approx(-0.4, abs=0.03)


def test_skipping_hopeless_trips_changes_no_purchase():
    events = [DEAL, {"kind": "price", "products": "b", "change": 0.3}]
    market = JARS | {"events": events, "demand": RESPONDS | {"lasting_attraction": -0.6}, "steps": 3}
    quick, thorough = footfall.MarketModel(market), footfall.MarketModel(market)
    thorough.stages.demand.followed = 1.0
    quick.run_model(), thorough.run_model()
    pd.testing.assert_frame_equal(quick.sales.table(), thorough.sales.table())


def shelves(plan, **more):
    timeline = Market(JARS | more | {"plan": plan}).timeline
    return [timeline.on(7 * week, 0) for week in range(12)]


def test_in_a_plan_a_short_cut_is_a_deal_and_a_long_one_is_regular():
    short = shelves([{"product": "a", "week": "2025-01-15", "price": 1.5}])
    assert [shelf.cut[0, 0] for shelf in short[:3]] == pytest.approx([0, 0.25, 0])
    for plan in (
        [{"product": "a", "price": 1.5}],
        [{"product": "a", "week": n, "price": 1.5} for n in range(1, 13)],
    ):
        assert [(shelf.regular[0, 0], shelf.cut[0, 0]) for shelf in shelves(plan)] == [(1.5, 0)] * 12


def test_a_narrower_row_of_a_plan_overrides_a_wider_one():
    plan = [
        {"product": "a", "price": 2.4},
        {"product": "a", "store": "north", "price": 2.2},
        {"product": "a", "store": "north", "week": 2, "available": 0},
    ]
    first, second, *_ = shelves(plan, stores={"north": {}, "south": {}})
    assert first.price.tolist() == [[2.4, 3], [2.2, 3]]
    assert second.available.tolist() == [[True, True], [False, True]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"week": "2024-12-01", "price": 2}, "before the market starts"),
        ({"price": -1}, "is no price"),
        ({"display": 1}, "no use for 'display'"),
        ({"week": 3}, "plans nothing"),
        ({"store": "north", "price": 2}, "no store 'north'"),
    ],
)
def test_a_plan_that_cannot_apply_is_refused(row, message):
    with pytest.raises(footfall.InputError, match=message):
        shelves([{"product": "a"} | row])
