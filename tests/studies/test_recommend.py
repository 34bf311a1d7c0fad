from pathlib import Path

import pandas as pd
import pytest

import footfall
from abm.model import MarketModel

BOUGHT = [{"customer": "7", "product": "sku5"}, {"customer": "7", "product": "sku5"}]


def test_it_gives_the_markets_own_probabilities_and_reasons(shelf):
    market = shelf | {"events": [{"kind": "delist", "products": ["sku2"]}]}
    recommender = footfall.Recommender(market)
    best, options = recommender.recommend(7, top=10), MarketModel(market).consumer(7).options()
    options = options.sort_values("probability", ascending=False)
    assert list(best.index) == list(options.index) and "sku2" not in best.index
    assert best["probability"].tolist() == pytest.approx(options["probability"].tolist(), abs=1e-5)
    reasons = best[recommender.terms].sum(axis=1)
    assert reasons.tolist() == pytest.approx(
        (options["utility"] - options["utility"].mean()).tolist(), abs=1e-4
    )
    everyone = recommender.table(top=3)
    assert len(everyone) == 1800 and everyone.query("customer == '7'")["product"].tolist() == list(
        best.index[:3]
    )


def test_new_purchases_count_as_history_does(shelf):
    earlier = [{"customer": "3", "product": "sku1", "day": -5}]
    online = footfall.Recommender(shelf | {"history": earlier})
    before = online.recommend(7, top=6)
    online.observe(BOUGHT)
    refitted = footfall.Recommender(shelf | {"history": earlier + [row | {"day": -1} for row in BOUGHT]})
    pd.testing.assert_frame_equal(online.recommend(7), refitted.recommend(7))
    after = online.recommend(7).loc["sku5"]
    assert after["memory"] > 0 and after["ideal_point"] > before.loc["sku5", "ideal_point"]


def test_newcomers_learn_and_disturb_nobody(shelf):
    recommender = footfall.Recommender(shelf | {"segments": {"a": {}, "b": {"sharpness": 3}}})
    recommender.observe(BOUGHT)
    known, blank = recommender.recommend(7), recommender.recommend("stranger", top=6)
    assert blank["probability"].sum() == pytest.approx(1, abs=1e-5)
    for number in range(5):
        recommender.observe([{"customer": f"new{number}", "product": f"sku{number + 1}"}])
    assert [recommender.recommend(f"new{n}", 6)["memory"].idxmax() for n in range(5)] == [
        f"sku{n + 1}" for n in range(5)
    ]
    pd.testing.assert_frame_equal(recommender.recommend(7), known, atol=1e-5)
    pd.testing.assert_frame_equal(recommender.recommend("stranger", top=6), blank, atol=1e-5)
    assert recommender.table()["customer"].nunique() == 605


def test_memory_fades_with_dates_and_old_dates_are_refused(shelf):
    recommender = footfall.Recommender(shelf | {"start": "2025-01-06"})
    recommender.observe([BOUGHT[0] | {"date": "2025-01-06"}])
    fresh = recommender.recommend(7, 6).loc["sku5", "memory"]
    recommender.observe([{"customer": "8", "product": "sku1", "date": "2025-06-01"}])
    assert 0 < recommender.recommend(7, 6).loc["sku5", "memory"] < fresh / 2
    with pytest.raises(footfall.InputError, match="only new ones"):
        recommender.observe([BOUGHT[0] | {"date": "2025-02-01"}])


def test_the_command_takes_purchases_and_writes_nothing_for_one_customer(command, shelf):
    Path("new.csv").write_text("customer,product\n" + "NA,sku5\n" * 9)
    output = command("recommend", "s.yaml", "--customer", "NA", "--purchases", "new.csv", s=shelf)
    assert "Customer NA is likeliest to choose sku5" in output and not Path("results").exists()
    assert "treated as new: 999" in command("recommend", "s.yaml", "--customer", "999")
