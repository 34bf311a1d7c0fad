"""Whole markets: shelves, draws, events, demand and networks."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import abm.stages.arrivals
import abm.stages.loop
from abm.market import Market
from abm.model import MarketModel
from abm.runtime.executor import spread, using
from tests.engine.markets import JARS, finish, jars, log_of, shares, units

AT_RANDOM = {"weights": {"trembling_hand": 1}}
NEW = {"product": "new", "brand": "B", "price": 2.0, "sweetness": 0.5}


def test_unequal_and_empty_shelves():
    events = [
        {"kind": "delist", "products": ["light"], "start": 2, "end": 2},
        {"kind": "launch", "product": NEW, "start": 3},
        {"kind": "delist", "start": 4},
    ]
    sold = units(jars(4000, behavior=AT_RANDOM, events=events))
    assert (sold > 0).sum(axis=1).tolist() == [4, 3, 5, 0]
    assert sold.loc[2, "light"] == sold.loc[:2, "new"].sum() == 0
    for step, size in ((1, 4), (2, 3), (3, 5)):
        assert sold.loc[step].max() == pytest.approx(4000 / size, rel=0.12)


@pytest.mark.parametrize("rule", ["max", "logit"])
@pytest.mark.parametrize("names", ["abcdefghij", "9876543210"])
def test_identical_products_share_evenly(rule, names):
    products = [{"product": name, "price": 2} for name in names]
    scenario = jars(10_000, steps=2, products=products, behavior={"choice": rule}, network={"kind": "none"})
    assert shares(scenario).to_numpy() == pytest.approx(0.1, abs=0.012)


def test_replicates_differ_and_agree_across_workers():
    def run(market, replicate):
        return tuple(units(market, replicate=replicate).to_numpy().ravel())

    market, results = Market(jars(steps=2)), []
    for workers in (1, 4):
        with using(workers):
            results.append(list(spread(run, market, range(10))))
    assert results[0] == results[1]
    assert len(set(results[0])) == 10


def test_threads_and_block_sizes_change_nothing(monkeypatch):
    market = Market(jars(40_000, steps=1, demand={"category_elasticity": -1, "quantity": 2}))
    with using(1):
        alone = log_of(market)
    monkeypatch.setattr(abm.stages.loop, "BLOCK_OCCASIONS", 700)
    monkeypatch.setattr(abm.stages.arrivals, "CACHED_CONSUMERS", 9999)
    with using(4):
        assert log_of(market).equals(alone)


@pytest.mark.parametrize("demand", [{}, {"category_elasticity": -1, "quantity": 2}])
def test_an_inert_change_leaves_the_draws_alone(demand):
    base = jars(steps=11, demand=demand)
    usual = units(base)
    assert units(base | {"events": [{"kind": "price", "change": 0}]}).equals(usual)
    for late in (
        {"kind": "promotion", "products": ["tangy"], "discount": 0.3},
        {"kind": "launch", "product": NEW},
    ):
        changed = units(base | {"events": [late | {"start": 10}]})[usual.columns]
        assert changed.loc[:9].equals(usual.loc[:9])
        assert not changed.loc[10].equals(usual.loc[10])


def test_row_order_changes_nothing():
    people = pd.DataFrame({"customer": [f"c{i}" for i in range(200)], "age": np.arange(200.0) % 7})
    for kind in ("small_world", "similarity"):
        scenario = jars(consumers=people, network={"kind": kind})
        shuffled = scenario | {"products": JARS[::-1], "consumers": people.sample(frac=1, random_state=1)}
        assert log_of(shuffled).equals(log_of(scenario))


@pytest.mark.parametrize("rule", ["max", "logit"])
def test_delisting_moves_only_that_products_buyers(rule):
    base = jars(3000, steps=1, network={"kind": "none"}, behavior={"choice": rule})
    before, after = log_of(base), log_of(base | {"events": [{"kind": "delist", "products": ["tangy"]}]})
    touched = before["customer"].isin(before.query("product == 'tangy'")["customer"])
    assert 0.03 < touched.mean() < 0.9
    assert after[~touched].equals(before[~touched])
    assert "tangy" not in set(after["product"])


def test_a_market_follows_the_probabilities_that_it_states():
    scenario = jars(
        40_000, steps=1, behavior={"weights": {"price": 0.8, "trembling_hand": 0.2}, "sharpness": 5}
    )
    odds = np.array([jar["price"] for jar in JARS]) ** -4.0
    expected = 0.8 * odds / odds.sum() + 0.2 / 4
    assert shares(scenario).to_numpy() == pytest.approx(expected, abs=0.008)
    assert MarketModel(scenario).consumer(1).options()["probability"].to_numpy() == pytest.approx(expected)


def test_the_last_step_counts():
    sold = units(jars(steps=3, events=[{"kind": "delist", "products": ["value"], "start": 3}]))
    assert (sold["value"] > 0).to_dict() == {1: True, 2: True, 3: False}


def test_stores_have_their_own_shelves():
    stores = {"kiosk": {"products": ["light"]}, "outlet": {"share": 3, "prices": {"tangy": 1}}}
    events = [{"kind": "promotion", "discount": 0.5, "stores": ["kiosk"]}]
    log = log_of(jars(2000, stores=stores, events=events))
    assert (log["store"] == "outlet").mean() == pytest.approx(0.75, abs=0.04)
    assert log.groupby(["store", "product"])["price"].max().to_dict() == {
        ("kiosk", "light"): 1.9,
        **{("outlet", jar["product"]): jar["price"] for jar in JARS},
        ("outlet", "tangy"): 1,
    }


def test_segments_have_their_own_weights():
    segments = {"thrifty": {"share": 3}, "careless": {"weights": {"trembling_hand": 1}}}
    model = finish(
        MarketModel(jars(4000, behavior={"weights": {"price": 1}, "choice": "max"}, segments=segments))
    )
    thrifty, careless = np.sum(model.sales.totals, axis=0)[..., 0]
    assert thrifty == pytest.approx([0, 0, 0, 12_000], rel=0.05)
    assert careless == pytest.approx([1000] * 4, rel=0.15)


def test_consumers_stay_in_their_local_market():
    market = Market(jars(products={"generate": 30, "markets": 5}, behavior=AT_RANDOM))
    log, local = log_of(market), market.population.local
    assert np.array_equal(
        local[market.population.rows(log["customer"])],
        market.catalog.local[market.catalog.rows(log["product"])],
    )
    assert log["product"].nunique() == 30
    source, target = market.network.nonzero()
    assert np.array_equal(local[source], local[target])


def test_a_launched_product_sells_more_when_cheaper():
    def sold(price):
        return shares(jars(events=[{"kind": "launch", "product": NEW | {"price": price}}]))["new"]

    assert sold(2) > 1.5 * sold(4) > 0


def test_a_launch_far_below_its_kind_does_not_sweep_the_market():
    def sold(price):
        launch = {"kind": "launch", "product": NEW | {"price": price}}
        return shares(jars(events=[launch], scales={"price": "product"}))["new"]

    assert sold(3) < sold(2) < sold(1) == sold(0.1)


@pytest.mark.parametrize(("rule", "elasticity"), [("logit", -0.5), ("logit", -2), ("max", -1)])
def test_category_elasticity_is_as_stated(rule, elasticity):
    base = jars(100_000, steps=1, demand={"category_elasticity": elasticity}, behavior={"choice": rule})
    low, high = (
        units(base | {"events": [{"kind": "price", "change": change}]}).sum().sum()
        for change in (1 / 1.05 - 1, 0.05)
    )
    assert np.log(high / low) / np.log(1.05**2) == pytest.approx(elasticity, rel=0.06)
    assert (high + low) / 2 == pytest.approx(100_000, rel=0.015)


@pytest.mark.parametrize("kind", ["small_world", "scale_free", "random", "spatial", "similarity"])
def test_generated_networks(kind):
    links = Market(jars(3000, network={"kind": kind, "degree": 10})).network
    degrees = np.diff(links.indptr)
    assert (links != links.T).nnz == links.diagonal().sum() == 0
    assert degrees.mean() == pytest.approx(10, rel=0.1)
    assert (degrees.max() > 60) == (kind == "scale_free")
    clustering = (links @ links).multiply(links).sum() / (degrees * (degrees - 1)).sum()
    assert (clustering > 0.3) == (kind not in ("random", "scale_free"))
    for count in (1, 2, 3):
        assert units(jars(count, steps=9, network={"kind": kind})).sum().sum() > 0


def test_similarity_links_those_alike():
    people = pd.DataFrame(
        {"customer": [f"c{i:03}" for i in range(300)], "life": ["young", "old", "family"] * 100}
    )
    source, target = Market(jars(consumers=people, network={"kind": "similarity"})).network.nonzero()
    assert len(source) > 2000
    assert np.array_equal(source % 3, target % 3)


def test_lopsided_sizes_fit_the_job():
    cities = ["big"] * 10_000 + [f"town{i // 2}" for i in range(40)]
    products = pd.DataFrame(
        {"product": [f"r{i}" for i in range(len(cities))], "market": cities, "price": 9.0}
    )
    products.loc[[0, 10_000], "price"] = np.nan
    homes = ["big"] * 20 + cities[10_000:] * 500
    people = pd.DataFrame(
        {"customer": [f"c{i}" for i in range(len(homes))], "market": homes, "purchase_rate": 0.1}
    )
    people.loc[0, "purchase_rate"] = 500
    market = Market(jars(steps=2, products=products, consumers=people))
    log = log_of(market)
    assert (log["customer"] == "c0").sum() > 900
    assert log["price"].isna().any()
    tracemalloc.start()
    revenue = finish(MarketModel(market)).sales.table()["revenue"].sum()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert revenue == log["price"].sum()
    assert peak < 40e6  # consumers x products would take 800 MB
