"""The engine against the plain model, choice for choice."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from abm.behavior import DEFAULT_WEIGHTS
from abm.market import Market
from abm.model import MarketModel
from tests.engine.markets import JARS, finish, jars, log_of
from tests.oracle import PlainMarket, replay_hit_rate
from tests.oracle_full import FullMarket

BUSY = {
    "steps": 6,
    "segments": {
        "thrifty": {"weights": {"price": 0.6}, "choice": "max"},
        "loyal": {"share": 2, "memory_half_life": 5, "social_half_life": 3, "weights": {"social": 0.4}},
    },
    "stores": {"north": {"products": ["classic", "light", "value"]}, "south": {"prices": {"tangy": 2.5}}},
    "events": [
        {"kind": "promotion", "brand": "A", "discount": 0.2, "start": 2, "end": 3, "stores": ["north"]},
        {"kind": "promotion", "products": ["light"], "discount": 0.3, "start": 3, "segments": ["loyal"]},
        {"kind": "price", "products": ["light"], "change": 0.1, "start": 3},
        {"kind": "delist", "products": ["value"], "start": 4, "end": 5},
        {
            "kind": "launch",
            "product": {"product": "new", "brand": "C", "price": 3, "sweetness": 0.4},
            "start": 2,
        },
    ],
}
HABITS = {"memory:brand": 0.2, "frequency": 0.1, "last_choice": -0.1, "recency": 0.3}
FITTED_TERMS = [
    *("promotion:display", "promotion:mailer", "taste", "taste:brand", "loyalty", "lookalikes"),
    *("leaning:price", "leaning:brand", "popularity", "popularity:store", "trend"),
]
LINKS = [{"customer": str(i), "neighbour": str(i + j), "weight": j} for i in range(1, 50) for j in (1, 7)]
CASES = {
    "segments, stores and events": BUSY,
    "local markets": {"products": {"generate": 40, "markets": 3}},
    "other habits": {"products": {"generate": 70}, "behavior": {"weights": DEFAULT_WEIGHTS | HABITS}},
    "twins": {"products": [*JARS, *({**jar, "product": jar["product"] + "2"} for jar in JARS)]},
    "long memories": {"products": {"generate": 60}, "consumers": {"count": 6, "purchase_rate": 60}},
    "large blocks": {
        "products": {"generate": 2100, "brands": 3},
        "consumers": {"count": 150, "purchase_rate": 2},
        "step": "day",
        "behavior": {"weights": DEFAULT_WEIGHTS | {"memory:brand": 0.2}},
    },
    "edges": {"network": {"edges": LINKS}},
    **{
        kind: {"network": {"kind": kind}, "segments": {"all": {"weights": {"social": 1}}}}
        for kind in ("scale_free", "random", "complete", "spatial", "similarity", "none")
    },
}


def assert_every_choice_agrees(plain):
    market = plain.market
    for _ in range(market.scenario.steps):
        plain.step()
    day, consumer, product, price, *quantity = map(list, zip(*plain.purchases, strict=True))
    log = log_of(market, replicate=3)
    assert len(log) > 400
    assert log["day"].tolist() == day
    assert log["customer"].tolist() == market.population.ids[consumer].tolist()
    assert log["product"].tolist() == market.catalog.ids[product].tolist()
    assert log["price"].to_numpy() == pytest.approx(price)
    assert log["quantity"].to_numpy() == pytest.approx(quantity[0] if quantity else 1)


@pytest.mark.parametrize("rule", ["max", "logit"])
@pytest.mark.parametrize("case", CASES)
def test_every_choice_agrees(case, rule):
    scenario = jars(120) | CASES[case]
    market = Market(scenario | {"behavior": scenario.get("behavior", {}) | {"choice": rule}})
    assert_every_choice_agrees(PlainMarket(market, keyed=True, replicate=3))


def like_a_fit(demand):
    """Every term of the default fit, with a history, kinds of promotion, stores, launches, and both rules."""
    rng, people, lines = np.random.default_rng(0), 90, 500
    products = pd.DataFrame(
        [*JARS, *({**jar, "product": jar["product"] + "2", "brand": "D"} for jar in JARS)]
    )
    products["reference_price"] = products["price"] * rng.uniform(0.8, 1.4, len(products))
    products["appeal"] = rng.normal(0, 0.5, len(products))
    consumers = {
        "customer": np.arange(1, people + 1),
        "purchase_rate": rng.uniform(0.5, 1.5, people),
        "leaning_price": rng.normal(size=people),
        "leaning_brand=B": rng.normal(size=people),
        "quantity": rng.uniform(1, 3, people),
    }
    history = {
        "customer": rng.integers(10, people, lines),  # some have none
        "product": rng.choice(products["product"], lines, p=rng.dirichlet([4] * len(products))),
        "day": rng.integers(-90, -2, lines),
        "store": rng.choice(["north", "south"], lines),
    }
    weights = (
        DEFAULT_WEIGHTS
        | HABITS
        | dict.fromkeys(FITTED_TERMS, 0.15)
        | {"past_deals": -0.5, "taste:brand": 0.5, "lookalikes": 1}
    )
    displayed = {"kind": "promotion", "brand": "D", "kinds": ["display"], "start": 3, "end": 4}
    twin = {"kind": "launch", "product": {"product": "twin", "brand": "B", "price": 2, "sweetness": 0.8}}
    return BUSY | {
        "products": products,
        "attributes": ["brand", "sweetness"],
        "consumers": pd.DataFrame(consumers),
        "history": pd.DataFrame(history),
        "scales": {"price": "product"},
        "promotion_kinds": {"display": 0.3, "mailer": 0.6},
        "behavior": {"weights": weights, "sharpness": 15, "popularity_half_life": 30},
        "demand": demand | {"quantity_elasticity": -1.5, "unit": 0.5},
        "events": [*BUSY["events"], displayed, twin],
    }


@pytest.mark.parametrize(
    "demand", [{}, {"attraction": 0.7, "buy_probability": 0.6}, {"category_elasticity": -1}], ids=str
)
def test_every_purchase_agrees_in_a_market_like_a_fit(demand):
    assert_every_choice_agrees(FullMarket(Market(like_a_fit(demand)), replicate=3))


def test_every_purchase_agrees_in_a_stored_fit():
    scenario = Path(__file__).parents[1] / "stored" / "format_1" / "log_fit_rise.yaml"
    assert_every_choice_agrees(FullMarket(Market(scenario), replicate=3))


@pytest.mark.parametrize("rule", ["max", "logit"])
def test_the_baseline_with_ordinary_draws_sells_the_same(rule):
    market = Market(jars(2000, behavior={"choice": rule}))
    plain = PlainMarket(market)
    for _ in range(4):
        plain.step()
    sold = finish(MarketModel(market)).sales.table().groupby("product")["units"].sum()
    assert np.bincount([row[2] for row in plain.purchases]) == pytest.approx(sold.to_numpy(), rel=0.15)


def test_replay_hits_every_choice_only_with_the_true_weights():
    weights = DEFAULT_WEIGHTS | {"trembling_hand": 0, "social": 0}
    market = Market(jars(200, behavior={"weights": weights, "choice": "max"}, events=BUSY["events"][2:]))
    log = log_of(market).sample(frac=1, random_state=0)
    assert replay_hit_rate(market, log, weights) == 1
    assert replay_hit_rate(market, log, {"price": 1}) < 0.8


def test_replay_scores_ties_and_sees_only_earlier_days():
    log = pd.DataFrame({"customer": "1", "product": "light", "day": [0, 0, 1]})
    assert replay_hit_rate(Market(jars(1)), log, {"memory": 1}) == pytest.approx((0.25 + 0.25 + 1) / 3)
    assert replay_hit_rate(Market(jars(1)), log, {"memory": 1}, score_from=1) == 1
