"""Ranking policies, the A/B test, and the ranker on its own."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import footfall
from abm.model import MarketModel
from abm.platform import RANKINGS, Ranking
from abm.runtime.errors import InputError

SCENARIOS = Path(__file__).parents[2] / "scenarios"


def platform(events=(), weights=None, **settings):
    cuisines = {"a": "thai", "b": "Pizza", "c": "greek", "d": "thai"}
    return MarketModel(
        {
            "products": [{"product": p, "cuisine": c, "district": "north"} for p, c in cuisines.items()],
            "behavior": {"weights": weights or {"position": 1}, "sharpness": 1},
            "platform": settings,
            "events": list(events),
        }
    )


def places(model):
    """With a coefficient of 1, attention falls as 1 / place."""
    chance = model.consumer(1).options()["probability"]
    return (chance.max() / chance).round().tolist()


def test_built_in_orders():
    assert places(platform(ranking="alphabetical")) == [3, 2, 1, 3]
    assert places(platform(ranking="alphabetical", by="product")) == [1, 2, 3, 4]
    assert places(platform([{"kind": "delist", "products": "c"}], ranking="alphabetical")) == [2, 1, 2]
    assert places(platform(ranking="operator", order="thai")) == [1, 3, 2, 1]
    assert places(platform(ranking="operator", order="thai", local_orders={"north": "Pizza"})) == [3, 1, 2, 3]
    model = platform(weights={"position": 1e-3, "trembling_hand": 1}, ranking="popularity")
    model.step()
    assert model.consumer(1).options()["position"].idxmax() == "a"


def test_a_policy_of_ones_own():
    class Backwards(Ranking):
        def scores(self, visits):
            return np.arange(len(self.items))

    try:
        assert places(platform(ranking="Backwards")) == places(platform(ranking=Backwards)) == [1, 2, 3, 1]
    finally:
        del RANKINGS["Backwards"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ranking": "thomson"}, "Did you mean 'thompson'"),
        ({"ranking": "operator", "order": "tai"}, "Did you mean 'thai'"),
        ({"ranking": "operator", "local_orders": {"nort": "thai"}}, "Did you mean 'north'"),
        ({"by": "cusine"}, "Did you mean 'cuisine'"),
        ({"weights": {"price": 1}}, "`position` has a weight"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        platform(**settings)


def test_the_personal_filter_wins_the_test():
    results = {}
    for name in ("", "_alphabetical", "_thompson"):
        model = MarketModel(SCENARIOS / f"cuisine_filter{name}.yaml", steps=5)
        model.run_model()
        results[name] = model.metrics().groupby("metric")["value"].mean()[["click_through", "conversion"]]
    assert (results["_thompson"] > 1.05 * results[""]).all()
    assert (results["_alphabetical"] < 1.02 * results[""]).all()


def orders():
    rows = [("ann", "west", "w1", "dinner", "sushi")] * 6 + [("bo", "west", "w1", "lunch", "pizza")] * 30
    rows += [("cy", "east", "e1", "dinner", "korean")] * 200
    return pd.DataFrame(rows, columns=["customer", "market", "district", "day_part", "cuisine"])


def best(**visit):
    return footfall.rank_cuisines(orders(), pd.DataFrame([visit]), explore=False)["cuisine"].tolist()


def test_priors_are_handed_down():
    liking = 1 / 3
    for wins, total, strength in [(6, 236, 50), (6, 36, 50), (6, 36, 50), (6, 6, 5)]:
        liking = (strength * liking + wins) / (strength + total)
    first = footfall.rank_cuisines(orders(), explore=False).iloc[0]
    assert (first["customer"], first["district"], first["cuisine"]) == ("ann", "w1", "sushi")
    assert (first["liking"], first["alpha"] + first["beta"]) == pytest.approx((liking, 11))


def test_cold_starts_travellers_and_day_parts():
    assert best(customer="new")[0] == "korean"
    assert best(customer="new", district="w1")[0] == "pizza"
    assert best(customer="ann", district="e1") == ["sushi", "korean", "pizza"]
    assert best(customer="new", market="west", district="w1", day_part="dinner")[-1] == "pizza"
    visits = pd.DataFrame({"customer": "new", "market": ["west", "east"], "district": "unopened"})
    pizza = footfall.rank_cuisines(orders(), visits).query("cuisine == 'pizza'")["liking"]
    assert pizza.iloc[0] > 10 * pizza.iloc[1]
    with pytest.raises(InputError, match="Did you mean 'dinner'"):
        best(customer="ann", day_part="diner")


def test_the_ranker_explores_and_ignores_row_order():
    visits = pd.DataFrame({"customer": ["ann"] * 300})
    ranked = footfall.rank_cuisines(orders(), visits, top=1)
    assert 0.6 < (ranked["cuisine"] == "sushi").mean() < 0.99
    pd.testing.assert_frame_equal(ranked, footfall.rank_cuisines(orders()[::-1], visits, top=1))


def test_the_ranker_needs_only_customers_and_cuisines():
    log = pd.DataFrame({"customer": ["007", "007", "7"], "product": ["x", "x", "y"]})
    restaurants = pd.DataFrame({"product": ["x", "y"], "cuisine": ["thai", "greek"]})
    ranked = footfall.rank_cuisines(log, None, restaurants, top=1, explore=False)
    assert ranked[["customer", "cuisine"]].to_numpy().tolist() == [["007", "thai"], ["7", "greek"]]
    with pytest.raises(InputError, match="cuisine"):
        footfall.rank_cuisines(log)


def test_the_ranker_reads_a_users_own_headers():
    theirs = orders().rename(columns={"customer": "User ID", "market": "City", "cuisine": "food"})
    pd.testing.assert_frame_equal(
        footfall.rank_cuisines(theirs, columns={"cuisine": "food"}), footfall.rank_cuisines(orders())
    )
    with pytest.raises(InputError, match="twon"):
        footfall.rank_cuisines(theirs, columns={"cuisine": "food", "region": "twon"})


def test_an_ab_test_with_segments_answers_for_everyone():
    small = {"extends": SCENARIOS / "cuisine_filter.yaml", "steps": 2, "consumers": {"count": 400}}
    split = small | {"segments": {"a": {"share": 0.9}, "b": {"share": 0.1}}}
    whole, parts = (
        footfall.compare(s, {"platform": {"ranking": "thompson"}}, replicates=2) for s in (small, split)
    )
    everyone = parts.metrics.query("segment == 'all'")
    assert everyone["change"].tolist() == pytest.approx(whole.metrics["change"].tolist())
    assert " of a " not in parts.lead()[0]
