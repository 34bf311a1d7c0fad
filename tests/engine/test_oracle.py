"""The engine against the plain model, choice for choice."""

import numpy as np
import pandas as pd
import pytest

from abm.behavior import DEFAULT_WEIGHTS
from abm.market import Market
from abm.model import MarketModel
from tests.engine.markets import JARS, finish, jars, log_of
from tests.oracle import PlainMarket, replay_hit_rate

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


@pytest.mark.parametrize("rule", ["max", "logit"])
@pytest.mark.parametrize("case", CASES)
def test_every_choice_agrees(case, rule):
    scenario = jars(120) | CASES[case]
    market = Market(scenario | {"behavior": scenario.get("behavior", {}) | {"choice": rule}})
    plain = PlainMarket(market, keyed=True, replicate=3)
    for _ in range(market.scenario.steps):
        plain.step()
    day, consumer, product, price = map(list, zip(*plain.purchases, strict=True))
    log = log_of(market, replicate=3)
    assert len(log) > 400
    assert log["day"].tolist() == day
    assert log["customer"].tolist() == market.population.ids[consumer].tolist()
    assert log["product"].tolist() == market.catalog.ids[product].tolist()
    assert log["price"].to_numpy() == pytest.approx(price)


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
